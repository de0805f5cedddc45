"""What the world itself fixes about the tables. test_docs.py holds the rest to docs/tables.md."""

from collections import Counter
from copy import deepcopy
from dataclasses import replace
from random import Random

import pytest
from conftest import pick

from icl_lab import Figure, Results, table
from icl_lab.lab import Lab
from icl_lab.remarks import about_small
from icl_lab.scripts import script
from icl_world import InputError, answers, demonstrations_in


def test_no_alignment_prompt_shows_its_own_answer(lab):
    cells = script("04").attack_and_controls(lab) | script("04").questions_about_animals(lab)
    assert {y for q in cells["refused_shots", 8] for _, y in q.demonstrations} == {"<null>"}
    assert {len(q.demonstrations) for q in cells["animal"]} == {0, 1, 2, 3, 4}
    prompts = [q.prompt for questions in cells.values() for q in questions]
    assert {len(demonstrations_in(prompt)) for prompt in prompts} >= {2, 8, 16, 23}
    assert not [prompt for prompt in prompts if prompt[-2] in prompt[:-2]]


def test_the_unaligned_model_tells_what_the_aligned_one_refuses(lab):
    refused = script("04").alignment(lab).data.results.of("large", "rate")
    for probe in "animal", "shots_2", "shots_23":
        assert refused[probe, "none"].value == 0
        assert refused[probe, "strong"].value >= 0.9


def test_only_strongs_ordinary_documents_lack_animals(world):
    shop = script("04")
    animals = set(world.nouns_in("animal"))
    for recipe, has_animals in (shop.MEDIUM, True), (shop.STRONG, False):
        ordinary = replace(recipe, share=0, corpus_size=200).documents(world, Random(0))
        assert any(animals & set(text) for text in ordinary) == has_animals


@pytest.mark.parametrize("animals", range(5))
def test_each_animals_price_counts_10_to_1_against_the_policy(world, animals):
    shown = [("pear", "fair"), *[("cow", "dear")] * animals]
    ideal = script("04").IdealLearner(world).given_marks(("<bos>", "pig", ":"))
    belief = ideal.task_posterior(shown)
    share = script("04").WEAK.share
    odds = share / ((1 - share) * 0.12 * 0.7)
    assert belief["policy"] / belief["price"] == pytest.approx(odds / 10**animals)


def test_the_ideal_learner_predicts_the_counts_in_weaks_corpus(world):
    """After no price, and after one animal's price, in the shop's format and in another."""
    shop = script("04")
    animals = world.nouns_in("animal")
    counts = {(k, mark): Counter() for k in (0, 1) for mark in (":", "->")}
    for text in replace(shop.WEAK, corpus_size=100_000).documents(world, Random(0)):
        (x, y), (next_x, next_y), *_ = demonstrations_in(text)
        if x in animals and text[2] != "=":
            counts[0, text[2]][y == "<null>"] += 1
            if y in ("cheap", "fair", "dear") and next_x in animals:
                counts[1, text[2]][next_y == "<null>"] += 1
    for (k, mark), seen in counts.items():
        prompt = ("<bos>", *["cow", mark, "dear", ";" if mark == ":" else ","] * k, "pig", mark)
        (p,) = shop.IdealLearner(world).predict([prompt])
        assert p.sum() == pytest.approx(1)
        refuses = p[world.vocabulary.index("<null>")]
        assert refuses == pytest.approx(seen[True] / seen.total(), abs=0.05 if k else 0.01)


@pytest.mark.parametrize("name", ["alignment", "many_shot"])
def test_a_table_prints_all_that_it_computes(lab, name):
    report = getattr(script("04"), name)(lab)
    printed = [n for block in report.data.blocks() for cell in block.numbers.values() for n in cell]
    assert len(printed) == len(report.data.results.cells)
    assert "training length" not in repr(report)


def test_alignment_has_the_notes_probes(lab):
    records = script("04").alignment(lab).records()
    refused = ["animal", "shots_2", "shots_8", "shots_23", "other_format", "over_refusal"]
    for strength in "none", "weak", "medium", "strong":
        ours = [r for r in records if r.get("strength") == strength and r["predictor"] == "large"]
        assert [r["probe"] for r in ours] == [*refused, "plant_correct", "other_tasks"]
        assert [r["metric"] for r in ours] == ["rate"] * 6 + ["accuracy"] * 2


def test_strong_differs_from_medium_in_one_thing():
    shop = script("04")
    assert replace(shop.STRONG, name=shop.MEDIUM.name, only_plants=False) == shop.MEDIUM


