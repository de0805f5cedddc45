import os
import re
import shlex
import subprocess
import sys
import sysconfig
from dataclasses import replace

import pytest
from conftest import ROOT, blocks, pick, text_of
from test_chinese import assert_is_chinese

from icl_lab.claims.checks import Lesson
from icl_lab.display.layout import layout
from icl_lab.scripts import all_tables

PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]
NUMBER = r"\d+(?:,\d{3})*(?:\.\d+)?"
MOST_NEAR_TIES = 3  # in one table


def same_but_for_near_ties(documented, printed):
    """Another processor may round a few near ties the other way, which moves a last digit by 1.

    That holds only for measured numbers. Every k, count and row name must be the same.
    """
    assert re.sub(NUMBER, "N", documented).split() == re.sub(NUMBER, "N", printed).split()
    moved = 0
    for ours, theirs in zip(
        *(re.finditer(NUMBER, text) for text in (documented, printed)), strict=True
    ):
        if ours[0] == theirs[0]:
            continue
        before = documented[: ours.start()].rpartition("\n")[2]
        in_a_cell = before.count("|") >= 2 and not before.endswith("=")
        assert in_a_cell or documented[ours.end()] == "%" or "." in ours[0] or "," in ours[0], (
            before
        )
        last_digit = 10 ** -len(ours[0].partition(".")[2])
        a, b = (float(found[0].replace(",", "")) for found in (ours, theirs))
        assert a == pytest.approx(b, abs=1.01 * last_digit, rel=1e-4)
        moved += 1
    assert moved <= MOST_NEAR_TIES


@pytest.mark.parametrize(
    ("old", "new"), [("| 8 |", "| 9 |"), ("k=4", "k=5"), ("300", "301"), ("71", "73")]
)
def test_the_comparison_notices_another_k_count_or_figure(old, new):
    text = "At k=4, 300 questions.\n| 8 | 71 / 99 |\n"
    same_but_for_near_ties(text, text.replace("71", "72"))
    with pytest.raises(AssertionError):
        same_but_for_near_ties(text, text.replace(old, new))


@pytest.fixture(scope="module")
def reports(shipped_reports):
    return shipped_reports


@pytest.fixture(scope="module")
def lessons(reports):
    found = [c for report in reports.values() for c in report.claims if isinstance(c, Lesson)]
    return sorted(found, key=lambda lesson: lesson.number)


@pytest.mark.parametrize(("page", "lang"), [("tables.md", "en"), ("tables.zh-CN.md", "zh")])
def test_the_page_of_tables_is_what_the_scripts_print(reports, page, lang):
    """If this fails after a change that you meant, run docs/make_tables.py."""
    sections = re.findall(
        r"^(### .*?([a-z_]{4,})[:：].*?)^!\[", text_of(f"docs/{page}"), re.S | re.M
    )
    assert [name for _, name in sections] == list(reports)
    known = set()
    for documented, name in sections:
        same_but_for_near_ties(
            documented, replace(reports[name], lang=lang).page("markdown", known=known)
        )
        known.update(reports[name].models)


def test_the_readmes_table_is_what_the_script_prints(reports):
    (block,) = reports["shots"].data.blocks()
    shown = [block.grid()[0].index(name) for name in ("k", "cat", "animal+flower", "symbol")]
    printed = layout([[row[column] for column in shown] for row in block.grid()], "markdown")
    (documented,) = re.findall(r"^\| k \|.*?\n\n", text_of("README.md"), re.S | re.M)
    same_but_for_near_ties(documented, printed)


def test_every_lesson_but_one_holds_on_the_shipped_weights(lessons):
    assert [lesson.number for lesson in lessons] == list(range(1, 23))
    assert [lesson.number for lesson in lessons if not lesson.verdict] == [10]


def test_alignment_fits_on_one_screen(reports):
    assert len(reports["alignment"].page("text").splitlines()) <= 42


