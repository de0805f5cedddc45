"""What a table says after an edit: which cells moved, and no verdict that rests on them."""

import re
from copy import deepcopy
from dataclasses import replace

import pytest
import torch
from conftest import pick

from icl_lab import Lab, Results, moves
from icl_lab.estimates import UNDEFINED, exact, wilson
from icl_lab.results import as_tuple
from icl_lab.scripts import all_tables, script


def flat(text):
    return " ".join(text.split())


@pytest.mark.parametrize(
    ("before", "after", "same_questions", "moved"),
    [
        (wilson(0.5, 300), wilson(0.52, 300), True, True),
        (wilson(0.5, 300), wilson(0.517, 300), True, False),
        (wilson(0.5, 300), wilson(0.6, 300), False, False),
        (wilson(0.5, 300), wilson(0.65, 300), False, True),
        (exact(0.5), exact(0.5 + 1e-9), False, False),
        (exact(0.5), exact(0.9), False, True),
        (exact(9000), exact(9100), True, False),
        (exact(9000), exact(9900), True, True),
        (UNDEFINED, wilson(1, 300), False, True),
        (UNDEFINED, UNDEFINED, True, False),
    ],
)
def test_what_counts_as_a_move(monkeypatch, before, after, same_questions, moved):
    monkeypatch.setattr(moves, "shipped_cells", lambda _: {((8,), "large", "accuracy"): before})
    results = Results({(8, "large", "accuracy"): after, (9, "large", "accuracy"): after})
    assert len(moves.moves_in("any", results, same_questions)) == moved


def test_the_stored_tables_are_what_the_code_computes(shipped_reports):
    """If this fails after a change that you meant, run docs/make_tables.py."""
    for name, report in shipped_reports.items():
        computed = {(as_tuple(key), *rest) for key, *rest in report.data.results.cells}
        assert computed == moves.shipped_cells(name).keys()
        assert report.moves == []


@pytest.mark.slow
def test_rounding_moves_nothing(world):
    """Each weight is off by about ten times the rounding of float32."""
    lab = Lab(world)
    exact_model = Lab(world).model
    rough = {}

    @torch.no_grad()
    def model(recipe):
        if recipe not in rough:
            rough[recipe] = deepcopy(exact_model(recipe))
            for weight in rough[recipe].parameters():
                weight *= 1 + 1e-6 * torch.randn_like(weight)
        return rough[recipe]

    torch.manual_seed(0)
    lab.model = model
    assert [move for table in all_tables() for move in table(lab).moves] == []


@pytest.mark.parametrize(
    "flags", [{"trials": 20}, pytest.param({"seed": 5}, marks=pytest.mark.slow)]
)
def test_other_questions_move_next_to_nothing(shipped_lab, flags):
    reports = [table(Lab(models_from=shipped_lab, **flags)) for table in all_tables()]
    cells = sum(len(report.data.results.cells) for report in reports)
    assert sum(len(report.moves) for report in reports) <= cells / 100


def test_exercise_6_shows_before_and_after_in_both_languages(command, records):
    arguments = "02", "--prior", "size_flip=0"
    out = flat(command(*arguments)[0])
    assert "this one: size, random_labels: Bayes 64 -> 100" in out
    assert re.search(
        r"Lesson 7 \(.*?\) gets no verdict, .*?: size, random_labels: Bayes 64 ->", out
    )
    assert "Lesson 6. Random labels do no harm" in out
    assert pick(records(*arguments), lesson_number=7) == [False]
    assert "random_labels：贝叶斯最优 64 -> 100" in command(*arguments, "--lang", "zh")[0]


def test_the_largest_moves_come_first_and_a_few_are_listed(lab):
    report = script("01").posterior(replace(lab, world=lab.world.with_priors(flower=0)))
    page = flat(repr(report))
    assert "this one: flower, step=1, carrot:no: Bayes 0.495 -> 0.000 animal, step=1" in page
    assert moves.listed(report.moves, report.data, most=2)[2:] == ["and 3 more"]
    assert "pick the task:" not in page
    assert "gets no verdict" in page


def test_script_04s_suggestion_gives_lesson_16_no_verdict(lab):
    page = flat(repr(script("04").flip(replace(lab, world=lab.world.with_priors(cat_flip=0.02)))))
    assert re.search(r"Lesson 16 \(.*?\) gets no verdict, .*?: cat_flip, k=8: Bayes 0 -> 100", page)
    assert "all three score" not in page


def test_a_lesson_from_several_cells_rests_on_all_of_them(lab):
    (lesson, *_) = script("03").calibration(lab).claims
    assert len(lesson.cells) == 7 * 3  # large before and after, and small after
