"""Writes docs/tables.md, its Chinese twin, their figures and icl_lab/shipped_tables.json.

python docs/make_tables.py
"""

import os
from contextlib import redirect_stdout
from dataclasses import replace
from pathlib import Path

from icl_lab import Lab
from icl_lab.moves import store_as_shipped
from icl_lab.run import print_reports
from icl_lab.scripts import all_tables

ENGLISH = """# The lecture's tables

Every table of the notes with its lessons, as `icl-world all` prints it with the shipped weights.
[Findings](findings.md) says where ours differ from the notes', and what other training seeds give.
`python docs/make_tables.py` writes this page and [the Chinese one](tables.zh-CN.md).
"""
CHINESE = """# 讲义里的表

这里是讲义的每一张表和它的结论，即 `icl-world all --lang zh` 用随代码提供的权重打印的内容。
中文由模型翻译。任务、表和列的名字保留英文，见[术语对照](lab.zh-CN.md#术语对照)。
本页由 `python docs/make_tables.py` 生成。
"""  # noqa: RUF001
PAGES = [("tables.md", "en", ENGLISH), ("tables.zh-CN.md", "zh", CHINESE)]

if __name__ == "__main__":
    os.chdir(Path(__file__).parent)  # the pages link their figures from here
    lab = Lab()
    reports = [replace(table(lab), moves=[]) for table in all_tables()]
    store_as_shipped({report.name: report.data.results for report in reports})
    for name, lang, introduction in PAGES:
        figures = Path("figures" if lang == "en" else "figures/zh-CN")
        figures.mkdir(exist_ok=True)
        with Path(name).open("w", encoding="utf-8", newline="\n") as page, redirect_stdout(page):
            print(introduction)
            print_reports([replace(report, lang=lang) for report in reports], "markdown", figures)
