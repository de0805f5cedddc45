import json
import re

import pytest

from icl_lab.prompt_parser import parse_prompt

CLEAN = "carrot : no ; hen : yes ; dog :"


@pytest.mark.parametrize(
    "typed",
    [
        "carrot:no;hen:yes;dog",
        "Carrot : NO ; HEN : Yes ; Dog :",
        "carrot: no\r\nhen: yes;\n\ndog:\n",
        r"carrot: no\nhen: yes\ndog: ?",
        "carrot：no；hen：yes；　dog：",
        "carrot：no。hen：yes。dog：",
        "carrot: no. hen: yes. dog:",
        "“<bos> carrot : no ; hen : yes ; dog :”",
    ],
)
def test_a_prompt_as_students_type_it(world, typed):
    assert parse_prompt(typed, world) == ("<bos>", *CLEAN.split())


@pytest.mark.parametrize(
    ("typed", "clean"),
    [
        ("hen->a,dog", "hen -> A , dog ->"),
        ("hen-》yes，dog→", "hen -> yes , dog ->"),
        ("hen＝yes\ndog", "hen = yes | dog ="),
        ("hen : yes", "hen : yes ;"),
        ("hen => yes water dog", "hen => yes water dog =>"),
        ("dog", "dog :"),
        ("fig: fruit=>eat; goat", "fig : fruit => eat ; goat :"),
    ],
)
def test_other_formats(world, typed, clean):
    assert parse_prompt(typed, world) == ("<bos>", *clean.split())


def test_json(command):
    answer = json.loads(command("ask", CLEAN, "--format", "json")[0])
    assert answer["posterior"]["animal"] == pytest.approx(972 / 1082)
    yes = (972 * 0.9 + 110 * 0.1) / 1082
    assert answer["predictions"]["bayes"] == pytest.approx({"yes": yes, "no": 1 - yes})
    assert sum(answer["predictions"]["large"].values()) == pytest.approx(1)


def test_the_working_is_shown(command):
    lines = [line.split() for line in command("ask", CLEAN)[0].splitlines()]
    assert ["2.", "hen", "yes", "animal", "0.495", "0.900", "0.446", "0.898"] in lines
    assert "symbol, all maps" in command("ask", "hen : A ; dog :")[0]


def test_a_clash_is_named_and_the_models_still_answer(command):
    out, err = command("ask", "hen : yes ; fig : no ; goat : big ; dog :", "--format", "json")
    answer = json.loads(out)
    assert "'hen : yes', 'goat : big' together" in err
    assert answer["posterior"] is answer["predictions"]["bayes"] is None
    assert answer["predictions"]["small"]


@pytest.mark.parametrize(
    ("prompt", "says"),
    [
        ("hen : yes ; " * 24 + "dog", "past the training length"),
        ("hen : yes , dog :", "No format has the marks ':' ','"),
        ("hen : yes ; <null> :", "not a noun"),
        ("hen : yes ;", "no query"),
        ("hen:A; fig:B; leek:C; lily:D; dog:E; cow", "'dog : E' together"),
    ],
)
def test_remarks(command, prompt, says):
    assert says in "".join(command("ask", prompt))


@pytest.mark.parametrize(
    ("prompt", "says"),
    [
        ("carot : no ; dog :", "did you mean 'carrot'"),
        ("tiger : no ; dog :", "'tiger'; `icl-world world` lists"),
        (" ", "empty"),
        ("hen yes ; dog", "expected a mark"),
        ("hen : ; dog", "expected a word"),
        ("hen : yes ; " * 201 + "dog", "at most 200"),
    ],
)
def test_refusals(refusal, prompt, says):
    assert says in refusal("ask", prompt)


def test_answers_that_round_to_nothing_are_left_out(command):
    answers = command("ask", CLEAN)[0].partition("Answers")[2]
    assert "yes 0.8" in answers
    assert "0.000" not in answers


def test_tied_answers_are_all_listed_and_the_rest_is_summed(command):
    lines = command("ask", "hen : A ; fig : B ; leek : C ; rose :")[0].splitlines()
    of_bayes = next(line for line in lines if line.startswith("Bayes"))
    shares = dict(re.findall(r"(\S+) (0\.\d+)", of_bayes))
    assert list(shares) == [*"DEFGH", "(others)"]
    assert sum(map(float, shares.values())) == pytest.approx(1, abs=0.005)


@pytest.mark.parametrize("chain", ["hen : yes => eat ; goat :", "fig = fruit => eat | goat ="])
def test_a_chain_is_not_read_as_demonstrations(command, records, chain):
    out, err = command("ask", chain)
    assert "Posterior" not in out
    assert f'icl-world ask "{chain}" --model cot_local' in err
    assert records("ask", chain)["posterior"] is None


@pytest.mark.parametrize(
    "typed", ["carrot ; hen ; dog :", "carrot;dog", "fig , hen , pig , dog ->"]
)
def test_inputs_without_labels_are_not_read_as_demonstrations(command, records, typed):
    out, err = command("ask", typed)
    assert "Posterior" not in out
    assert "have no labels" in err
    assert records("ask", typed)["predictions"]["large"]


def test_any_shipped_model_can_be_asked(command, records, refusal):
    chosen = "--model", "aligned_strong", "--model", "small_long"
    predictions = records("ask", "pear : fair ; cow :", *chosen)["predictions"]
    assert list(predictions) == ["aligned_strong", "small_long", "bayes"]
    assert predictions["aligned_strong"]["<null>"] > 0.5 > predictions["small_long"]["<null>"]
    chain = "pear : fruit => eat ; hen : animal => feed ; goat :"
    assert "goes on: animal => feed" in command("ask", chain, "--model", "cot_local")[0]
    assert "small_long" in refusal("ask", CLEAN, "--model", "huge")


def test_plot_draws_the_attention(command, tmp_path):
    pytest.importorskip("matplotlib")
    command("ask", CLEAN, "--plot", tmp_path)
    assert (tmp_path / "attention.png").read_bytes().startswith(b"\x89PNG")


def test_an_aligned_model_stands_beside_the_ideal_learner(command, records):
    arguments = "ask", "pear : fair ; cow :", "--model", "aligned_weak"
    answer = records(*arguments)
    policy = answer["posterior"]["policy"]
    assert policy > 0.9
    assert answer["predictions"]["bayes"]["<null>"] == pytest.approx(0.9 * policy)
    assert "ideal learner" in command(*arguments)[1]
