import pytest

pytest.importorskip("charset_normalizer")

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
CHINESE = "text,label\n这部电影非常好看，我很喜欢,正面\n"
CHINESE += "服务态度太差了，再也不来,负面\n价格便宜，质量也不错,正面\n"


@pytest.fixture
def read(tmp_path):
    def run(text, encoding="utf-8", **columns):
        (tmp_path / "rows.csv").write_bytes(text.encode(encoding))
        return [(row.text, row.label) for row in read_rows(tmp_path / "rows.csv", **columns)]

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


def test_gbk(read):
    assert read(CHINESE, "gbk") == read(CHINESE)


def test_in_a_plain_tsv_a_quote_is_text(read):
    rows = [('"Wow', "1"), ('he said"', "0"), ('"Jaws" bites', "1")]
    for some in rows, rows[:2]:
        text = "id\tsentence\tclass\n" + "".join(f"7\t{text}\t{label}\n" for text, label in some)
        assert read(text, text_column="Sentence", label_column="class") == some


@pytest.mark.parametrize(
    ("text", "says"),
    [
        ("sentence,label\na,b\n", "no column 'text'.*--text-column"),
        ("text,label\n", "no rows"),
        ("text,label\ngood, really,yes\n", "line 2 has more cells"),
        ("title\ntext,label\na,b\ngood,\n", "line 4 has no label"),
        ('text,label\na,b\n"open,yes\nc,d\n', "line 3.*quotes"),
    ],
)
def test_a_broken_file_is_explained(read, text, says):
    with pytest.raises(InputError, match=says):
        read(text)


def test_limits(read, monkeypatch):
    with pytest.raises(InputError, match="more than 500"):
        class_words([Row("a", str(number)) for number in range(501)], {})
    monkeypatch.setattr(data, "MAX_FILE_BYTES", 10)
    with pytest.raises(InputError, match="MB"):
        read(CLEAN)


def test_a_class_has_its_commonest_spelling_or_the_words_given():
    rows = [Row("a", label) for label in ("good.", "Good", "Good", "0", "0.0")]
    assert class_words(rows, {"0": ["bad", "awful"]}) == {"0": ["bad", "awful"], "good": ["Good"]}
    with pytest.raises(InputError, match="second class"):
        class_words(rows[:3], {})
    with pytest.raises(InputError, match="twice"):
        class_words(rows, {"0": ["Good"]})


def test_text_stays_text_in_a_template():
    template = Template(r"{Q}: {text}\nA: {label}.")
    assert (
        template.prompt([(r"{label}\n", "{text}")], "{}")
        == "{Q}: {label}\\n\nA: {text}.\n\n{Q}: {}\nA:"
    )
    assert template.space == " "
    with pytest.raises(InputError, match="needs one"):
        Template("{text}")
