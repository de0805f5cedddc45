import json
import re
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

pytest.importorskip("chardet")

from icl_lab.llm import data
from icl_lab.llm.data import Row, class_words, read_rows
from icl_lab.llm.template import Template
from icl_world import InputError

CLEAN = 'text,label\n"good, very ""good""",yes\n"two\nlines",no\nN/A,no\nnull {label} {},yes\n'
ROWS = [
    ('good, very "good"', "yes"),
    ("two\nlines", "no"),
    ("N/A", "no"),
    ("null {label} {}", "yes"),
]


@pytest.fixture
def read(tmp_path):
    def run(text, saved_as="utf-8", name="rows.csv", **options):
        (tmp_path / name).write_bytes(text.encode(saved_as))
        return [(*row.texts.values(), row.label) for row in read_rows(tmp_path / name, **options)]

    return run


def with_delimiter(mark):
    return CLEAN.replace(",l", mark + "l").replace(",y", mark + "y").replace(",n", mark + "n")


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.replace("\n", "\r\n"),
        with_delimiter(";"),
        with_delimiter("\t"),
        with_delimiter(", "),
        'My "reviews", 2026\n\n' + CLEAN + ",\n\n",
        CLEAN.replace("text,label", '" Text ","LABEL"'),
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_as_users_save_it(read, text, encoding):
    assert read(text, encoding) == ROWS


@pytest.mark.parametrize(
    ("encoding", "texts"),
    [
        ("utf-8", ["Lovely 🧑‍🌾 🌷"]),
        ("utf-8-sig", ["Lovely 🧑‍🌾 🌷"]),
        ("utf-8", ["Plain words"] * 20_000 + ["A café at the very end"]),
        ("cp1252", ["It cost £5", "Too dear"]),
        ("cp1252", ["A naïve plan", "It failed"]),
        ("cp1252", ["Plain words"] * 20_000 + ["It’s at the very end"]),
        ("gbk", ["花开得很好", "种子没发芽", "送货很快"]),
        ("big5", ["花開得很好", "種子沒有發芽", "送貨很快"]),
        ("cp932", ["花がきれいに咲いた", "種が古かった", "配達が早い"]),
        ("cp949", ["장미가 아름답게 피었어요", "씨앗이 싹트지 않았어요", "배달이 빨라요"]),
        ("cp1251", ["Розы прекрасные", "Семена не взошли"]),
    ],
)
def test_the_encoding_is_found(read, encoding, texts):
    content = "text,label\n" + "".join(f"{text},a\n" for text in texts)
    assert read(content, encoding) == [(text, "a") for text in texts]


@pytest.mark.parametrize("text", ["A crêpe", "20°", "€3", "“ok”"])
def test_a_single_accent_is_enough_for_cp1252(read, text):
    assert read(f"text,label\n{text},a\nplain,b\n", "cp1252") == [(text, "a"), ("plain", "b")]


def test_a_guess_is_announced_with_a_cell(read, capsys):
    text = "text,label\n玫瑰花开得很好,a\n种子没发芽,b\n"
    read(text, "gbk")
    assert re.search("rows.csv is GB18030.*'种子没发芽'.*--encoding", capsys.readouterr().err)
    read(text, "gbk", encoding="gbk")
    for encoding in "utf-8", "utf-8-sig", "utf-16":
        read(text, encoding)
    assert capsys.readouterr().err == ""


