"""Writes docs/tables.md and its figures from today's code.

python docs/make_tables.py
"""

import os
from contextlib import redirect_stdout
from pathlib import Path

from icl_lab import Lab
from icl_lab.run import print_reports
from icl_lab.scripts import all_tables

INTRODUCTION = """# The lecture's tables

Every table of the notes with its lessons, as `icl-world all` prints it with the shipped weights.
[Findings](findings.md) says where ours differ from the notes', and what other training seeds give.
`python docs/make_tables.py` writes this page.
"""

if __name__ == "__main__":
    os.chdir(Path(__file__).parent)  # the page links its figures from here
    lab = Lab()
    figures = Path("figures")
    figures.mkdir(exist_ok=True)
    with Path("tables.md").open("w", encoding="utf-8", newline="\n") as page, redirect_stdout(page):
        print(INTRODUCTION)
        print_reports((table(lab) for table in all_tables()), "markdown", figures)
