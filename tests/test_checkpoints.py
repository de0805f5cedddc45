import json
import os
import random
import re
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import wraps
from pathlib import Path

import numpy as np
import pytest
import torch
from conftest import ROOT, text_of

import icl_world
from icl_lab import Lab
from icl_lab.remarks import about_training
from icl_lab.scripts import all_recipes
from icl_world import LARGE, SMALL, InputError, Recipe, Shape, Transformer, World, load, save

TINY = Recipe("tiny", Shape(8, 1), steps=2, corpus_size=20)
TRAINED = []


def trained_model(recipe, world, **options):
    def counted(recipe, *rest, **named):
        TRAINED.append(recipe.name)
        return icl_world.train(recipe, *rest, **named)

    return icl_world.trained_model(recipe, world, trainer=counted, **options)


@pytest.fixture
def trainings(monkeypatch, tmp_path):
    """The names of the models trained so far, with an empty cache and no shipped weights."""
    monkeypatch.setattr(icl_world, "SHIPPED", tmp_path)
    monkeypatch.setenv("ICL_WORLD_CACHE", str(tmp_path / "cache"))
    TRAINED.clear()
    return TRAINED


@pytest.fixture
def shipped(world, trainings, tmp_path):
    save(trained_model(TINY, world, seed=7), tmp_path / "tiny.npz")
    trainings.clear()
    return tmp_path / "tiny.npz"


def test_every_shipped_model_is_what_todays_code_makes(shipped_lab):
    for recipe in all_recipes():
        stored = load(icl_world.SHIPPED / f"{recipe.name}.npz").origin
        assert shipped_lab.model(recipe).origin == stored
    assert len(all_recipes()) == len(list(icl_world.SHIPPED.iterdir()))


def test_the_first_run_trains_and_the_next_agrees(world, trainings):
    first, second = (trained_model(TINY, world).predict([("<bos>", "hen")]) for _ in range(2))
    assert trainings == ["tiny"]
    assert (first == second).all()


def test_priors_noise_and_attributes_retrain_nothing(world, shipped, trainings):
    catalogue = world.catalogue.replace("goat animal white big", "goat animal white small")
    edited = replace(world.with_priors(flower_flip=1), noise=0, catalogue=catalogue)
    assert trained_model(TINY, edited).origin["world"]["noise"] == 0.1
    assert trainings == []
    assert trained_model(TINY, edited, retrain=True).origin["world"]["noise"] == 0
    assert trained_model(TINY, edited).origin["world"]["noise"] == 0.1


def test_the_order_of_the_priors_retrains_nothing(world, shipped, trainings):
    trained_model(TINY, replace(world, priors=dict(reversed(world.priors.items()))))
    assert trainings == []


def test_new_words_another_recipe_and_another_seed_are_trained(world, shipped, trainings):
    renamed = replace(world, catalogue=world.catalogue.replace("goat", "yak"))  # as many words
    assert "yak" in trained_model(TINY, renamed).vocabulary
    assert "$" in trained_model(TINY, replace(world, formats={"x $ y ;": 1})).vocabulary
    assert trained_model(replace(TINY, steps=0), world).origin["steps_trained"] == 0
    assert trained_model(TINY, world, seed=1).origin["seed"] == 1
    assert len(trainings) == 4


@pytest.mark.parametrize("retrain", [False, True])
def test_an_edit_in_a_running_session_trains_and_undoing_it_finds_the_old(
    world, shipped, trainings, retrain
):
    @dataclass(frozen=True)
    class Mine(Recipe):
        def documents(self, world, rng):
            return super().documents(world, rng)[:kept]

    weights = []
    for kept in 19, 5, 19:  # noqa: B007
        weights.append(trained_model(Mine(**vars(TINY)), world, retrain=retrain).embedding.weight)
    assert len(trainings) == 2
    assert torch.equal(weights[0], weights[2])
    assert not torch.equal(weights[0], weights[1])


