"""The tests pin the lecture's world, so that a student's edits to the settings don't fail them."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import icl_world
from icl_lab.lab import Lab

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
    return icl_world.World(LECTURE_PRIORS, 0.1, LECTURE_FORMATS, catalogue)


@pytest.fixture(scope="session")
def bayes(world):
    return icl_world.Bayes(world)


@pytest.fixture
def lab(world):
    return Lab(world)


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
            f"CATALOGUE = {world.catalogue!r}"
        )

    def edit(self, code):
        """Adds to the end of icl_world.py's settings."""
        self.replace(END_OF_SETTINGS, f"{code}\n{END_OF_SETTINGS}")

    def replace(self, old, new):
        source = (self.root / "icl_world.py").read_text(encoding="utf-8")
        assert old in source
        (self.root / "icl_world.py").write_text(source.replace(old, new), encoding="utf-8")

    def start(self, program, *arguments):
        """`program` is a pattern for a file, such as 01*, or else a command of icl-world."""
        files = list(self.root.glob(program)) if "*" in program else []
        launch = files or ["-m", "icl_lab", program]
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
            encoding="cp1252",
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


@pytest.fixture
def command(monkeypatch, capsys, world):
    """Runs icl-world in this process, in the lecture's world; returns stdout and stderr."""
    from icl_lab import cli, flags

    def lecture_world(priors, noise):
        return icl_world.World(priors, noise, world.formats, world.catalogue)

    monkeypatch.setattr(flags, "PRIORS", LECTURE_PRIORS)
    monkeypatch.setattr(flags, "NOISE", 0.1)
    monkeypatch.setattr(flags, "World", lecture_world)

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
def refusal(command):
    """The one line with which a command refuses its input."""

    def run(*arguments):
        out, err = command(*arguments, status=2)
        assert out == ""
        assert err.count("error: ") == 1
        assert err.splitlines()[-1].startswith("error: ")
        return err.splitlines()[-1]

    return run
