"""Time and peak memory of the scripts on the shipped weights, against `import torch`.

python benchmarks/scripts.py    about 4 minutes; Linux or macOS
"""

import os
import subprocess
import sys
import time

from icl_lab.scripts import SCRIPTS


def measure(*arguments: str, runs: int = 2) -> tuple[float, float]:
    """The seconds and the peak megabytes of the fastest run."""
    measured = []
    for _ in range(runs):
        began = time.perf_counter()
        process = subprocess.Popen([sys.executable, *arguments], stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            sys.exit(f"{arguments} failed")
        megabytes = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
        measured.append((time.perf_counter() - began, megabytes))
    return min(measured)


if __name__ == "__main__":
    unit, _ = measure("-c", "import torch", runs=5)
    print(f"import torch: {unit:.1f} s")

    def report(name: str, seconds: float, megabytes: float) -> None:
        print(
            f"{name}: {seconds:.1f} s, {seconds / unit:.1f} imports, {megabytes:.0f} MB", flush=True
        )

    for number, path in SCRIPTS.items():
        report(number, *measure(str(path)))
    report("all", *measure("-m", "icl_lab", "all"))
    report("all --trials 3000", *measure("-m", "icl_lab", "all", "--trials", "3000", runs=1))