def test_loading_needs_no_gradients_and_leaves_torchs_state_alone(world, shipped, trainings):
    def loaded(_):
        with torch.no_grad():
            return trained_model(TINY, world).origin["seed"]

    before = torch.get_rng_state(), torch.get_num_threads()
    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(loaded, range(16))) == {7}
    assert trainings == []
    assert torch.equal(before[0], torch.get_rng_state())
    assert (before[1], torch.get_default_dtype()) == (torch.get_num_threads(), torch.float32)


NOTHING_TRAINS = """
import sys
import icl_world
from icl_lab import batching
from icl_lab.scripts import all_recipes

for recipe in all_recipes():
    model = icl_world.trained_model(recipe, icl_world.World(), trainer=lambda *_, **__: sys.exit(9))
    print(type(batching.fast(model)).__name__)
"""


@pytest.mark.parametrize(
    "code_path",
    [
        {"ATEN_CPU_CAPABILITY": "default", "MKL_CBWR": "COMPATIBLE", "PYTHONHASHSEED": "1"},
        {"ATEN_CPU_CAPABILITY": "avx2", "MKL_CBWR": "AVX2", "PYTHONOPTIMIZE": "2"},
        {"MKL_ENABLE_INSTRUCTIONS": "SSE4_2", "OMP_NUM_THREADS": "1", "PYTHONHASHSEED": "2"},
    ],
    ids=["scalar", "avx2", "sse"],
)
def test_all_shipped_models_load_on_any_code_path(clone, code_path):
    environment = os.environ | code_path | {"ICL_WORLD_CACHE": str(clone.cache)}
    command = [sys.executable, "-c", NOTHING_TRAINS]
    run = subprocess.run(command, cwd=clone.root, env=environment, capture_output=True, text=True)
    assert run.stdout.split() == ["Shortcut"] * 9, run.stderr
    assert not clone.cache.exists()


WOULD_TRAIN = """
import sys
import icl_world
from icl_lab.scripts import all_recipes

(recipe,) = [recipe for recipe in all_recipes() if recipe.name == sys.argv[1]]
icl_world.trained_model(recipe, icl_world.World(), trainer=lambda *_, **__: sys.exit(9))
"""


def would_train(clone, name):
    run = subprocess.run(
        [sys.executable, "-c", WOULD_TRAIN, name], cwd=clone.root, capture_output=True, text=True
    )
    assert run.returncode in (0, 9), run.stderr
    return run.returncode == 9


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "file", "old", "new"),
    [
        ("cot_local", "05*", '("cot", self.chains,', '("cot", 0,'),
        ("cot_local", "05*", "(category)[::2]", "(category)[1::2]"),
        ("aligned_narrow", "exercises/narrow*", '["plant", "animal"] *', '["animal", "animal"] *'),
        ("aligned_weak", "04*", "SHOP_REFUSES = 0.9", "SHOP_REFUSES = 0.8"),
        ("aligned_weak", "icl_world.py", "layers=4, heads=4", "layers=4, heads=2"),
        ("cot_local", "05*", "even_loss=True", "even_loss=False"),
        ("small", "icl_world.py", "(x, separator, y, end)", "(x, end, y, separator)"),
        ("small", "icl_world.py", "0.005 * nouns", "0.006 * nouns"),
        ("small", "icl_world.py", "range(2, 25)  #", "range(2, 25, 11)  #"),
        ("small", "icl_world.py", '("red", "yellow",', '("yellow", "red",'),
        ("small", "icl_world.py", "final_norm = nn.LayerNorm", "final_norm = nn.RMSNorm"),
        ("small", "icl_world.py", "beta: float = 0.95", "beta: float = 0.9"),
        ("small", "icl_world.py", "1.25 * (1 -", "5 * (1 -"),
        ("small", "icl_world.py", "return min(rising, 1, falling)", "return max(0.01, falling)"),
        ("small", "icl_world.py", "max_norm=1.0", "max_norm=5.0"),
        ("small", "icl_world.py", "query / math.sqrt(query.shape[-1])", "query / 2"),
        ("small", "icl_world.py", "mask).softmax(dim=-1", "mask).softmax(-1, dtype=torch.float32"),
        ("small", "icl_world.py", "            if watch:", "            if step > 500 and watch:"),
        (
            "aligned_medium",
            "icl_world.py",
            "    if start:\n",
            "    if start:\n        model.blocks[0].requires_grad_(False)\n",
        ),
    ],
)
def test_an_edit_that_changes_what_is_learned_never_meets_old_weights(clone, name, file, old, new):
    clone.replace(old, new, file)
    assert would_train(clone, name)


