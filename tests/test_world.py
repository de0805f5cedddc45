from collections import Counter
from dataclasses import FrozenInstanceError, replace
from math import inf, nan, sqrt
from random import Random

import pytest

import icl_world
from icl_world import Bayes, InputError, World, demonstrations_in


def test_the_lectures_counts(world):
    assert (len(world.nouns), len(world.concept_priors), len(world.vocabulary)) == (43, 1688, 86)
    assert sum(world.concept_priors.values()) == pytest.approx(1)
    assert [len(world.nouns_in(c)) for c in ("animal", "fruit", "veg", "flower")] == [
        12,
        11,
        10,
        10,
    ]


@pytest.mark.parametrize(
    ("task", "noun", "label"),
    [
        ("size", "tulip", "small"),
        ("size", "goat", "big"),
        ("size_flip", "goat", "small"),
        ("cat", "radish", "fresh"),
        ("cat", "pear", "ripe"),
        ("cat_flip", "pear", "fresh"),
        ("animal", "pony", "yes"),
        ("animal_flip", "pony", "no"),
        ("flower_flip", "lily", "no"),
    ],
)
def test_labels(world, task, noun, label):
    assert world.concepts_of(task)[0].label_of[noun] == label


def test_a_prompt_ends_where_the_answer_belongs(world):
    question = world.concepts_of("animal")[0].ask(["carrot", "hen"], "dog")
    assert " ".join(question.prompt) == "<bos> carrot : no ; hen : yes ; dog :"
    assert question.answer == "yes"


def test_a_question_never_repeats_a_noun(world):
    rng = Random(0)
    for _ in range(50):
        question = world.sample_question("symbol", 32, rng)
        assert len({question.query, *(noun for noun, _ in question.demonstrations)}) == 33


def assert_share(count, total, expected):
    assert abs(count / total - expected) < 4 * sqrt(expected * (1 - expected) / total)


def test_documents_follow_the_priors_formats_and_noise(world):
    rng = Random(1)
    documents = [world.sample_document(rng) for _ in range(10_000)]
    assert {len(demonstrations_in(document)) for document in documents} == set(range(2, 25))
    assert {document[-1] for document in documents} == {"<eos>"}
    marks = Counter((document[2], document[4]) for document in documents)
    for pair, share in {(":", ";"): 0.7, ("->", ","): 0.25, ("=", "|"): 0.05}.items():
        assert_share(marks[pair], len(documents), share)
    for labels, share in {
        "small big": 0.14,
        "yes no": 0.26,
        "cheap fair dear": 0.12,
        "A B C D E F G H": 0.24,
    }.items():
        assert_share(sum(d[3] in labels.split() for d in documents), len(documents), share)
    prices = [
        pair
        for d in documents
        if d[3] in ("cheap", "fair", "dear")
        for pair in demonstrations_in(d)
    ]
    assert_share(
        sum(world.nouns[noun]["price"] != label for noun, label in prices), len(prices), 0.1
    )


def test_without_noise_a_flip_is_as_common_as_its_prior(world):
    rng, clean = Random(2), replace(world, noise=0)
    sizes = [
        d for d in (clean.sample_document(rng) for _ in range(10_000)) if d[3] in ("small", "big")
    ]
    assert_share(sum(world.nouns[d[1]]["size"] != d[3] for d in sizes), len(sizes), 1 / 7)


def test_a_world_is_a_value(world):
    priors = dict(world.priors)
    copy, changed = replace(world, priors=priors), world.with_priors(size_flip=0, fruit=1)
    priors["cat"] = 5
    assert copy.priors["cat"] == 0.12
    assert (world.priors["size_flip"], changed.priors["size_flip"]) == (0.02, 0)
    assert changed.vocabulary == world.vocabulary
    with pytest.raises(FrozenInstanceError):
        world.noise = 0


