"""Seconds and peak memory of the commands, beside `import torch` and beside another checkout.

python benchmarks/commands.py [--against FOLDER] [NAME ...]    Linux or macOS
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
ALL = "-m icl_lab all"
RUNS = {
    "all": ALL,
    **{f"0{number}": f"-m icl_lab 0{number}" for number in range(1, 6)},
    "ask": "-m icl_lab ask carrot:no;hen:yes;dog:",
    "sweep": "-m icl_lab 02 --sweep size_flip 0 .01 .02 .04 .06 .08 .12 .2 .3 .5",
    **{path.stem: f"-m exercises.{path.stem}" for path in sorted(ROOT.glob("exercises/*.py"))},
    "plot": f"{ALL} --plot figures",
    "busy": ALL,  # while another program keeps one core busy
    "nouns": ALL,  # in a world of 200 nouns, after 20 steps of training
    "trials": f"{ALL} --trials 3000",
    "train": "-m icl_lab train",
}
MORE_NOUNS = """
_rows = [line.split() for line in CATALOGUE.strip().splitlines()]
_more = [" ".join([noun + ending, *facts]) for ending in "wxyz" for noun, *facts in _rows]
CATALOGUE += "\\n".join(_more[: 200 - len(_rows)])
"""


def measure(arguments: list[str], folder: Path) -> tuple[float, float] | None:
    """Seconds and peak megabytes, or None if the command fails."""
    environment = os.environ | {"ICL_WORLD_CACHE": str(folder / "cache")}
    quiet, began = subprocess.DEVNULL, time.perf_counter()
    command = [sys.executable, *arguments]
    process = subprocess.Popen(command, cwd=folder, env=environment, stdout=quiet, stderr=quiet)
    _, status, usage = os.wait4(process.pid, 0)
    megabytes = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    return None if status else (time.perf_counter() - began, megabytes)


def run(name: str, checkout: Path) -> tuple[float, float] | None:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, "copy")
        shutil.copytree(checkout, folder, ignore=shutil.ignore_patterns(".*"))
        if name == "nouns":
            source = (folder / "icl_world.py").read_text(encoding="utf-8")
            source = source.replace("\nCOLUMNS = ", f"{MORE_NOUNS}\nCOLUMNS = ")
            source = source.replace("recipe.steps + 1", "min(20, recipe.steps) + 1")
            (folder / "icl_world.py").write_text(source, encoding="utf-8")
            measure([*ALL.split(), "--trials", "1"], folder)
        other = subprocess.Popen([sys.executable, "-c", f"while {name == 'busy'}: pass"])
        try:
            return measure(RUNS[name].split(), folder)
        finally:
            other.kill()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"of: {' '.join(RUNS)}")
    parser.add_argument("--against", type=Path, metavar="FOLDER")
    chosen = parser.parse_args()
    if strangers := set(chosen.names) - set(RUNS):
        parser.error(f"unknown: {' '.join(strangers)}")
    unit, _ = min(filter(None, (measure(["-c", "import torch"], ROOT) for _ in range(3))))
    print(f"import torch: {unit:.2f} s")
    for name in chosen.names or RUNS:
        ours, theirs = run(name, ROOT), chosen.against and run(name, chosen.against)
        if not ours:
            sys.exit(f"{name} failed")
        line = f"{name}: {ours[0]:.1f} s, {ours[0] / unit:.1f} imports, {ours[1]:.0f} MB"
        if theirs:
            line += f"; against {theirs[0]:.1f} s, {theirs[1]:.0f} MB: {ours[0] / theirs[0]:.2f}"
        print(line, flush=True)
