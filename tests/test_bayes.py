from collections import Counter
from dataclasses import replace
from fractions import Fraction
from itertools import permutations, product
from math import exp, prod
from random import Random

import numpy as np
import pytest

import icl_world
from icl_lab.scripts import script
from icl_world import (
    Bayes,
    InputError,
    LabelsOnly,
    Question,
    Shape,
    Transformer,
    accuracy,
    answers,
    demonstrations_in,
)


def enumerated_concepts(world):
    """The world written out again, as (task, prior, label space, noun -> label)."""

    def labelled(column, labels):
        return {noun: labels(facts[column]) for noun, facts in world.nouns.items()}

    adjectives = {"animal": "lively", "fruit": "ripe", "veg": "fresh", "flower": "fragrant"}
    named = {
        "cat": (12, labelled("category", adjectives.get)),
        **{column: (12, labelled(column, str)) for column in ("color", "size", "price")},
        "animal": (12, labelled("category", lambda c: "yes" if c == "animal" else "no")),
        "flower": (12, labelled("category", lambda c: "yes" if c == "flower" else "no")),
        "size_flip": (2, labelled("size", {"small": "big", "big": "small"}.get)),
        "animal_flip": (2, labelled("category", lambda c: "no" if c == "animal" else "yes")),
    }
    for task, (percent, labels) in named.items():
        yield task, Fraction(percent, 100), set(labels.values()), labels
    for symbols in permutations("ABCDEFGH", 4):
        labels = labelled("category", dict(zip(adjectives, symbols, strict=True)).get)
        yield "symbol", Fraction(24, 100 * 1680), set(symbols), labels


def likelihood(noun, label, space, labels):
    if label not in space:
        return 0
    return Fraction(9, 10) if labels[noun] == label else Fraction(1, 10) / (len(space) - 1)


def test_posterior_and_prediction_equal_an_enumeration_in_fractions(world, bayes):
    rng, concepts = Random(0), list(enumerated_concepts(world))
    for _ in range(25):
        shown = demonstrations_in(world.sample_document(rng))[: rng.randrange(7)]
        query, tasks, predicted = rng.choice(list(world.nouns)), Counter(), Counter()
        for task, weight, space, labels in concepts:
            for noun, label in shown:
                weight = weight and weight * likelihood(noun, label, space, labels)
            if weight:
                tasks[task] += weight
                for label in space:
                    predicted[label] += weight * likelihood(query, label, space, labels)
        total = tasks.total()
        assert bayes.task_posterior(shown) == pytest.approx(
            {t: float(w / total) for t, w in tasks.items()}, rel=1e-10
        )
        got = bayes.predict([Question(tuple(shown), query, "").prompt])[0]
        assert got == pytest.approx(
            [float(predicted[w] / total) for w in world.vocabulary], rel=1e-10
        )


def test_labels_only_equals_a_sum_over_every_noun_that_the_labels_could_have_had(world):
    """A world of five nouns, which have every category and colour, keeps the sum small."""
    nouns = ["hen", "fig", "leek", "lily", "dog"]
    rows = [row for row in world.catalogue.splitlines() if row.split()[0] in nouns]
    tiny = replace(world, catalogue="\n".join(rows))
    learner = LabelsOnly(tiny)
    for said in ["no", "no", "yes"], ["big", "small"], ["A", "C", "A"], []:
        predicted = Counter()
        for _, prior, space, labels in enumerated_concepts(tiny):
            if not set(said) <= space:
                continue
            for hidden in product(nouns, repeat=len(said)):
                pairs = zip(hidden, said, strict=True)
                weight = prior * prod(likelihood(x, y, space, labels) for x, y in pairs)
                for label in space:
                    predicted[label] += weight * likelihood("hen", label, space, labels)
        expected = [float(predicted[word] / predicted.total()) for word in tiny.vocabulary]
        for shown in "fig", "lily":
            prompt = Question([(shown, y) for y in said], "hen", "").prompt
            assert learner.predict([prompt])[0] == pytest.approx(expected, rel=1e-10)


def test_exercise_1(bayes):
    first = {"animal": 108 / 218, "flower": 108 / 218, "animal_flip": 2 / 218}
    second = {"animal": 972 / 1082, "flower": 108 / 1082, "animal_flip": 2 / 1082}
    assert bayes.task_posterior([("carrot", "no")]) == pytest.approx(first)
    assert bayes.task_posterior([("carrot", "no"), ("hen", "yes")]) == pytest.approx(second)


