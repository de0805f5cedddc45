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

Every table of the notes, as `icl-world all --claims` prints it with the shipped weights.
[Findings](findings.md) says how a claim is judged, and what other training seeds give.
`python docs/make_tables.py` writes this page.
"""

if __name__ == "__main__":
    os.chdir(Path(__file__).parent)  # the page links its figures from here
    lab, figures = Lab(), Path("figures")
    reports = sorted((table(lab) for table in all_tables()), key=lambda r: r.table.section)
    figures.mkdir(exist_ok=True)
    with Path("tables.md").open("w", encoding="utf-8", newline="\n") as page, redirect_stdout(page):
        print(INTRODUCTION)
        print_reports(reports, "markdown", figures, all_claims=True)
