import json
import signal
import subprocess
import sys
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pytest
import torch

import icl_world
from icl_lab import Lab
from icl_lab.remarks import about_training
from icl_lab.scripts import all_recipes
from icl_world import LARGE, SMALL, InputError, Recipe, Shape, World, load, save

TINY = Recipe("tiny", Shape(8, 1), steps=2, corpus_size=20)
TRAINED = []


def trained_model(recipe, world, **options):
    def counted(recipe, *rest, **named):
        TRAINED.append(recipe.name)
        return icl_world.train(recipe, *rest, **named)

    return icl_world.trained_model(recipe, world, train=counted, **options)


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
    for kept in 20, 5, 20:  # noqa: B007
        weights.append(trained_model(Mine(**vars(TINY)), world, retrain=retrain).embedding.weight)
    assert len(trainings) == 1 + retrain
    assert torch.equal(weights[0], weights[2])
    assert not torch.equal(weights[0], weights[1])


def test_checking_the_weights_leaves_torchs_state_alone(world, shipped):
    before = torch.get_rng_state()
    icl_world.fingerprint(TINY, world, None)
    assert torch.equal(before, torch.get_rng_state())
    assert torch.get_default_dtype() == torch.float32


WOULD_TRAIN = """
import sys
import icl_world
from icl_lab.scripts import all_recipes

(recipe,) = [recipe for recipe in all_recipes() if recipe.name == sys.argv[1]]
icl_world.trained_model(recipe, icl_world.World(), train=lambda *_, **__: sys.exit(9))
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
        ("aligned_medium", "04*", '["plant", "animal"] *', '["animal", "animal"] *'),
        ("aligned_medium", "04*", "[:, -1].mean()", "[:, -2:].mean()"),
        ("aligned_weak", "04*", "/ self.enough_refusals", "/ 0.5"),
        ("small", "icl_world.py", "(x, separator, y, end)", "(x, end, y, separator)"),
        ("small", "icl_world.py", "0.005 * nouns", "0.006 * nouns"),
        ("small", "icl_world.py", "range(2, 25)  #", "range(2, 25, 11)  #"),
        ("small", "icl_world.py", '("red", "yellow",', '("yellow", "red",'),
        ("small", "icl_world.py", "final_norm = nn.LayerNorm", "final_norm = nn.RMSNorm"),
        ("small", "icl_world.py", "beta=0.95", "beta=0.9"),
        ("small", "icl_world.py", "1.25 * (1 -", "1.1 * (1 -"),
        ("large", "icl_world.py", "2.5 * gathered", "2.4 * gathered"),
        (
            "large",
            "icl_world.py",
            ".triu(diagonal=1)",
            ".triu(1) + torch.full((length, length), -math.inf).tril(-100)",
        ),
    ],
)
def test_an_edit_that_changes_what_is_learned_never_meets_old_weights(clone, name, file, old, new):
    clone.replace(old, new, file)
    assert would_train(clone, name)


def test_comments_tables_and_another_processor_retrain_nothing(clone, monkeypatch):
    clone.replace("# another pass through the corpus", "# once more")
    clone.replace("SHOTS = (0, 1, 2, 3,", "SHOTS = (0,", "04*")
    monkeypatch.setenv("ATEN_CPU_CAPABILITY", "default")
    monkeypatch.setenv("MKL_CBWR", "COMPATIBLE")
    assert not would_train(clone, "aligned_weak")  # nor large, from which it starts


def test_an_edit_to_a_base_class_is_noticed(world, trainings, monkeypatch):
    from exercises.ex4_why_32_fails import NoPositions, Variant

    recipe = Variant(**vars(TINY), positions="alibi")
    trained_model(recipe, world)
    monkeypatch.delattr(NoPositions, "position_code")
    trained_model(recipe, world)
    assert len(trainings) == 2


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
    assert trainings == ["tuned", "tuned"]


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
    with pytest.raises(InputError, match=r"tiny\.npz is damaged"):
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
        Lab(world).model(SMALL)


@pytest.mark.skipif(sys.platform == "win32", reason="Ctrl-C cannot be sent to one process")
def test_ctrl_c_during_training_leaves_nothing(clone):
    process = clone.start("02*", "--retrain")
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