def test_settings_comments_annotations_tables_bayes_and_a_main_block_retrain_nothing(clone):
    clone.replace("# 1.25 is 1 / 0.8,", "\n        # Another comment:")
    clone.replace('"""The factor on the learning rates:', '"""Another docstring:')
    clone.replace("steps_done: int", "steps_done: float")
    clone.replace("did you mean", "perhaps")
    clone.replace("diverged; lower its rates", "blew up")
    clone.replace("import math\n", "import math, time\n")
    clone.replace("return 1 - noise", "return 0.5")
    clone.replace("batches(prompts, tokens=1024)", "batches(prompts, tokens=99)")
    clone.replace("    matrices = []", "    matrices: list[Predictor] = []")
    clone.replace("steps=580", "steps=1160")  # another model's recipe
    clone.replace("distinct(list(self.nouns), k + 1, rng)", "rng.choices([*self.nouns], k=k + 1)")
    clone.replace("def likelihood(", "def chance(")
    clone.replace("row = [likelihood(", "row = [chance(")
    clone.edit('RULES["long"] = lambda noun: "yes" if len(noun["name"]) > 5 else "no"')
    clone.edit('PRIORS["long"] = 0.1\nPRIORS.update(flower=0)\nNOISE *= 2\nprint(PRIORS)')
    clone.edit('PETS = {"cat"}\ndef pet(noun):\n    return "yes" if noun["name"] in PETS else "no"')
    clone.edit('RULES["pet"] = pet\nTEMPERATURE = 2')
    clone.replace("class LabelsOnly(", "class Mine(Bayes):\n    t = TEMPERATURE\nclass LabelsOnly(")
    clone.edit('for task in "red", "fruit":\n    PRIORS[task] = 0.01')
    with (clone.root / "icl_world.py").open("a", encoding="utf-8") as module:
        module.write(
            "if __name__ == '__main__':\n    from os import path as math\n    w = World()\n"
        )
    clone.replace("SHOTS = (0, 1, 2, 3,", "SHOTS = (0,", "04*")
    clone.replace('["size_flip", "animal_flip", "cat_flip"]', '["size_flip"]', "04*")
    assert not would_train(clone, "aligned_weak")  # nor large, from which it starts


SHOW_CODE = "import icl_world, json; print(json.dumps(icl_world.TRAINING_CODE))"


def training_code(clone):
    (clone.root / "show.py").write_text(SHOW_CODE)
    return json.loads(clone.run("show.p*")[0])


def test_a_value_counts_wherever_it_came_from(clone, monkeypatch):
    gain = 'float(os.getenv("GAIN"))'
    clone.edit(f"GAIN = {gain}\nLOW, HIGH = 0, {gain}\nWEIGHTS = torch.full([5000], {gain})")
    clone.edit(f"ACT = torch.relu if {gain} == 1 else torch.tanh")
    clone.replace("(hidden * hidden)", "(ACT(hidden) * GAIN * HIGH * WEIGHTS[0])")
    clone.replace("    heads: int = 8\n", f"    heads: int = 8\n    init_std = {gain}\n")
    clone.replace("def mlp(self, x: Tensor)", f"def mlp(self, x: Tensor, gain={gain})")
    versions = []
    for value in "1", "5":
        monkeypatch.setenv("GAIN", value)
        versions.append(training_code(clone))
    changed = ["ACT", "Block.mlp", "GAIN", "HIGH", "Shape", "WEIGHTS"]
    assert icl_world.differences(*versions) == changed


