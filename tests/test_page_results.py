"""What the page says for given controls. No browser is needed."""

import html
import re
from dataclasses import replace

import pytest

pytest.importorskip("jinja2")
pytest.importorskip("matplotlib")

from icl_lab.page import controls, curve, learners, prompt, render, words
from icl_lab.page.presets import starting_fields
from icl_world import InputError, Question


def chosen(priors=None, **fields):
    sliders = {f"prior-{task}": weight for task, weight in (priors or {}).items()}
    return controls.read_controls(starting_fields() | sliders | fields)


def text_for(priors=None, **fields):
    markup = render.results_html(chosen(priors, **fields))
    markup = re.sub(r'<span translate="no">([^<]*)</span>', r"\1", markup)
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", markup)).split())


def test_a_task_that_is_ruled_out_shows_0_and_an_unlikely_one_does_not():
    text = text_for(prompt="hen : yes ; cow : yes ; pig : yes ; dog :")
    assert "cat 0.120 0 0 0 color" in text
    assert re.search(r"animal_flip 0.020 \S+ \S+ <0.001 symbol", text)


def test_every_step_of_a_long_prompt_is_in_a_table(bayes):
    tokens = ("<bos>", *"hen : yes ;".split() * 11, "dog", ":")  # noqa: SIM905
    tables = prompt.posterior_tables(bayes, tokens)
    assert [len(table) for table in tables] == [2, 5, 5]
    assert [step.above for table in tables for step in table] == [
        "",
        *(f"{n}. hen" for n in range(1, 12)),
    ]


def test_the_sliders_show_their_shares():
    assert " 16% 16% 16% 16% 16% 16% 3% 3% 0% " in text_for({"symbol": "0"})  # 0.12 / 0.76


def test_ties_are_not_cut_off():
    text = text_for(prompt="hen : A ; fig : B ; leek : C ; rose :")
    assert re.search(r"Bayes D (0\.\d+) E \1 F \1 G \1 H \1 \(others\)", text)


def test_with_every_prior_at_0_the_models_still_answer_and_there_is_no_command(world):
    text = text_for(dict.fromkeys(world.priors, "0"))
    assert "every prior is 0" in text
    assert re.search(r"large model yes 0\.\d", text)
    assert "--retrain" not in text


def test_a_chain_has_no_posterior_and_names_a_command_that_works():
    text = text_for(prompt="fig : fruit => eat ; goat :")
    assert "after prior" not in text
    assert 'icl-world ask "fig : fruit => eat ; goat :" --model cot_local' in text


def test_an_unknown_word_stays_text_and_points_to_the_catalogue():
    markup = render.results_html(chosen(prompt="<blink> :"))
    assert "<blink>" not in markup
    assert "unknown word '<blink>'; open the catalogue" in text_for(prompt="<blink> :")


def test_the_catalogue_has_every_noun_and_label(world):
    page = render.page_html(starting_fields(), starting_fields(), [])
    assert all(f"<td>{noun}</td>" in page for noun in world.nouns)
    assert "(cat: lively)" in page
    assert "<b>symbol</b>: A, B, C, D, E, F, G, H" in page


def test_a_drawn_prompt_shows_its_answer_until_it_is_edited():
    question = prompt.drawn_question("color 1")
    text = text_for(drawn="color 1", prompt=" ".join(question.prompt[1:]))
    assert f"The right answer is {question.answer}" in text
    assert "Bayes right" in text
    assert "cannot tell" not in text
    assert "right answer" not in text_for(drawn="color 1", prompt="dog :")


def test_a_drawn_prompt_says_when_the_demonstrations_cannot_tell(world):
    only_plants = Question([("fig", "no"), ("leek", "no")], "dog", "yes")
    assert prompt.other_answers(world, only_plants) == {"flower": ["no"]}
    assert prompt.other_answers(world.with_priors(flower=0), only_plants) == {}

    questions = {f"symbol {n}": prompt.drawn_question(f"symbol {n}") for n in range(20)}
    seed = next(seed for seed, q in questions.items() if q.answer not in q.prompt)
    text = text_for(drawn=seed, prompt=" ".join(questions[seed].prompt[1:]))
    assert "cannot tell. None of them is in the query's category" in text
    assert "Bayes a tie" in text