def test_exercises_2_and_6(world, bayes):
    (size,) = world.concepts_of("size")
    *nouns, query = list(world.nouns)[:9]
    questions = [
        Question(tuple(zip(nouns, labels, strict=True)), query, size.label_of[query])
        for labels in product(["small", "big"], repeat=8)
    ]
    for question in questions[::17]:
        m = sum(size.label_of[noun] == label for noun, label in question.demonstrations)
        belief = bayes.task_posterior(question.demonstrations)
        assert belief["size"] / belief["size_flip"] == pytest.approx(6 * 9.0 ** (2 * m - 8))
    assert accuracy(bayes, questions) == 163 / 256
    assert accuracy(Bayes(world.with_priors(size_flip=0)), questions) == 1


def test_order_changes_nothing_not_even_a_tie(world, bayes):
    rng = Random(3)
    for _ in range(40):
        question = world.sample_question(rng.choice(["symbol", "animal"]), rng.randint(2, 6), rng)
        shown = question.demonstrations
        orders = [shown, shown[::-1], *(tuple(rng.sample(shown, len(shown))) for _ in range(2))]
        assert orders[0] != orders[1]
        posteriors = bayes.posterior(orders)
        np.testing.assert_allclose(posteriors, posteriors[[0] * 4], rtol=1e-12)
        assert (
            len(set(answers(bayes, [replace(question, demonstrations=o).prompt for o in orders])))
            == 1
        )


@pytest.mark.parametrize(
    "text",
    [
        "hen : yes ; goat : big ; dog :",
        "hen : yes , dog :",
        "hen : yes ; dog ->",
        "eat : yes ; dog :",
        "hen : yes ; <null> :",
        "hen ; goat ; dog :",
    ],
)
def test_what_no_concept_can_have_written_is_undefined(bayes, text):
    prompt = ("<bos>", *text.split())
    assert not bayes.predict([prompt]).any()
    assert answers(bayes, [prompt]) == [None]


def test_the_accuracy_of_an_undefined_predictor_is_no_number(bayes):
    clash = Question((("hen", "yes"), ("goat", "big")), "dog", "yes")
    assert np.isnan(accuracy(bayes, [clash, Question((), "dog", "yes")]))


@pytest.mark.parametrize(
    ("prompts", "says"),
    [
        (["hen : yes ; dog :"], "as tokens"),
        ("hen : yes ; dog :", "as tokens"),
        (("<bos>", "dog", ":"), "as tokens"),
        ([("<bos>", "dogg", ":")], "did you mean 'dog'"),
    ],
)
def test_bayes_and_a_model_refuse_the_same_mistakes(bayes, prompts, says):
    for predictor in bayes, Transformer(bayes.vocabulary, Shape(8, 1)):
        with pytest.raises(InputError, match=says):
            answers(predictor, prompts)


def test_without_noise_one_wrong_label_rules_a_concept_out(world):
    exact = Bayes(replace(world, noise=0))
    assert exact.task_posterior([("carrot", "no"), ("hen", "yes")]) == {"animal": 1}
    assert exact.task_posterior([("hen", "no"), ("hen", "yes")]) == {}


def test_a_very_long_prompt_does_not_underflow(bayes):
    assert bayes.task_posterior([("hen", "red"), ("hen", "green")] * 500) == {"color": 1}


def test_a_prompts_probability_by_hand(bayes):
    (got,) = script("01").bayes_log_probability(
        bayes, [("<bos>", "hen", "->", "cheap", ",", "dog", "->")]
    )
    assert exp(got) == pytest.approx(0.25 * (1 / 43) ** 2 * 0.12 * 0.9)
    assert np.isneginf(
        script("01").bayes_log_probability(
            bayes, [("<bos>", "hen", "->", "cheap", ";", "dog", "->")]
        )
    )


def test_eight_noes_on_fruit_and_vegetables_leave_bayes_taking_animal_for_flower(world, bayes):
    (animal,) = world.concepts_of("animal")
    shown = world.nouns_in("fruit")[:4] + world.nouns_in("veg")[:4]
    prompts = [animal.ask(shown, query).prompt for query in ("dog", "lily")]
    assert answers(bayes, prompts) == ["no", "yes"]


def test_the_three_cases_of_the_likelihood():
    space = "cheap", "fair", "dear"
    found = [icl_world.likelihood(y, "fair", space, noise=0.1) for y in ("fair", "dear", "big")]
    assert found == [0.9, 0.05, 0]


def test_the_tables_are_a_cache_of_the_likelihood_also_after_an_edit(world, monkeypatch):
    plain = icl_world.likelihood
    monkeypatch.setattr(icl_world, "likelihood", lambda *given: plain(*given) or 1e-6)
    bayes = Bayes(world)
    for x in "hen", "lily":
        expected = [
            [
                plain(y, theta.label_of[x], theta.label_space, 0.1) or 1e-6
                for theta in bayes.concepts
            ]
            for y in bayes.labels
        ]
        assert bayes.likelihoods[x].tolist() == expected


def test_the_evidence_by_hand(bayes):
    assert bayes.evidence([("carrot", "no")]) == pytest.approx(0.108 + 0.108 + 0.002)