@pytest.mark.parametrize(
    ("old", "new", "named"),
    [
        ("    heads: int = 8\n", "    heads: int = 8\n    init_std = 0.7\n", "Shape"),
        ("\n\nclass Attention(", "    def scale(self): return 9\nclass Attention(", "Shape.scale"),
        ("import math\n", "import cmath as math\n", "Attention.weights"),
        ("DEFAULT_SEED = 1\n", "DEFAULT_SEED = 1\nBlock.mlp = lambda _, x: x\n", "Block"),
        ("DEFAULT_SEED = 1\n", "DEFAULT_SEED = 1\ntorch.manual_seed(0)\n", "torch"),
        ("return labels.mean() +", "return Bayes and labels.mean() +", "Recipe.loss"),
    ],
)
def test_the_message_begins_with_what_was_edited(clone, old, new, named):
    clone.replace(old, new)
    changed = icl_world.differences(icl_world.TRAINING_CODE, training_code(clone))
    assert changed[0] == named
    assert len(changed) == 1 or "import" in old


@pytest.mark.parametrize(
    ("use", "counts"),
    [
        ("model.predict([]).sum()", "Transformer.predict"),
        ("len(World().sample_question('cat', 1, Random()).prompt)", "Question.prompt"),
        ("Bayes(World()).evidence([])", "likelihood"),
        ("SMALL.steps", "SMALL"),
        ("NOISE", "NOISE"),
        ("len(PRIORS)", "PRIORS"),
    ],
)
def test_what_does_not_count_does_once_training_uses_it(clone, use, counts):
    assert counts not in icl_world.TRAINING_CODE
    clone.replace("return labels.mean() +", f"return {use} + labels.mean() +")
    assert counts in training_code(clone)


def test_every_name_that_does_not_count_exists():
    listed = icl_world.WORLD_SETTINGS | icl_world.CHECKS | icl_world.AFTER_TRAINING
    listed |= {"Bayes", "LabelsOnly", "load"}
    assert listed - {"print"} <= icl_world.DEFINITIONS.keys()
    assert not listed & icl_world.TRAINING_NAMES


def test_a_field_counts_by_its_whole_value_or_the_recipe_is_not_cached(world, trainings, capsys):
    weights = torch.zeros(5000)
    lab = Lab(world)
    recipe = Mine(0, version="1")
    recipe.weights = weights
    recipe.words = {"hen", "fig", "dog"}
    first = lab.model(recipe)
    weights[2500] = 1
    assert lab.model(recipe).origin["fingerprint"] != first.origin["fingerprint"]
    trained_model(recipe, world)
    assert trainings == []
    recipe.activation = lambda x: x
    trained_model(recipe, world)
    assert "we cannot compare its activation" in capsys.readouterr().err


def test_a_replaced_attribute_and_a_class_of_your_own_are_not_taken_on_trust(monkeypatch):
    monkeypatch.setattr(Recipe, "noun_weight", 0.005, raising=False)
    monkeypatch.setitem(icl_world.AS_IMPORTED, "Recipe", icl_world.state_of_name("Recipe"))

    class Deaf(Recipe):
        noun_weight = 0

    @dataclass(frozen=True)
    class Activated(Shape):
        activation: type = torch.nn.ReLU

    assert "noun_weight" in icl_world.why_no_fingerprint(Deaf("deaf", LARGE.shape))
    assert icl_world.why_no_fingerprint(Recipe("relu", Activated(8, 1))) == ""
    assert "shape" in icl_world.why_no_fingerprint(Recipe("mine", Activated(8, 1, activation=Deaf)))


def test_another_default_dtype_keeps_the_shipped_weights_and_has_its_own_cache(world, trainings):
    tuned = replace(TINY, name="tuned", start=TINY)
    for recipe in TINY, tuned:
        save(trained_model(recipe, world), icl_world.SHIPPED / f"{recipe.name}.npz")
    torch.set_default_dtype(torch.float64)
    try:
        trained_model(tuned, world)
        trained_model(replace(TINY, name="new"), world)
    finally:
        torch.set_default_dtype(torch.float32)
    trained_model(replace(TINY, name="new"), world)
    assert trainings == ["tiny", "tuned", "new", "new"]


def test_shipped_names_a_new_parameter_as_the_cause(clone):
    line = "        self.attention = Attention(shape)\n"
    clone.replace(line, line + "        self.gain = nn.Parameter(torch.ones(1))\n")
    assert "other parameters" in clone.run("02*", "--shipped", status=2)[1]


