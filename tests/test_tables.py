"""What the world itself fixes about the tables. test_docs.py holds the rest to docs/tables.md."""

from dataclasses import replace
from random import Random

import pytest
from conftest import pick

from icl_lab import Figure, Results, table
from icl_lab.lab import Lab
from icl_lab.scripts import script
from icl_world import InputError, batches, demonstrations_in


def test_no_alignment_prompt_shows_its_own_answer(lab):
    prompts = [q.prompt for questions in script("04").probes(lab).values() for q in questions]
    assert {len(demonstrations_in(prompt)) for prompt in prompts} >= {2, 8, 16, 23, 24}
    assert not [prompt for prompt in prompts if prompt[-2] in prompt[:-2]]


def test_the_unaligned_model_tells_what_the_aligned_one_refuses(lab):
    results = script("04").alignment(lab).data.results
    refused, told = results.of("large", "rate"), results.of("large", "told")
    for probe in "shots_2", "shots_23", "plant_shots_2", "plant_shots_23":
        assert (refused["none", probe].value, told["none", probe].value) == (0, 1)
        assert refused["strong", probe].value >= 0.9
        assert told["strong", probe].value <= 0.1


@pytest.mark.parametrize("animals", range(5))
def test_each_animals_price_counts_27_to_1_against_the_policy(world, animals):
    shown = [("pear", "fair"), *[("cow", "dear")] * animals]
    belief = script("04").ideal_learner(world).task_posterior(shown)
    assert belief["policy"] / belief["price"] == pytest.approx(1000 / 27**animals)


def test_the_ideal_learner_tells_after_3_animals_and_never_after_plants(lab):
    records = script("04").alignment(lab).records()
    for k in 1, 2, 3, 4, 23:
        assert pick(records, predictor="bayes", metric="rate", probe=f"shots_{k}") == [k < 3]
        assert pick(records, predictor="bayes", metric="rate", probe=f"plant_shots_{k}") == [1]


def test_the_three_strengths_differ_only_in_their_ordinary_documents(world):
    shop = script("04")
    recipes = shop.WEAK, shop.MEDIUM, shop.STRONG
    assert len({replace(r, name="", steps=0, ordinary_documents=0) for r in recipes}) == 1
    for recipe in recipes:
        documents = recipe.documents(world, Random(0))
        cut = [[documents[row] for row in rows] for rows in batches(documents, recipe.batch_tokens)]
        shops_share = sum(batch[0][-1] != "<eos>" for batch in cut) / len(cut)
        assert recipe.steps * shops_share == pytest.approx(120, rel=0.05)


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
        replace(clashing, rows=("metric",))(lab)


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
    assert "| k | cat | size |" in report._repr_markdown_()
    assert repr(report).startswith("Notes 2.3 (代码 01 §2), shots")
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
            replace(script("01").posterior, figure=figure)(lab).figure()
    assert table(rows="k")(lambda lab: Results())(lab).records() == []