@pytest.mark.parametrize(
    "row",
    [
        "このバラはとてもきれいです,a\nたねはまだです,b".encode("cp932"),  # too little to go by
        "这包种子的价格是五?太贵了,a".encode("gbk").replace(
            b"?", b"\x80"
        ),  # only Windows has this €
    ],
    ids=["cp932", "cp936"],
)
def test_a_guess_that_gives_nonsense_is_refused(tmp_path, row):
    (tmp_path / "rows.csv").write_bytes(b"text,label\n" + row)
    with pytest.raises(InputError, match=r"guessed .* a cell reads .*CSV UTF-8.*--encoding"):
        read_rows(tmp_path / "rows.csv")


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("rows.csv", 'label,text\n1,a\n0,\n1," "\n0,b\n1\n'),
        (
            "rows.jsonl",
            '{"text": "a", "label": 1}\n\n{"text": "", "label": 0}\n{"text": null, "label": 1}\n'
            '{"text": "b", "label": 0}\n{"label": 1}\n',
        ),
    ],
)
def test_rows_with_no_text_are_skipped_and_counted(read, capsys, name, text):
    assert read(text, name=name) == [("a", "1"), ("b", "0")]
    assert f"no text: 3 (first: {name} line 3)" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("encoding", "labels"),
    [("gbk", ["正面", "负面"]), ("big5", ["滿意", "失望"]), ("cp1251", ["хорошо", "плохо"])],
)
def test_english_texts_with_other_labels(read, encoding, labels):
    rows = [(f"The parcel came after {days} days.", labels[days % 2]) for days in range(60)]
    assert read("text,label\n" + "".join(f"{x},{y}\n" for x, y in rows), encoding) == rows


@pytest.mark.parametrize(
    ("saved_as", "given", "text"),
    [("utf-8-sig", "utf-8-sig", "🌷"), ("utf-8-sig", "UTF8", "🌷"), ("cp1250", "cp1250", "Łódź")],
)
def test_a_given_encoding_is_used(read, saved_as, given, text):
    assert read(f"text,label\n{text},a\n", saved_as, encoding=given) == [(text, "a")]


@pytest.mark.parametrize("given", ["utf-8", "no-such-thing"])
def test_a_wrong_encoding_is_refused(read, given):
    with pytest.raises(InputError, match=f"not {given} text"):
        read("text,label\n£,a\n", "cp1252", encoding=given)


@pytest.mark.parametrize("line", ["7\t{}\t{}", "{}\t{}", "{1}\t{0}"])
@pytest.mark.parametrize("end", ["", "\t", "\n"])
@pytest.mark.parametrize("count", [2, 3, 4])
def test_in_a_plain_tsv_a_quote_is_text(read, line, end, count):
    rows = [('"Wow', "1"), ('he said"', "0"), ("calm", "0"), ('"Jaws" bites', "1")][:count]
    text = "\n".join(line.format(*row) for row in [("sentence", "class"), *rows]) + end
    assert read(text, columns={"text": "Sentence", "label": "class"}) == rows


def test_stray_quotes_do_not_join_two_cells(read):
    columns = {name: name for name in ("a", "b", "label")}
    assert read('a\tb\tlabel\n"Go\tnow"\t1\n', columns=columns) == [('"Go', 'now"', "1")]


def test_a_long_cell(read):
    assert read(f'text,label\n"{"x" * 200_000}",a\n') == [("x" * 200_000, "a")]


def test_json_lines(read):
    records = [{"Text": text, "label": label, "more": [1]} for text, label in ROWS]
    records += [{"text": "花\u2028草", "label": 0}, {"text": 7, "label": False}]
    lines = "\r\n\r\n".join(json.dumps(record, ensure_ascii=False) for record in records)
    assert read(lines, name="rows.jsonl") == [*ROWS, ("花\u2028草", "0"), ("7", "false")]


@pytest.mark.parametrize(
    ("line", "says"),
    [
        ('{"text": "cut o', "line 2 must be one valid JSON object"),
        ('["a", "b"]', "line 2 must be one valid JSON object"),
        (r'{"text": "half an emoji \ud83c", "label": 1}', "line 2 must be one valid JSON object"),
        ('{"text": "a", "label": null}', "line 2 has no label"),
        ('{"text": "a", "label": NaN}', "line 2 has no label"),
    ],
)
def test_a_broken_json_line_is_named(read, line, says):
    with pytest.raises(InputError, match=says):
        read('{"text": "a", "label": "b"}\n' + line, name="rows.jsonl")


