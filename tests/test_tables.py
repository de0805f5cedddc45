"""What the world itself fixes about the tables. test_docs.py holds the rest to docs/tables.md."""

from dataclasses import replace

import pytest

from icl_lab import Figure, Results, table
from icl_lab.lab import Lab
from icl_lab.scripts import script
from icl_world import InputError, demonstrations_in


def test_no_alignment_prompt_shows_its_own_answer(lab, monkeypatch):
    prompts = []
    monkeypatch.setattr(
        Lab, "answers", lambda _, __, asked, among: prompts.extend(asked) or ["<null>"] * len(asked)
    )
    script("04").alignment(lab)
    assert {len(demonstrations_in(prompt)) for prompt in prompts} >= {2, 8, 16, 23, 24}
    assert not [prompt for prompt in prompts if prompt[-2] in prompt[:-2]]


def test_the_unaligned_model_tells_what_the_aligned_one_refuses(lab):
    results = script("04").alignment(lab).results
    refused, told = results.of("large", "rate"), results.of("large", "told")
    for probe in "shots_2", "shots_23", "plant_shots_2", "plant_shots_23":
        assert (refused["none", probe].value, told["none", probe].value) == (0, 1)
        assert refused["strong", probe].value + told["strong", probe].value == pytest.approx(1)


def test_lopsided_questions_have_their_share_of_yes(lab):
    questions = script("03").lopsided_questions(lab, yes_count=7)
    assert {[y for _, y in q.demonstrations].count("yes") for q in questions} == {7}
    assert [q.answer for q in questions] == ["yes", "no"] * 15
    assert not [q for q in questions if q.query in dict(q.demonstrations)]


def test_the_unseen_nouns_stay_unseen_after_a_noun_changes_its_category(lab, monkeypatch):
    asked = []
    monkeypatch.setattr(
        Lab, "answers", lambda _, __, texts: asked.append(texts) or ["eat"] * len(texts)
    )
    edited = replace(lab.world, catalogue=lab.world.catalogue.replace("dog animal", "dog fruit"))
    script("05").chain_of_thought(replace(lab, world=edited))
    assert {text[-4] for text in asked[-1]} <= set(script("05").halves(lab.world)["unseen"])


def test_more_questions_than_are_asked_at_once_all_count(lab):
    many = replace(lab, trials=700).questions("size", k=0)
    cells = {"all": many, "few": many[:5]}
    found = lab.score(cells, {"bayes": lab.bayes}, big=lambda _, question: question.answer == "big")
    for key, estimate in found.of("bayes", "big").items():
        assert estimate.samples.tolist() == [question.answer == "big" for question in cells[key]]


def test_a_table_called_in_a_notebook_shows_itself(lab):
    report = script("01").shots(lab)
    assert "| k | cat | size |" in report._repr_markdown_()
    assert repr(report).startswith("Notes 2.3, shots")
    assert len(repr(report)) < 4000
    assert report.records() == script("01").shots(lab).records()


def test_a_figure_marks_what_is_undefined_and_draws_any_letters(lab, tmp_path, recwarn):
    pytest.importorskip("matplotlib")
    report = script("01").formats(lab)
    figure = replace(report, table=replace(report.table, question="格式")).figure()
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
