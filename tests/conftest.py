"""The tests pin the lecture's world, so that a student's edits to the settings don't fail them."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import icl_world
from icl_lab import cli
from icl_lab.lab import Lab
from icl_lab.scripts import all_tables

ROOT = Path(__file__).resolve().parent.parent
LECTURE_PRIORS = {
    **dict.fromkeys(["cat", "color", "size", "price", "animal", "flower"], 0.12),
    "size_flip": 0.02,
    "animal_flip": 0.02,
    "symbol": 0.24,
}
LECTURE_FORMATS = {"x : y ;": 0.70, "x -> y ,": 0.25, "x = y |": 0.05}
END_OF_SETTINGS = "# ---- 2. The world"


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ICL_WORLD_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def world():
    nouns = icl_world.load(ROOT / "checkpoints" / "small.npz").origin["world"]["nouns"]
    catalogue = "".join(f"{noun} {' '.join(facts.values())}\n" for noun, facts in nouns.items())
    return icl_world.World(LECTURE_PRIORS, 0.1, LECTURE_FORMATS, catalogue, rules={})


@pytest.fixture(scope="session")
def bayes(world):
    return icl_world.Bayes(world)


@pytest.fixture
def lab(world, shipped_lab):
    return Lab(world, trials=30, models_from=shipped_lab)


class Clone:
    """A copy of the project with the lecture's settings, run as a student runs it."""

    def __init__(self, folder, world):
        self.root, self.cache = folder / "clone", folder / "cache"
        self.root.mkdir()
        for name in "icl_lab", "checkpoints", "exercises":
            shutil.copytree(ROOT / name, self.root / name)
        for path in ROOT.glob("*.py"):
            shutil.copy(path, self.root)
        self.edit(
            f"PRIORS = {LECTURE_PRIORS}\nNOISE = 0.1\nFORMATS = {LECTURE_FORMATS}\n"
            f"CATALOGUE = {world.catalogue!r}\nRULES = {{}}"
        )

    def edit(self, code):
        """Adds to the end of icl_world.py's settings."""
        self.replace(END_OF_SETTINGS, f"{code}\n{END_OF_SETTINGS}")

    def replace(self, old, new, file="icl_world.py"):
        (path,) = self.root.glob(file)
        source = path.read_text(encoding="utf-8")
        assert old in source
        path.write_text(source.replace(old, new), encoding="utf-8")

    def start(self, program, *arguments):
        """`program` is a pattern for a file, such as 01*, or else a command of icl-world."""
        files = list(self.root.glob(program)) if "*" in program else []
        launch = files or ["-m", "icl_lab", program]
        # A pipe has UTF-8 whatever the system's encoding is.
        environment = {"ICL_WORLD_CACHE": str(self.cache), "PYTHONIOENCODING": "cp1252"}
        if not files or files[0].parent != self.root:  # the five scripts need no install
            environment["PYTHONPATH"] = str(self.root)
        return subprocess.Popen(
            [sys.executable, *launch, *arguments],
            cwd=self.root.parent,
            env=os.environ | environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            encoding="utf-8",
            errors="replace",  # a test's own program prints in the system's encoding
        )

    def run(self, program, *arguments, status=0):
        process = self.start(program, *arguments)
        out, err = process.communicate()
        assert process.returncode == status, err
        assert "Traceback" not in err
        return out, err

    def json(self, program, *arguments):
        return json.loads(self.run(program, *arguments, "--format", "json")[0])


@pytest.fixture
def clone(tmp_path, world):
    return Clone(tmp_path, world)


@pytest.fixture(scope="session", autouse=True)
def lecture_settings(world):
    settings = {"PRIORS": LECTURE_PRIORS, "NOISE": 0.1, "FORMATS": LECTURE_FORMATS}
    with pytest.MonkeyPatch.context() as patch:
        for name, value in {**settings, "CATALOGUE": world.catalogue, "RULES": {}}.items():
            patch.setattr(icl_world, name, value)
        yield


@pytest.fixture(scope="session")
def shipped_lab(world):
    """Loads and checks each shipped model once, for all the tests."""
    return Lab(world)


@pytest.fixture(scope="session")
def shipped_reports(shipped_lab):
    return {table.name: table(shipped_lab) for table in all_tables()}


@pytest.fixture
def command(monkeypatch, capsys):
    """Runs icl-world in this process; returns stdout and stderr."""

    def run(*arguments, status=0):
        monkeypatch.setattr(sys, "argv", ["icl-world", *map(str, arguments)])
        try:
            cli.main()
            code = 0
        except SystemExit as stop:
            code = stop.code
        out, err = capsys.readouterr()
        assert code == status, err
        return out, err

    return run


@pytest.fixture
def records(command):
    return lambda *arguments: json.loads(command(*arguments, "--format", "json")[0])


def text_of(page):
    return (ROOT / page).read_text(encoding="utf-8")


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", text_of(page), re.S)


def pick(records, **wanted):
    """The values of the records that match; there must be some."""
    found = [record["value"] for record in records if wanted.items() <= record.items()]
    assert found, wanted
    return found


@pytest.fixture
def refusal(command):
    """The one line with which a command refuses its input."""

    def run(*arguments):
        out, err = command(*arguments, status=2)
        assert out == ""
        assert err.count("error: ") == 1
        assert err.splitlines()[-1].startswith("error: ")
        return err.splitlines()[-1]

    return run