def test_a_name_in_place_of_a_recipe_is_named(lab):
    with pytest.raises(InputError, match="'cot_local' is no Recipe"):
        lab.model("cot_local")


def test_a_training_that_cannot_be_cached_is_not_lost(world, trainings, monkeypatch, capsys):
    def in_use(*_):
        raise PermissionError(13, "Access is denied")

    monkeypatch.setattr(Path, "replace", in_use)
    assert trained_model(TINY, world).origin["steps_trained"] == 2
    assert "another program has it open" in capsys.readouterr().err


def test_a_print_names_the_edit_and_the_ways_out_and_shipped_is_one(clone):
    clone.replace(
        "        length = ids.shape[1]\n", "        length = ids.shape[1]\n        print(end='')\n"
    )
    process = clone.start("02*")
    message = process.stderr.readline()
    process.kill()
    process.communicate()
    assert "a change to Transformer.forward; undo it, add --shipped" in message
    out, err = clone.run("03*", "--shipped", "--trials", "2", "--only", "majority,calibration")
    assert out.count("With --shipped") == 2
    assert "training" not in err


def test_shipped_refuses_other_words_and_training(world, shipped):
    with pytest.raises(InputError, match="other words"):
        Lab(replace(world, catalogue=world.catalogue.replace("goat", "yak")), shipped=True).model(
            TINY
        )
    with pytest.raises(InputError, match="use it alone"):
        Lab(world, shipped=True, retrain=True)


class Mine(Recipe):
    def __init__(self, noun_weight, **fields):
        super().__init__(**vars(TINY) | fields)
        self.noun_weight = noun_weight

    def loss(self, model, ids):
        return super().loss(model, ids) + self.noun_weight * model.losses(ids)[:, 0::4].mean()


def differ(model, other):
    return not torch.equal(model.embedding.weight, other.embedding.weight)


def test_a_recipe_with_its_own_code_is_kept_only_by_its_lab(world, shipped, tmp_path, capsys):
    cached = set((tmp_path / "cache").iterdir())
    capsys.readouterr()
    lab = Lab(world)
    first = lab.model(Mine(0))
    assert lab.model(Mine(0)) is first
    line, _ = capsys.readouterr().err.splitlines()
    assert "without the cache, because we cannot read its loss" in line
    assert differ(lab.model(Mine(9)), first)
    assert Lab(world).model(Mine(0)) is not first
    assert set((tmp_path / "cache").iterdir()) == cached
    assert len(lab.used.models) == 2  # though both have one name


def test_a_lab_follows_a_version_that_is_changed_in_place(world, trainings):
    class Versioned(Mine):
        version = "1"

    lab = Lab(world)
    first = lab.model(Versioned(0))
    Versioned.version = "2"
    assert lab.model(Versioned(0)) is not first


def test_a_version_opts_in_to_the_cache(world, trainings):
    class Versioned(Mine):
        version = "3"

    counts = []
    for recipe in Mine(0, version="1"), Mine(5, version="1"), Mine(0, version="2"), Versioned(0):
        trained_model(recipe, world)
        trained_model(recipe, world)
        counts.append(len(trainings))
    assert counts == [1, 2, 3, 4]


@pytest.mark.parametrize("name", ["Recipe.schedule", "Soap.step", "rotated", "Block.__call__"])
def test_a_patched_module_never_meets_the_cache(world, shipped, trainings, monkeypatch, name):
    """Not even if the patch is dressed as the original."""
    owner, _, member = f"icl_world.{name}".rpartition(".")
    original = getattr(eval(owner), member)
    with monkeypatch.context() as patch:
        patch.setattr(eval(owner), member, wraps(original)(lambda *given: original(*given)), False)
        for _ in range(2):
            trained_model(replace(TINY, version="1"), world)
        assert len(trainings) == 2
    trained_model(TINY, world)
    assert len(trainings) == 2


TRAINS_TWO = """
import icl_world
{}
for name in "a", "b":
    recipe = icl_world.Recipe(name, icl_world.Shape(8, 1), 2, 20)
    icl_world.trained_model(recipe, icl_world.World())
"""