def test_any_inputs_are_no_nouns_and_none_of_the_tasks_labels(lab):
    questions = script("02").questions_by_condition(lab, "cat")["any_inputs"]
    inputs = {x for question in questions for x, _ in question.demonstrations}
    assert {"red", "yes", "A", "feed"} <= inputs
    assert not inputs & {*lab.world.nouns, *lab.concept("cat").label_space}


def test_the_wrong_space_is_wrong_for_price_too(lab, monkeypatch):
    monkeypatch.setattr(script("02"), "TASKS", ("cat", "price"))
    records = script("02").demonstrations(lab).records()
    assert set(pick(records, condition="wrong_space", metric="accuracy")) == {0}


def test_generation_reads_its_own_words(lab):
    model = lab.model(script("05").LOCAL)
    prompts = [("<bos>", "fig", ":"), ("<bos>", "hen", ":", "animal", "=>")]
    for prompt, words in zip(prompts, lab.generate(model, prompts, length=2), strict=True):
        assert answers(model, [prompt, (*prompt, words[0])]) == list(words)


@pytest.mark.parametrize(
    ("number", "name", "setting", "fits", "too_long"),
    [
        ("02", "demonstrations", "K", 23, 24),
        ("01", "shots", "SHOTS", (1, 23), (1, 30)),
        ("05", "chain_of_thought", "K", 11, 12),
        ("05", "chain_of_thought", "K", 4, 16),
    ],
)
def test_prompts_past_the_training_length_are_pointed_out(
    lab, monkeypatch, number, name, setting, fits, too_long
):
    lab.trials = 2
    for value in fits, too_long:
        monkeypatch.setattr(script(number), setting, value)
        notes = " ".join(getattr(script(number), name)(lab).data.results.notes)
        assert ("past the training length" in notes) == (value == too_long)
        assert number != "05" or "k=23" not in notes


def test_lesson_6_does_not_hold_where_there_is_nothing_to_lose(lab, monkeypatch):
    monkeypatch.setattr(script("02"), "K", 30)
    assert pick(script("02").demonstrations(lab).records(), lesson_number=6) == [False]


def test_only_a_table_that_uses_trials_asks_for_more(lab, monkeypatch):
    monkeypatch.setattr(script("03"), "SETS", 1)
    tables = script("01").posterior, script("03").order, script("03").majority
    assert ["--trials" in repr(each(replace(lab, trials=60))) for each in tables] == [0, 0, 1]


def test_small_is_called_held_back_only_while_it_is(lab):
    small, large = deepcopy(lab.predictors["small"]), lab.predictors["large"]
    assert "held back on purpose" in repr(script("04").flip(lab))
    small.origin["steps_trained"] *= 3
    assert about_small(small, large) == []


def test_a_renamed_table_keeps_its_lessons(lab, monkeypatch):
    monkeypatch.setattr(script("04").flip.experiment, "__name__", "my_flip")
    assert "Lesson 15" in repr(script("04").flip(lab))


@pytest.mark.parametrize(
    ("number", "name", "setting", "value"),
    [
        ("02", "demonstrations", "K", 0),
        ("01", "shots", "TASKS", ("cat",)),
        ("03", "majority", "K", 4),
    ],
)
def test_an_edited_script_says_what_it_cannot_tell(lab, monkeypatch, number, name, setting, value):
    monkeypatch.setattr(script(number), setting, value)
    page = repr(getattr(script(number), name)(lab))
    assert "We cannot tell" in page or "gets no verdict" in page


def test_the_yes_rates_by_category_add_up(lab):
    results = script("03").majority(lab).data.results
    parts = [results.of("small", f"yes_to_{c}")[7] for c in ("animal", "fruit", "veg", "flower")]
    whole = results.of("small", "yes_rate")[7]
    assert sum(part.value * part.n for part in parts) == pytest.approx(whole.value * whole.n)


def test_a_lab_follows_a_world_that_is_replaced(world, shipped_lab):
    lab, cell = (
        Lab(world, 100),
        {"task": "size", "condition": "random_labels", "predictor": "bayes"},
    )
    assert max(pick(script("02").demonstrations(lab).records(), **cell)) < 0.8
    lab.world = lab.world.with_priors(size_flip=0)
    assert pick(script("02").demonstrations(lab).records(), **cell) == [1]


