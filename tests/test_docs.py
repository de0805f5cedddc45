import os
import re
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(encoding="utf-8"), re.S)


def test_the_readmes_table_is_what_the_script_prints(command):
    (shown,) = blocks("README.md", "text")
    printed = command("01", "--only", "shots")[0].splitlines()
    for line in shown.splitlines():
        if re.match(r"\d+  ", line):  # another processor may round a near tie the other way
            (same_k,) = [other for other in printed if other.startswith(line[:4])]
            ours, theirs = (list(map(int, re.findall(r"\d+", text))) for text in (line, same_k))
            assert ours == pytest.approx(theirs, abs=1)
        else:
            assert line in printed


def test_the_api_example(world, monkeypatch, capsys):
    monkeypatch.setattr("icl_world.World", lambda: world)
    exec(*blocks("docs/reference.md", "python"), {})
    posterior, accuracies = capsys.readouterr().out.splitlines()
    bayes, large = map(float, accuracies.split())
    assert "'flower_flip': 0.8" in posterior
    assert bayes > 0.9 > large


@pytest.mark.slow
def test_the_generation_example(capsys):
    pytest.importorskip("transformers")
    exec(*blocks("docs/real-models.md", "python"), {})
    assert "Rome" in capsys.readouterr().out


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!http)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


@pytest.mark.slow
def test_a_wheel_built_from_the_sdist_runs_in_an_empty_folder_without_training(
    tmp_path, monkeypatch
):
    pytest.importorskip("build")

    def run(*arguments):
        return subprocess.run(
            arguments, cwd=tmp_path, check=True, capture_output=True, text=True
        ).stdout

    run(sys.executable, "-m", "build", "--outdir", "dist", ROOT)
    run(
        sys.executable,
        "-m",
        "pip",
        "install",
        "--no-deps",
        "--target",
        "site",
        *tmp_path.glob("dist/*.whl"),
    )
    monkeypatch.setenv(
        "PYTHONPATH", os.pathsep.join([str(tmp_path / "site"), sysconfig.get_path("purelib")])
    )
    monkeypatch.setenv("ICL_WORLD_CACHE", str(tmp_path / "cache"))
    python = sys.executable, "-S"  # without .pth files, so without the clone
    assert run(*python, "-m", "icl_lab", "all", "--trials", "2").count("notes") >= 12
    assert (tmp_path / "site" / "icl_lab" / "llm" / "sample.csv").exists()
    assert not (tmp_path / "cache").exists()