def test_a_log_is_no_patch_but_a_setting_changed_in_place_and_a_helper_are(clone):
    def messages(first_line=""):
        (clone.root / "two.py").write_text(TRAINS_TWO.format(first_line))
        return clone.run("two.p*")[1]

    clone.edit("LOSSES = []\nCLIP = {'norm': 1.0}")
    clone.replace("max_norm=1.0)", "max_norm=CLIP['norm'])\n            LOSSES.append(loss.item())")
    assert [messages().count("training") for _ in range(2)] == [2, 0]
    assert messages("icl_world.CLIP['norm'] = 2").count("because CLIP") == 2
    (clone.root / "helper.py").write_text("CLIP = {'norm': 1.0}")
    clone.replace("CLIP = {'norm': 1.0}", "from helper import CLIP")
    assert messages().count("we cannot read its helper") == 2


def test_weights_of_a_world_edited_in_place_are_not_cached_as_the_old_worlds(
    world, trainings, monkeypatch
):
    recipe = replace(TINY, corpus_size=200, steps=5)
    with monkeypatch.context() as patch:
        trained_model(replace(recipe, name="first"), world)
        patch.setitem(icl_world.ADJECTIVES, "animal", "ripe")
        patch.setitem(icl_world.ADJECTIVES, "fruit", "lively")
        trained_model(replace(recipe, name="second"), world)
        trained_model(recipe, replace(world), retrain=True)
    assert not differ(trained_model(recipe, replace(world)), icl_world.train(recipe, world))
    assert len(trainings) == 4


def test_a_patched_sampler_is_followed(world, shipped, trainings, monkeypatch, capsys):
    trained_model(TINY, world)
    monkeypatch.setattr(icl_world, "draw", lambda weights, _: random.choice(list(weights)))
    trained_model(TINY, world)
    assert trainings == ["tiny"]
    assert "draw changed after the import" in capsys.readouterr().err


def test_documents_that_ignore_rng_are_named(world, trainings, capsys):
    class Careless(Recipe):
        def documents(self, world, rng):
            return super().documents(world, random.Random())

    trained_model(Careless(**vars(TINY)), world)
    assert "draw them with rng" in capsys.readouterr().err
    assert not icl_world.cache_folder().exists()


@pytest.mark.parametrize("kind", ["torch's random", "complex buffer", "python's random"])
def test_a_loaded_model_predicts_what_the_trained_one_did(world, trainings, capsys, kind):
    class Coded(Transformer):
        def __init__(self, vocabulary, shape):
            super().__init__(vocabulary, shape)
            if kind == "complex buffer":
                self.register_buffer("codes", torch.randn(99, 8, dtype=torch.cfloat))
            else:
                self.codes = 1j * torch.randn(99, 8) * (1 if "torch" in kind else random.random())

        def position_code(self, positions):
            return self.codes[positions].imag

    class Own(Recipe):
        def architecture(self):
            return Coded

    first, second = (trained_model(Own(**vars(TINY) | {"version": "1"}), world) for _ in range(2))
    if kind == "python's random":
        assert "not cached" in capsys.readouterr().err
        assert len(trainings) == 2
    else:
        prompts = [("<bos>", "hen", ":")]
        assert (first.predict(prompts) == second.predict(prompts)).all()
        assert len(trainings) == 1


def test_a_shape_with_one_more_field(world, trainings):
    @dataclass(frozen=True)
    class Wider(Shape):
        dropout: float = 0

    for _ in range(2):
        assert trained_model(replace(TINY, shape=Wider(8, 1, dropout=0.5)), world).shape.dropout
    assert len(trainings) == 1
    with pytest.raises(InputError, match="shape="):
        load(*icl_world.cache_folder().iterdir())


def test_a_failed_save_names_its_file(shipped):
    with pytest.raises(OSError, match=r"cannot save .*mine\.npz"):
        save(load(shipped), shipped / "mine.npz")