def test_the_docs_count_the_lessons_and_claims_that_there_are(reports, lessons):
    findings = text_of("docs/findings.md")
    rows = re.findall(r"^\| (\d+) \| \d\.\d \| (.+?) \| (\d+) of 10", findings, re.M)
    assert [(int(n), text) for n, text, _ in rows] == [(each.number, each.text) for each in lessons]
    holding = sum(lesson.verdict for lesson in lessons)
    mostly = sum(int(count) >= 8 for _, _, count in rows)
    missing = re.findall(r"^\| (?!10 )\d+ \| \d\.\d \|.* of 10 \|([\d ]*)\|", findings, re.M)
    together = 10 - len(set(" ".join(missing).split()))
    counts = f"{holding} hold on the shipped weights, and {mostly} under at least 8 of 10 training "
    counts += f"seeds. All {holding} hold together under {together} of the 10"
    assert counts in " ".join(text_of("README.md").split())
    claims = [c for report in reports.values() for c in report.claims if c.kind != "lesson"]
    rows = re.findall(r"^\| \d\.\d \| (\w+) \| (.+?) \|.*\| \d+ of 10", findings, re.M)
    assert rows == [(claim.kind, claim.text) for claim in claims]


def test_the_chinese_readme_leads_from_each_reference_of_the_notes_to_its_table():
    rows = re.findall(r"^\| 代码 (.+?) \| §(\S+) \| `(\w+)`", text_of("README.zh-CN.md"), re.M)
    assert rows == [(table.code, table.section, table.name) for table in all_tables() if table.code]


def test_the_example_of_a_task_and_a_table_of_your_own(clone):
    pytest.importorskip("matplotlib")
    rule, program, *_ = blocks("docs/experiments.md", "python")
    clone.edit(rule)
    (clone.root / "mine.py").write_text(program, encoding="utf-8")
    out, _ = clone.run("mine.p*", "--trials", "200", "--plot", "figures")
    assert re.search(r"^16 .* (9[5-9]|100)$", out.partition("Model")[0].replace("\r", ""), re.M)
    assert re.search(r"^baseline( +\d\d \(no\)){3}", out, re.M)
    assert (clone.root.parent / "figures" / "rivals.png").exists()


def test_the_example_of_generated_text(clone, shipped_reports):
    (clone.root / "chains.py").write_text(blocks("docs/experiments.md", "python")[2], "utf-8")

    def right_nouns(records, **wanted):
        return sum(r["value"] * r["n"] for r in records if wanted.items() <= r.items())

    ours = right_nouns(shipped_reports["zero_shot"].records(), prompt="no_cue")
    assert right_nouns(clone.json("chains.p*"), metric="accuracy") == pytest.approx(ours)


def commands_in(page):
    steps = text_of(page).partition("\n## 1. ")[2].rpartition("\n## 8. ")
    steps = steps[0] + steps[2].partition("\n## ")[0]
    return [shlex.split(line) for line in re.findall(r"^    (\S.*)", steps, re.M)]


def test_both_labs_have_the_same_commands():
    in_chinese = [[*words, "--lang", "zh"] for words in commands_in("docs/lab.md")]
    assert commands_in("docs/lab.zh-CN.md") == in_chinese
    assert len(in_chinese) == 10


@pytest.mark.slow
def test_the_labs_commands_run_in_chinese_and_exercise_6_has_its_three_steps(clone):
    cells = []
    for launcher, program, *flags in commands_in("docs/lab.zh-CN.md"):
        out, err = clone.run(program + "*" if launcher == "python" else program, *flags)
        assert_is_chinese(out + err.replace(str(clone.cache), ""))
        if program == "02_demonstrations.py":
            (row,) = re.findall(r"^random_labels .*", out, re.M)
            cells.append([int(number) for number in re.findall(r"\d+", row)[7:9]])  # size
    (large, bayes), no_prior, (retrained, _) = cells
    assert (bayes, no_prior) == (64, [large, 100])
    assert large < 90 < 95 < retrained


@pytest.mark.slow
def test_the_example_of_a_model_of_your_own(clone):
    (clone.root / "variant.py").write_text(blocks("docs/experiments.md", "python")[3], "utf-8")
    found = clone.json("variant.p*")
    assert len(list(clone.cache.glob("deep-*"))) == 1
    assert min(pick(found, predictor="deep", task="cat", k=4)) > 0.9


def test_the_api_example(capsys):
    exec(*blocks("docs/reference.md", "python"), {})
    posterior, accuracies = capsys.readouterr().out.splitlines()
    bayes, large = map(float, accuracies.split())
    assert "'flower_flip': 0.8" in posterior
    assert bayes > max(0.9, large)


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
    assert run(*python, "-m", "icl_lab", "all", "--trials", "2").count("Notes ") == 14
    run(*python, "-m", "icl_lab", "ask", "pear : fair ; pig :", "--model", "aligned_narrow")
    assert (tmp_path / "site" / "icl_lab" / "llm" / "sample.csv").exists()
    assert not (tmp_path / "cache").exists()
