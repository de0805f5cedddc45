import os
import re
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

from icl_lab.scripts import all_tables

ROOT = Path(__file__).resolve().parent.parent
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(encoding="utf-8"), re.S)


def same_but_for_near_ties(documented, printed):
    """Another processor may round a near tie the other way."""
    number = r"\d[\d,]*(?:\.\d+)?"
    assert re.sub(number, "N", documented).split() == re.sub(number, "N", printed).split()
    for ours, theirs in zip(
        re.findall(number, documented), re.findall(number, printed), strict=True
    ):
        tolerance = 0.002 if "." in ours else 2
        ours, theirs = (float(text.replace(",", "")) for text in (ours, theirs))
        assert ours == pytest.approx(theirs, abs=tolerance, rel=0.01)


def text_of(page):
    return (ROOT / page).read_text(encoding="utf-8")


@pytest.fixture(scope="module")
def reports(shipped_lab):
    return {table.name: table(shipped_lab) for table in all_tables()}


def test_the_page_of_tables_is_what_the_scripts_print(reports):
    """If this fails after a change that you meant, run docs/make_tables.py."""
    sections = re.findall(r"^(### Notes \S+ (\w+):.*?)^!\[", text_of("docs/tables.md"), re.S | re.M)
    assert sorted(name for _, name in sections) == sorted(reports)
    known = set()
    for documented, name in sections:
        same_but_for_near_ties(documented, reports[name].page("markdown", True, known))
        known.update(reports[name].models)


def test_the_readmes_table_is_what_the_script_prints(reports):
    (shown,) = blocks("README.md", "text")
    printed = reports["shots"].page("text")
    same_but_for_near_ties(shown, printed[printed.index("k  ") : printed.index("\n\nThe longest")])


def test_the_docs_count_the_claims_that_there_are(reports):
    claims = [claim for report in reports.values() for claim in report.claims]
    rows = re.findall(
        r"^\| \d\.\d \| (\w+) \| (.+?) \|.*\| (\d+) of 10", text_of("docs/findings.md"), re.M
    )
    assert [row[:2] for row in rows] == [(claim.kind, claim.text) for claim in claims]
    verdicts = [claim.verdict for claim in claims if claim.kind == "models"]
    seeds = [int(count) for kind, _, count in rows if kind == "models"]
    counts = (
        f"Of the notes' {len(verdicts)} claims about the models, {verdicts.count(True)} hold on the"
    )
    counts += f" shipped weights, {seeds.count(10)} under all ten training seeds"
    counts += f" and {seeds.count(0)} under none."
    for page in "README.md", "docs/findings.md":
        assert counts in " ".join(text_of(page).split())


def test_the_example_of_a_task_and_a_table_of_your_own(clone):
    pytest.importorskip("matplotlib")
    rule, program, notebook = blocks("docs/experiments.md", "python")
    clone.edit(rule)
    (clone.root / "mine.py").write_text(program + notebook, encoding="utf-8")
    out, _ = clone.run("mine.p*", "--trials", "40", "--plot", "figures")
    assert re.search(r"^16 .* 100$", out.partition("Model")[0].replace("\r", ""), re.M)
    assert (clone.root.parent / "figures" / "rivals.png").exists()


def test_the_api_example(capsys):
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
    assert run(*python, "-m", "icl_lab", "all", "--trials", "2").count("Notes ") == 12
    assert (tmp_path / "site" / "icl_lab" / "llm" / "sample.csv").exists()
    assert not (tmp_path / "cache").exists()