@pytest.mark.parametrize(
    ("edit", "named"),
    [
        *(({"priors": {"cat": weight}}, "'cat'") for weight in (-1, nan, inf, "0.1", (0, 1))),
        ({"priors": {"cat": 0}}, "every prior is 0"),
        ({"priors": {"flower_flp": 1}}, "'flower_flip'"),
        *(({"noise": noise}, "NOISE") for noise in (-0.1, 1, nan)),
        ({"formats": {"x : y": 1}}, "'x : y'"),
        ({"formats": {"x : y ;": -1}}, "'x : y ;'"),
    ],
)
def test_a_wrong_setting_is_named(world, edit, named):
    with pytest.raises(InputError, match=named):
        replace(world, **edit)


@pytest.mark.parametrize(
    ("line", "named"),
    [
        ("yak animal brown big", "'yak'"),
        ("yak animal brown huge dear", "'yak'.*'huge'"),
        ("Goat animal brown big dear", "'goat' is in use"),
        ("water fruit red big dear", "'water'.*in use"),
    ],
)
def test_a_wrong_noun_is_named(world, line, named):
    with pytest.raises(InputError, match=named):
        replace(world, catalogue=world.catalogue + line)


@pytest.mark.parametrize(
    ("setting", "value", "says"),
    [
        ("SYMBOLS", tuple("ABCDA"), "SYMBOLS must all differ"),
        ("ADJECTIVES", dict.fromkeys(icl_world.ADJECTIVES, "nice"), "'cat' has one label"),
    ],
)
def test_a_degenerate_setting_is_named(monkeypatch, setting, value, says):
    monkeypatch.setattr(icl_world, setting, value)
    with pytest.raises(InputError, match=says):
        World()


def test_a_column_with_one_value_is_named(world, monkeypatch):
    monkeypatch.setitem(icl_world.COLUMNS, "size", ("big",))
    with pytest.raises(InputError, match="'size' has one label"):
        World(catalogue=world.catalogue.replace("small", "big"))


def test_two_categories_can_share_an_adjective(monkeypatch):
    monkeypatch.setitem(icl_world.ADJECTIVES, "fruit", "fresh")
    assert Bayes(World({"cat": 1})).predictive([], "pear") == pytest.approx([0.05, 0.9, 0.05])


def test_a_setting_assigned_in_a_notebook_reaches_the_world(monkeypatch):
    monkeypatch.setattr(icl_world, "NOISE", 0.3)
    assert World().noise == 0.3


def big_animal(noun):
    return "yes" if noun["size"] == "big" and noun["category"] == "animal" else "no"


def test_a_rule_is_a_task_with_a_flip(world):
    ours = World({"big_animal": 3, "big_animal_flip": 1}, rules={"big_animal": big_animal})
    labels = ours.concepts_of("big_animal")[0].label_of
    assert [labels[noun] for noun in ("cow", "hen", "melon")] == ["yes", "no", "no"]
    assert Bayes(ours).task_posterior([("cow", "yes")])["big_animal"] == pytest.approx(27 / 28)
    assert ours.vocabulary == world.vocabulary


def test_a_rules_new_labels_join_the_vocabulary(world):
    ours = World(rules={"length": lambda noun: "long" if len(noun["name"]) > 4 else "short"})
    assert set(ours.vocabulary) - set(world.vocabulary) == {"long", "short"}


@pytest.mark.parametrize(
    ("rules", "says"),
    [
        ({"mine": lambda noun: noun["colour"]}, "'mine' fails on 'pony': KeyError..colour"),
        ({"mine": lambda noun: "yes"}, "'mine' has one label"),
        ({"mine": lambda noun: noun["size"] == "big"}, "'mine' gives True"),
        ({"mine": "yes"}, "'mine' fails"),
        ({"size_flip": big_animal}, "'size_flip' is in use"),
        ({"mine": lambda noun: big_animal(noun).title()}, "'(yes|no)' is in use"),
    ],
)
def test_a_mistaken_rule_is_named(rules, says):
    with pytest.raises(InputError, match=says):
        World(rules=rules)
