"""The README's `pip install -e .`, in a Chinese folder on a system whose encoding is GBK."""

import os
import shutil
import subprocess
import venv
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
FOLDER = "新建文件夹"


def run(*arguments, **options):
    done = subprocess.run(arguments, capture_output=True, **options)
    assert done.returncode == 0, done.stderr.decode(errors="replace")
    return done.stdout.decode(errors="replace").strip()


@pytest.fixture
def gbk(tmp_path):
    """The environment variables of a Chinese system."""
    if not (shutil.which("localedef") and Path("/usr/share/i18n/locales/zh_CN").exists()):
        pytest.skip("needs localedef and its sources (Debian: locales)")
    run("localedef", "-i", "zh_CN", "-f", "GBK", tmp_path / "zh_CN.GBK")
    variables = {name: text for name, text in os.environ.items() if not name.startswith("PYTHON")}
    variables |= {"LOCPATH": str(tmp_path), "LC_ALL": "zh_CN.GBK"}
    assert run("locale", "charmap", env=variables) == "GBK"
    return variables


@pytest.mark.slow
@pytest.mark.parametrize("names_in", ["utf-8", "gbk"])  # file names, as on Windows and on Linux
def test_an_editable_install_in_a_chinese_folder(tmp_path, gbk, names_in):
    gbk["PYTHONUTF8"] = "1" if names_in == "utf-8" else "0"  # .pth files are still read as GBK
    clone = tmp_path / os.fsdecode(FOLDER.encode(names_in))
    shutil.copytree(ROOT / "icl_lab", clone / "icl_lab")
    for name in "icl_world.py", "pyproject.toml", "hatch_build.py", "README.md":
        shutil.copy(ROOT / name, clone)
    venv.create(tmp_path / "venv", with_pip=True)
    python = tmp_path / "venv" / "bin" / "python"
    run(python, "-m", "pip", "install", "--no-deps", "-e", ".", cwd=clone, env=gbk)

    # The student's edits. They also remove the need for torch.
    (clone / "icl_world.py").write_text("NOISE = 0.25")
    (clone / "icl_lab" / "__init__.py").write_text("from icl_world import NOISE")
    (clone / "icl_lab" / "cli.py").write_text(
        "from icl_lab import NOISE\nmain = lambda: print(NOISE)"
    )
    (clone / "exercises").mkdir()
    (clone / "exercises" / "mine.py").write_text("import icl_lab\nprint(icl_lab.NOISE)")

    assert run(python, "exercises/mine.py", cwd=clone, env=gbk) == "0.25"
    assert run(python.with_name("icl-world"), cwd=tmp_path, env=gbk) == "0.25"
    other_locale = gbk | {"LC_ALL": "C.UTF-8"}
    assert run(python.with_name("icl-world"), cwd=tmp_path, env=other_locale) == "0.25"
    run(python, "-m", "pip", "uninstall", "--yes", "icl-world", cwd=tmp_path, env=gbk)
    assert list((tmp_path / "venv").glob("lib/*/site-packages/*icl*")) == []