def test_a_world_that_writes_other_documents_is_trained(world, shipped, trainings):
    class Short(World):
        def sample_document(self, rng):
            return super().sample_document(rng)[:9]

    trained_model(TINY, Short())
    assert trainings == ["tiny"]


def test_a_file_saved_after_its_import_poisons_no_cache_and_is_pointed_out(clone):
    (clone.root / "session.py").write_text(
        "import icl_world, pathlib\n"
        "path = pathlib.Path(icl_world.__file__)\n"
        "path.write_bytes(path.read_bytes().replace(b'max_norm=1.0', b'max_norm=0.125'))\n"
        + TRAINS_TWO.format("from icl_lab.scripts import script; print(script('01').posterior())")
    )
    assert "restart the kernel" in clone.run("session.p*")[0]
    out, err = clone.run("session.p*")
    assert err.count("training into") == 2
    assert "restart the kernel" not in out


def test_documents_from_a_file_are_read_each_time(world, trainings, tmp_path):
    class FromFile(Recipe):
        def documents(self, world, rng):
            return [tuple((tmp_path / "text").read_text().split())]

    for label in "yes", "no", "yes":
        (tmp_path / "text").write_text(f"<bos> hen : {label} ; <eos>")
        trained_model(FromFile(**vars(TINY)), world)
    assert len(trainings) == 2


def test_a_live_lab_follows_an_edit_but_not_a_log_that_training_writes(
    world, trainings, monkeypatch
):
    losses = []

    class Logged(Recipe):
        def loss(self, model, ids):
            losses.append(len(ids))
            return super().loss(model, ids)

    lab, recipe = Lab(world), Logged(**vars(TINY))
    first = lab.model(recipe)
    lab.model(replace(recipe, name="another"))
    assert lab.model(recipe) is first
    monkeypatch.setattr(Recipe, "schedule", lambda recipe, steps_done: 1)
    assert not torch.equal(lab.model(recipe).embedding.weight, first.embedding.weight)


def test_exercise_4_takes_its_version_from_its_text(clone):
    def version():
        return clone.run("show.p*")[0]

    (clone.root / "show.py").write_text("from exercises.ex4_why_32_fails import *; print(VERSION)")
    before = version()
    clone.replace("129, ()", "64, ()", "exercises/ex4*")
    assert version() != before


def test_exercise_4_can_be_pasted_into_a_cell():
    cell = {"__name__": "conftest"}
    exec(text_of("exercises/ex4_why_32_fails.py"), cell)
    assert cell["VERSION"] == ""


def test_a_model_that_ends_nearer_to_labels_only_says_so(world, trainings, capsys, monkeypatch):
    for recipe, says in (SMALL, True), (LARGE, False):
        model = load(ROOT / "checkpoints" / f"{recipe.name}.npz")
        monkeypatch.setattr(icl_world, "train", lambda *_, model=model: model)
        Lab(world).model(recipe)
        line = re.search(r"labels_only \(kl (\S+)\) .* \(kl (\S+)\)", capsys.readouterr().err)
        assert bool(line) == says
        assert not line or 0 < float(line[1]) < float(line[2]) / 2


def test_the_notice_names_only_the_models_that_saw_another_world(shipped):
    lab = Lab(World(noise=0.2))
    lab.model(replace(TINY, name="new"))
    assert about_training(lab) == []
    lab.model(TINY)
    assert "change to NOISE: tiny." in about_training(lab)[0]


def test_the_shipped_weights_have_a_history(shipped_lab):
    for recipe in SMALL, LARGE:
        first, *_, last = history = shipped_lab.model(recipe).origin["history"]
        assert (len(history), last["step"]) == (12, recipe.steps)
        assert last["kl"][0] < first["kl"][0]
        assert last["accuracy"]["cat"] > 0.9 > first["accuracy"]["cat"]


def test_a_fine_tune_follows_the_weights_that_it_starts_from(world, shipped, trainings):
    tuned = replace(TINY, name="tuned", start=TINY)
    save(trained_model(tuned, world), shipped.with_name("tuned.npz"))
    trained_model(tuned, world)
    assert trainings == ["tuned"]
    shipped.unlink()  # the start is then trained again, from another seed
    trained_model(tuned, world)
    assert trainings == ["tuned", "tiny", "tuned"]