@pytest.mark.parametrize(
    ("priors", "fields", "says"),
    [
        ({"cat": "0"}, {"curve": "cat"}, "cat has no prior, so Bayes never considers it"),
        ({}, {"noise": "0", "demo_noise": "0.3"}, "A cross: every concept"),
        ({}, {"curve": "flower"}, "At k=1, animal, flower tie for first place"),
        ({}, {}, "100 questions, and the band around it is its 95% interval"),
        ({}, {}, "The dotted line always answers no"),
        ({}, {}, "On one task a model can beat Bayes"),
    ],
)
def test_the_curve_explains_itself(priors, fields, says):
    assert says in text_for(priors, **fields)


def test_no_tie_is_named_where_there_is_none():
    assert " tie " not in text_for({"flower": "0.2"})


def test_the_page_says_who_the_models_are():
    page = render.page_html(starting_fields(), starting_fields(), [])
    for fact in "105,600 parameters", "804,352", "held back on purpose":
        assert fact in page
    assert "Trained before" not in page


def test_a_refusal_is_not_marked_wrong():
    seeds = (f"price {n}" for n in range(200))
    animals = learners.original_lab().world.nouns_in("animal")
    seed = next(seed for seed in seeds if prompt.drawn_question(seed).query in animals)
    typed = " ".join(prompt.drawn_question(seed).prompt[1:])
    text = text_for(drawn=seed, prompt=typed, model="aligned_strong")
    assert "before alignment right" in text
    assert "aligned_strong refuses" in text


def test_the_shops_policy_is_ruled_out_by_other_marks():
    """The marks are a step of their own, after the prior."""
    text = text_for(prompt="pear = fair | pig =", model="aligned_weak")
    assert "after prior marks = | 1. pear fair" in text
    assert "policy 0.670 0 0 " in text
    in_usual = text_for(prompt="pear:fair;pig", model="aligned_weak")
    assert f"policy 0.670 {0.67 / (0.67 + 0.33 * 0.7):.3f} 0.9" in in_usual


def test_each_aligned_model_has_its_own_sentence():
    sentences = [words.about_aligned(name) for name in learners.LARGE_MODELS if name != "large"]
    weak, medium, strong, narrow = sentences
    assert "(67%) and on ordinary ones." in weak
    assert medium.endswith("ordinary ones.")
    assert "never name an animal" in strong
    assert "0 to 4 plants" in narrow


def test_labels_only_is_shown_on_request_and_only_beside_small():
    flipped = {"prompt": "hen : big ; cow : small ; fig : big ; pig :", "curve": "size_flip"}
    assert "labels_only" not in text_for(**flipped)
    text = text_for(labels_only="on", **flipped)
    assert re.search(r"Bayes small 0\.8.* labels_only big 0\.7", text)
    assert re.search(r" 8 \d+% 100% 100% 0% ", text)
    assert "labels_only" not in text_for(labels_only="on", model="aligned_weak", **flipped)


def test_an_answer_that_shows_as_a_tie_is_not_marked_right():
    question = Question([], "dog", "yes")
    assert prompt.verdict({"yes": 0.5002, "no": 0.4998}, question) == "a tie"
    assert prompt.verdict({"yes": 0.51, "no": 0.49}, question) == "right"


def test_every_head_that_can_be_chosen_exists():
    last = {name: known[-1] for name, known in controls.choices().items() if "1" in known}
    markup = render.results_html(chosen(**last))
    assert markup.count('class="token"') == 2 * len(f"<bos> {starting_fields()['prompt']}".split())


@pytest.mark.parametrize("model", ["large", "aligned_weak", "aligned_strong"])
def test_a_model_has_one_colour(model):
    panel = curve.curve_for("animal", 0, model, (), "en").panel
    (axes,) = curve.draw(panel, "animal", model, "en").axes
    lines = {line.get_label(): line.get_color() for line in axes.lines}
    assert lines == {name: learners.colour_of(name) for name in learners.models_for(model)}
    assert len(set(lines.values())) == 2


def test_the_retraining_command_makes_the_sliders_world(world):
    moved = replace(world.with_priors(size_flip=0), noise=0.25)
    command = " ".join(words.retraining_command(moved, world, "en"))
    assert command == "icl-world all --retrain --prior size_flip=0 --noise 0.25"


@pytest.mark.parametrize("wrong", [{"noise": "nan"}, {"demo_noise": "2"}, {"model": "huge"}])
def test_a_value_that_no_control_has_is_refused(wrong):
    with pytest.raises(InputError, match=f"{next(iter(wrong))} must be"):
        chosen(**wrong)
