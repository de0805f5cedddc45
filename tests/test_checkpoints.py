import json
import signal
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch

import icl_world
from icl_lab.scripts import all_recipes
from icl_world import SMALL, InputError, Recipe, Shape, load, save, trained_model

TINY = Recipe("tiny", Shape(8, 1), steps=2, corpus_size=20)


@pytest.fixture
def trainings(monkeypatch, tmp_path):
    """The names of the models trained so far, with an empty cache and no shipped weights."""
    names, train = [], icl_world.train

    def counted(recipe, *rest):
        names.append(recipe.name)
        return train(recipe, *rest)

    monkeypatch.setattr(icl_world, "train", counted)
    monkeypatch.setattr(icl_world, "SHIPPED", tmp_path)
    monkeypatch.setenv("ICL_WORLD_CACHE", str(tmp_path / "cache"))
    return names


@pytest.fixture
def shipped(world, trainings, tmp_path):
    save(trained_model(TINY, world, seed=7), tmp_path / "tiny.npz")
    trainings.clear()
    return tmp_path / "tiny.npz"


def test_every_shipped_model_matches_its_recipe(world, monkeypatch):
    monkeypatch.setattr(icl_world, "require_writable", lambda *_: pytest.fail("it would train"))
    names = {trained_model(recipe, world).origin["recipe"]["name"] for recipe in all_recipes()}
    assert names == {path.stem for path in icl_world.SHIPPED.iterdir()}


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


def test_what_the_shipped_weights_cannot_serve_is_trained_with_a_reason(world, shipped, capsys):
    renamed = replace(world, catalogue=world.catalogue.replace("goat", "yak"))  # as many words
    assert "yak" in trained_model(TINY, renamed).vocabulary
    assert "another vocabulary" in capsys.readouterr().err
    assert trained_model(replace(TINY, steps=3), world).origin["steps_trained"] == 3
    assert "another recipe" in capsys.readouterr().err
    assert trained_model(TINY, world, seed=1).origin["seed"] == 1
    assert "another seed" in capsys.readouterr().err


def test_old_weights_never_run_through_edited_code(world, shipped, trainings, monkeypatch):
    monkeypatch.setattr(icl_world.Transformer, "position_code", lambda *_: torch.zeros(1))
    trained_model(TINY, world)
    assert trainings == ["tiny"]


def test_an_edit_that_only_long_prompts_feel_is_noticed(world, monkeypatch):
    def window(_, length):
        hidden = torch.full((length, length), -torch.inf)
        return hidden.triu(diagonal=1) + hidden.tril(diagonal=-64)

    monkeypatch.setattr(icl_world.Transformer, "attention_mask", window)
    monkeypatch.setattr(icl_world, "train", lambda *_: pytest.fail("it trains"))
    with pytest.raises(pytest.fail.Exception, match="it trains"):
        trained_model(icl_world.LARGE, world)


def test_a_fine_tune_follows_the_weights_that_it_starts_from(world, shipped, trainings):
    tuned = replace(TINY, name="tuned", start=TINY)
    save(trained_model(tuned, world), shipped.with_name("tuned.npz"))
    shipped.unlink()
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
        file.write(b"PK")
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
