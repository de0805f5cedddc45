"""The translation: complete, current, and fit for a Chinese console."""

import ast
import re
import string
import unicodedata

import pytest
from conftest import ROOT

from icl_lab import Lab, table
from icl_lab.display.layout import wrapped
from icl_lab.display.sentences import chinese
from icl_lab.scripts import all_tables

SOURCES = [*ROOT.glob("0[1-5]_*.py"), *ROOT.glob("icl_lab/**/*.py")]
TEMPLATE_AT = {"say": 0, "Conclusion": 0, "Lesson": 1}
CHINESE = re.compile("[\u4e00-\u9fff]")


def templates_in(path):
    """What is given to say, Conclusion or Lesson: directly, or through a variable called text."""
    for node in ast.walk(ast.parse(path.read_bytes())):
        match node:
            case ast.Call(func=ast.Name(id=name), args=given) if name in TEMPLATE_AT:
                template = given[TEMPLATE_AT[name]]
                assert not isinstance(template, ast.JoinedStr), f"an f-string in {path.name}"
                if isinstance(template, ast.Constant):
                    yield template.value
            case ast.Assign(targets=[ast.Name(id="text")], value=ast.Constant(value=str() as text)):
                yield text


def english():
    found = {template for path in SOURCES for template in templates_in(path)}
    for each in all_tables():
        question, _, caption = each.experiment.__doc__.partition("\n")
        found |= {each.filled(question).template, each.filled(caption).template, each.counts}
    return found


def test_every_sentence_has_its_chinese_and_no_chinese_is_left_over():
    """After you reword a sentence, give it a new line in icl_lab/display/zh-CN.toml."""
    assert english() - chinese().keys() == set()
    assert chinese().keys() - english() == set()


def test_the_chinese_has_every_value_and_fits_gbk():
    def fields(template):
        parsed = [(name, spec) for _, name, spec, _ in string.Formatter().parse(template)]
        parsed = [(name, spec) for name, spec in parsed if name is not None]
        return sorted((int(name or at), spec) for at, (name, spec) in enumerate(parsed))

    for template, translation in chinese().items():
        assert fields(translation) == fields(template), template
        assert translation.encode("gbk").decode("gbk") == translation


def columns(line):
    return sum(1 + (unicodedata.east_asian_width(letter) in "WF") for letter in line)


def test_chinese_wraps_by_its_width_and_keeps_words_and_marks_together():
    text = "先验是 size_flip，后验（不）是。" * 30
    lines = wrapped(text).splitlines()
    assert all(88 <= columns(line) <= 100 for line in lines[:-1])
    assert "".join(lines).replace(" ", "") == text.replace(" ", "")
    assert sum(line.count("size_flip") for line in lines) == 30
    assert not [line for line in lines if line[0] in "，。）" or line[-1] == "（"]


@pytest.mark.parametrize("console", ["gbk", "cp1252"])
def test_all_in_chinese_has_no_english_sentence(clone, console):
    """A pipe that has no Chinese gets UTF-8."""
    clone.console = console, "gbk" if console == "gbk" else "utf-8"
    flags = "--trials", "3", "--lang", "ZH", "--demo-noise", "0.1", "--prior", "size=0.2"
    out, err = clone.run("all", *flags)
    assert out.count("讲义 §") == 12
    assert CHINESE.search(err)
    assert not re.findall(r"\b(?:the|and|is|of|with)\b", re.sub(r".*\d  .*", "", out + err))
    assert max(map(columns, out.splitlines())) <= 100


def test_records_are_the_same_in_both_languages(records):
    arguments = "01", "--trials", 3
    assert records(*arguments) == records(*arguments, "--lang", "zh")


def test_your_own_caption_is_printed_as_written(lab):
    @table(rows="k", columns="task")
    def mine(lab):
        """Is {this} mine?

        Accuracy in {} braces.
        """
        return lab.accuracy(lab.by_task_and_k(["cat"], [1]))

    page = mine(Lab(trials=3, lang="zh", models_from=lab.models_from)).page("text")
    assert page.startswith("mine：Is {this} mine?")
    assert "Accuracy in {} braces. 每格：小模型" in page