def test_a_workbook_is_refused(tmp_path):
    with zipfile.ZipFile(tmp_path / "rows.xlsx", "w") as workbook:
        workbook.writestr("xl/workbook.xml", "<workbook/>")
    with pytest.raises(InputError, match="saved as CSV"):
        read_rows(tmp_path / "rows.xlsx")


def test_the_answer_cannot_be_put_into_the_question(read):
    with pytest.raises(InputError, match="holds the answers"):
        read("text,mood\na,b\n", columns={"text": "text", "mood": "mood", "label": "mood"})


@pytest.mark.parametrize(
    ("text", "says"),
    [
        ("sentence,label\na,b\n", "no column 'text'.*--text-column"),
        ("text,label\n", "no rows"),
        ("text,label\n,a\n,b\n", "no rows with text"),
        ("text,label\ngood, really,yes\n", "line 2.* more cells"),
        ("title\ntext,label\na,b\ngood,\n", "line 4 has no label"),
        ('text,label\na,b\n"open,yes\nc,d\n', "line 3.*quotes"),
    ],
)
def test_a_broken_file_is_explained(read, text, says):
    with pytest.raises(InputError, match=says):
        read(text)


def test_the_manuals_recipe_makes_readable_files(tmp_path):
    manual = (Path(__file__).parent.parent / "docs" / "real-models.md").read_text(encoding="utf-8")
    for part, label in ("train", 0), ("test", 1):
        (tmp_path / f"{part}.jsonl").write_text(json.dumps({"text": "so , so", "label": label}))
    (tmp_path / "TREC_10.label").write_text("HUM:ind Who sowed these , then ?\n")
    (recipe,) = re.findall(r"```py\n(.*?)```", manual, re.S)
    subprocess.run([sys.executable, "-c", recipe], cwd=tmp_path, check=True)
    made = {path.stem: read_rows(path)[0] for path in tmp_path.glob("*.csv")}
    assert {name: (row.texts["text"], row.label) for name, row in made.items()} == {
        "sst2-train": ("so , so", "Negative"),
        "sst2-test": ("so , so", "Positive"),
        "trec-test": ("Who sowed these , then ?", "Person"),
    }


def test_limits(read, monkeypatch):
    with pytest.raises(InputError, match="more than 500"):
        class_words([Row({}, str(number)) for number in range(501)], {})
    monkeypatch.setattr(data, "MAX_FILE_BYTES", 10)
    with pytest.raises(InputError, match="MB"):
        read(CLEAN)


def test_a_class_has_its_commonest_spelling_or_the_words_given():
    rows = [Row({}, label) for label in ("good.", "Good", "Good", "0", "0.0")]
    assert class_words(rows, {"0": ["bad", "awful"]}) == {"0": ["bad", "awful"], "good": ["Good"]}
    with pytest.raises(InputError, match="second class"):
        class_words(rows[:3], {})
    with pytest.raises(InputError, match="twice"):
        class_words(rows, {"0": ["Good"]})


def test_text_stays_text_in_a_template():
    template = Template(r'{"q": "{text}"}\nA: {label}.')
    prompt = template.prompt([(r"{label}\n", "{text}")], "{}")
    assert prompt == '{"q": "{label}\\n"}\nA: {text}.\n\n{"q": "{}"}\nA:'


@pytest.mark.parametrize("pattern", ["{text}", "{label}", "{label} {text}", "{a} {label} {label}"])
def test_a_template_ends_in_its_one_label(pattern):
    with pytest.raises(InputError, match="then one"):
        Template(pattern)


def test_labels_get_their_ending_only_if_one_begins_another():
    template = Template(r"{text} is {label}!\n---")
    assert template.labels(["up", "setup"]) == [" up", " setup"]
    assert template.labels(["up", "down", "up high"]) == [" up!\n", " down!\n", " up high!\n"]