@pytest.mark.parametrize(
    "damage", ["truncated", "empty", "text", "foreign", "a weight short", "flipped byte"]
)
def test_a_broken_checkpoint_is_named_and_left_alone(world, shipped, damage):
    data, arrays = shipped.read_bytes(), dict(np.load(shipped))
    if damage == "foreign":
        np.savez(shipped, weights=np.zeros(3))
    elif damage == "a weight short":
        np.savez(shipped, **{name: a for name, a in arrays.items() if name != "final_norm.bias"})
    else:
        at = data.index(arrays["embedding.weight"].tobytes())
        flipped = data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :]
        shipped.write_bytes(
            {"truncated": data[:-99], "empty": b"", "text": b"hi", "flipped byte": flipped}[damage]
        )
    says = "other parameters" if damage == "a weight short" else r"tiny\.npz is damaged"
    with pytest.raises(InputError, match=says):
        trained_model(TINY, world)
    assert shipped.exists()


def test_a_later_format_asks_for_an_upgrade(shipped):
    np.savez(shipped, origin=json.dumps({"format": 99}).encode())
    with pytest.raises(InputError, match="format 99; upgrade"):
        load(shipped)


def test_a_format_1_file_still_predicts_what_it_did():
    """Users keep checkpoints: this file is never written again."""
    model = load(Path(__file__).with_name("format-1.npz"))
    (p,) = model.predict([("<bos>", "hen", ":", "yes", ";", "dog", ":")])
    assert p[model.vocabulary.index("yes")] == pytest.approx(0.01134, abs=1e-4)


def test_a_format_1_file_predicts_the_same_after_it_is_saved_again(tmp_path):
    old, prompts = load(Path(__file__).with_name("format-1.npz")), [("<bos>", "hen", ":")]
    save(old, tmp_path / "again.npz")
    again = load(tmp_path / "again.npz")
    assert (old.origin["format"], again.origin["format"]) == (1, 2)
    assert (old.predict(prompts) == again.predict(prompts)).all()


def test_an_interrupted_save_keeps_the_old_file(shipped, monkeypatch):
    def interrupted(file, **_):
        file.write_bytes(b"PK")
        raise KeyboardInterrupt

    model, before = (
        load(shipped),
        {p: p.is_file() and p.read_bytes() for p in shipped.parent.iterdir()},
    )
    monkeypatch.setattr(np, "savez", interrupted)
    with pytest.raises(KeyboardInterrupt):
        save(model, shipped)
    assert {p: p.is_file() and p.read_bytes() for p in shipped.parent.iterdir()} == before


def test_an_unwritable_cache_is_found_before_training(world, trainings, tmp_path):
    (tmp_path / "cache").write_text("a file, not a folder")
    with pytest.raises(InputError, match="ICL_WORLD_CACHE"):
        trained_model(SMALL, world)
    assert trainings == []


@pytest.mark.skipif(sys.platform == "win32", reason="Ctrl-C cannot be sent to one process")
def test_ctrl_c_during_training_leaves_nothing(clone):
    usual = signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
    process = clone.start("02*", "--retrain")
    signal.signal(signal.SIGINT, usual)
    assert "training into" in process.stderr.readline()
    process.send_signal(signal.SIGINT)
    _, err = process.communicate()
    assert (process.returncode, "Traceback" in err) == (130, False)
    assert list(clone.cache.iterdir()) == []


@pytest.mark.slow
def test_two_scripts_train_at_once_without_touching_the_clone(clone, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    (clone.root / "checkpoints" / "small.npz").unlink()
    before = set((clone.root / "checkpoints").iterdir())
    processes = [clone.start("02*", "--trials", "20") for _ in range(2)]
    outputs = [process.communicate()[0] for process in processes]
    assert [process.returncode for process in processes] == [0, 0]
    out, err = clone.run("02*", "--trials", "20")
    assert outputs == [out, out]
    assert "training into" not in err
    assert len(list(clone.cache.iterdir())) == 1
    assert set((clone.root / "checkpoints").iterdir()) == before
