"""The translation: complete, current, and fit for a Chinese console."""

import ast
import importlib
import re
import string
import unicodedata
from dataclasses import replace

import pytest
from conftest import ROOT

from icl_lab import Lab, table
from icl_lab.claims.checks import Conclusion
from icl_lab.display.layout import layout, wrapped
from icl_lab.display.sentences import chinese, gloss, has_words, translated
from icl_lab.run import paragraphs_of, tables_in
from icl_lab.scripts import all_tables, script
from icl_world import MARKS, say

EXERCISES = sorted(path.stem for path in ROOT.glob("exercises/*.py"))
SOURCES = [*ROOT.glob("*.py"), *ROOT.glob("icl_lab/**/*.py"), *ROOT.glob("exercises/*.py")]
TEMPLATE_AT = {"say": 0, "Conclusion": 0, "Lesson": 1}
BUILD_TEMPLATES = ("sentences.py", "tables.py", "render.py")
CHINESE = re.compile("[\u4e00-\u9fff]")
ENGLISH = re.compile(r"\b(?:the|and|is|of|with|has|to|(?<!s/)it(?!/s)|are|no [a-z]{3,} [a-z])\b")
IN_JINJA = re.compile(r"""\bsay\((?:"([^"]+)"|'([^']+)')""")


def templates_in(path):
    """What is given to say, Conclusion or Lesson. It must stand there word for word."""
    for node in ast.walk(ast.parse(path.read_bytes())):
        match node:
            case ast.Call(func=ast.Name(id=name), args=given) if name in TEMPLATE_AT:
                template = given[TEMPLATE_AT[name]]
                if isinstance(template, ast.Constant):
                    yield template.value
                elif name == "say":
                    assert path.name in BUILD_TEMPLATES, (path.name, node.lineno)
                else:
                    assert not isinstance(template, ast.JoinedStr), (path.name, node.lineno)


def page_templates():
    for path in sorted(ROOT.glob("icl_lab/page/files/*.html")):
        yield from map("".join, IN_JINJA.findall(path.read_text(encoding="utf-8")))


def exercise(name):
    return importlib.import_module(f"exercises.{name}")


def every_table():
    return [*all_tables(), *(t for name in EXERCISES for t in tables_in(vars(exercise(name))))]


def english():
    found = [template for path in sorted(SOURCES) for template in templates_in(path)]
    for each in every_table():
        question, _, caption = each.experiment.__doc__.partition("\n")
        found += [each.filled(question).template, each.filled(caption).template, each.counts]
    for name in sorted(set(EXERCISES) - {"biases", "inside"}):  # these two pose no question
        found += [text.template for text in paragraphs_of(exercise(name).__doc__)]
    return dict.fromkeys([*found, *page_templates()])


def test_every_sentence_has_its_chinese_and_no_chinese_is_left_over():
    """After you reword a sentence, give it a new line in icl_lab/display/zh-CN.toml."""
    assert set(filter(has_words, english())) - chinese().keys() == set()
    assert chinese().keys() - english().keys() == set()


def test_every_noun_and_label_has_a_gloss(world):
    words = set(world.vocabulary) - {*MARKS, *"ABCDEFGH", "<pad>", "<bos>", "<eos>"}
    assert [word for word in words if not CHINESE.search(gloss(word, "zh"))] == []


def test_a_sentence_with_an_untranslated_part_stays_in_english():
    mine = Conclusion("my {own} guess is right", [], say("it scores {} after dividing", "9%"))
    mine.verdict = False
    assert translated(mine.sentence(), "zh") == mine.sentence()
    assert "my {own} guess" in mine.sentence()


def test_a_chinese_cell_keeps_its_column():
    lines = layout([["word", "n"], ["好评", "1"], ["bad", "22"]], "text").splitlines()
    assert set(map(columns, lines)) == {8}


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


def assert_is_chinese(text):
    assert CHINESE.search(text)
    assert ENGLISH.findall(text) == []


def test_all_in_chinese_has_no_english_sentence(clone):
    flags = "--trials", "3", "--lang", "ZH", "--demo-noise", "0.1", "--prior", "size=0.2"
    out, err = clone.run("all", *flags)
    assert out.count("讲义 §") == len(all_tables())
    assert_is_chinese(out)
    assert_is_chinese(err)
    assert max(map(columns, out.splitlines())) <= 100