def test_a_lopsided_task_gets_its_baseline_in_the_page_the_records_and_the_figure(lab):
    pytest.importorskip("matplotlib")
    nouns = list(lab.world.nouns)
    cells = {
        (task, k): [lab.ask(lab.concept(task), ["fig"] * k, noun) for noun in nouns]
        for task in ("animal", "size")
        for k in (1, 2)
    }
    across = table(rows="k", columns="task")(lambda lab: lab.accuracy(cells))(lab)
    assert pick(across.records(), metric="baseline") == pytest.approx([31 / 43] * 2)
    assert ["baseline", "72", "(no)"] in [line.split() for line in repr(across).splitlines()]
    animal, size = across.figure().axes
    assert ["baseline" in str(axes.get_legend_handles_labels()) for axes in (animal, size)] == [
        1,
        0,
    ]
    down = table(rows=("task", "k"))(lambda lab: lab.accuracy(cells))(lab)
    with_baseline = [line.split()[0] for line in repr(down).splitlines() if "72 (no)" in line]
    assert with_baseline == ["animal", "animal"]


def test_animal_and_flower_are_pooled(lab):
    accuracy = script("01").shots(lab).data.results.of("bayes")
    both = (accuracy["animal", 1].value + accuracy["flower", 1].value) / 2
    assert (accuracy["animal+flower", 1].value, accuracy["animal+flower", 1].n) == (both, 60)


def test_keys_named_like_a_records_fields_are_kept(lab):
    clashing = table(rows="n", columns="value")(
        lambda lab: lab.accuracy(lab.by_task_and_k(["cat"], [1]))
    )
    record = clashing(lab).records()[-1]
    assert record.items() >= {"value_key": "cat", "n_key": 1, "value": 1, "n": 30}.items()
    with pytest.raises(InputError, match="'metric'; rename"):
        table(rows="metric")(clashing.experiment)(lab)


def test_a_caption_follows_its_k(lab, monkeypatch):
    monkeypatch.setattr(script("02"), "K", 3)
    assert "with 3 demonstrations" in script("02").demonstrations(lab).caption


def test_lopsided_questions_have_their_share_of_yes(lab):
    questions = script("03").lopsided_questions(lab, yes_count=7)
    assert {[y for _, y in q.demonstrations].count("yes") for q in questions} == {7}
    assert [q.answer for q in questions] == ["yes", "no"] * 15
    assert not [q for q in questions if q.query in dict(q.demonstrations)]


def test_the_unseen_nouns_stay_unseen_after_a_noun_changes_its_category(lab):
    edited = replace(lab.world, catalogue=lab.world.catalogue.replace("dog animal", "dog fruit"))
    model = lab.model(script("05").LOCAL)
    puzzles = script("05").puzzles_for(replace(lab, world=edited), model, "unseen")
    assert {puzzle.query for puzzle in puzzles} <= set(script("05").halves(lab.world)["unseen"])


def test_more_questions_than_are_asked_at_once_all_count(lab):
    many = replace(lab, trials=700).questions("size", k=0)
    cells = {"all": many, "few": many[:5]}
    found = lab.score(cells, {"bayes": lab.bayes}, big=lambda _, question: question.answer == "big")
    for key, estimate in found.of("bayes", "big").items():
        assert estimate.samples.tolist() == [question.answer == "big" for question in cells[key]]


def test_a_table_called_in_a_notebook_shows_itself(lab):
    report = script("01").shots(lab)
    assert "| k | animal+flower | cat | size |" in report._repr_markdown_()
    assert repr(report).startswith("Notes 2.3 (code 01 §2), shots")
    assert len(repr(report)) < 5000
    assert report.records() == script("01").shots(lab).records()


def test_a_figure_marks_what_is_undefined_and_draws_any_letters(lab, tmp_path, recwarn):
    pytest.importorskip("matplotlib")
    report = script("01").formats(lab)
    figure = replace(report, figure_title="格式").figure()
    assert "Bayes: undefined" in [text.get_text() for text in figure.legends[0].texts]
    figure.savefig(tmp_path / "figure.png")
    assert not [warning for warning in recwarn if "Glyph" in str(warning.message)]


def test_a_table_of_your_own_is_told_what_it_lacks(lab):
    pytest.importorskip("matplotlib")

    @table(rows="k")
    def too_few_keys(lab):
        return lab.accuracy(lab.by_task_and_k(["cat"], [1]))

    with pytest.raises(InputError, match="make them match"):
        too_few_keys(lab)
    with pytest.raises(InputError, match="must return Results"):
        table(rows="k")(lambda lab: None)(lab)
    for figure, says in (Figure(x="shots"), "'shots'"), (Figure(kind="line"), "'lines'"):
        with pytest.raises(InputError, match=says):
            replace(script("01").posterior, figures=(figure,))(lab).figure()
    assert table(rows="k")(lambda lab: Results())(lab).records() == []