TRAINING = {"ex4_why_32_fails", "ex7_when_chains_hurt", "model_size", "task_diversity"}


@pytest.mark.parametrize("name", sorted(set(EXERCISES) - TRAINING))
def test_an_exercise_in_chinese_has_no_english_sentence(clone, name):
    """tests/test_exercises.py asks the same of those that train."""
    fewer = [] if name.startswith("ex3") else ["--trials", "5"]
    assert_is_chinese("".join(clone.run(f"exercises/{name}.p*", "--lang", "zh", *fewer)))


@pytest.mark.parametrize(
    "arguments",
    [
        ["world", "--noise", "0.2"],
        ["ask", "hen : A ; fig : B ; dog :", "--prior", "cat=1"],
        ["ask", "hen : yes ; goat : big ;"],
        ["ask", "pear = fair ; pig =", "--model", "aligned_weak"],
        ["ask", "fig : fruit => eat ; goat :", "--model", "cot_local"],
    ],
    ids=" ".join,
)
def test_ask_and_world_in_chinese(command, arguments):
    assert_is_chinese("".join(command(*arguments, "--lang", "zh")))


def test_world_glosses_its_words_and_a_mistake_is_named_in_chinese(command, refusal):
    out, _ = command("world", "--lang", "zh")
    assert "bulrush 香蒲" in out
    assert "dear 贵" in out
    assert_is_chinese(refusal("ask", "carot : no ; dog :", "--lang", "zh"))
    assert_is_chinese(refusal("02", "--prior", "size_filp=0", "--lang", "zh"))


def test_the_notice_about_an_edit_is_in_chinese(clone):
    clone.replace("max_norm=1.0", "max_norm=2.0")
    process = clone.start("02*", "--lang", "zh")
    line = process.stderr.readline()
    process.kill()
    process.communicate()
    assert_is_chinese(line.replace(str(clone.cache), ""))
    assert "--shipped" in line


@pytest.fixture
def fonts():
    pytest.importorskip("matplotlib")
    from icl_lab.display import fonts

    fonts.drawable.cache_clear()
    yield fonts
    fonts.drawable.cache_clear()


def test_every_axis_has_its_chinese():
    """A figure's axis is a key, a metric or a label of its own."""
    labels = set()
    for each in every_table():
        for figure in each.figures:
            labels.add(figure.x_label or figure.x or each.view.rows[-1])
            labels.add(figure.y_label or "accuracy")
    assert [label for label in labels if not gloss(label, "zh", "axes")] == []


def test_a_figure_is_in_chinese_where_a_font_has_the_letters(fonts, lab, tmp_path, capsys):
    if not fonts.chinese_font():
        pytest.skip("needs a Chinese font (Debian: fonts-noto-cjk)")
    import matplotlib

    with matplotlib.rc_context({"font.sans-serif": ["DejaVu Serif"]}):
        figure = script("01").shots(replace(lab, lang="zh")).figure()
        figure.savefig(tmp_path / "figure.svg")
    for text in figure.get_suptitle(), figure.axes[0].get_xlabel(), figure.axes[0].get_ylabel():
        assert_is_chinese(text)
    drawn_in = set(re.findall(r'id="([A-Za-z]+)', (tmp_path / "figure.svg").read_text("utf-8")))
    assert "DejaVuSerif" in drawn_in  # the user's own choice
    assert "NotoSansCJKhk" not in drawn_in
    assert "boxes" not in capsys.readouterr().err


def test_a_font_is_found_though_matplotlibs_list_predates_it(fonts, monkeypatch):
    font = fonts.chinese_font() or pytest.skip("needs a Chinese font")
    manager = fonts.font_manager.fontManager
    monkeypatch.setattr(manager, "ttflist", [f for f in manager.ttflist if "DejaVu" in f.name])
    assert fonts.chinese_font.__wrapped__() == font


def test_with_no_font_figures_stay_in_english_and_one_line_says_so(fonts, lab, monkeypatch, capsys):
    monkeypatch.setattr(fonts, "chinese_font", lambda: None)
    report = script("01").posterior(replace(lab, lang="zh"))
    for _ in range(2):
        assert report.figure().get_suptitle().startswith("How does")
    assert capsys.readouterr().err.count("Noto Sans CJK SC") == 1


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
