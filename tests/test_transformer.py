from dataclasses import replace
from random import Random

import numpy as np
import pytest
import torch

from icl_lab.lab import Lab
from icl_world import (
    LARGE,
    SMALL,
    Attention,
    Shape,
    Transformer,
    accuracy,
    batches,
    orthogonalised,
    train,
)


@pytest.fixture
def model(world):
    torch.manual_seed(0)
    return Transformer(world.vocabulary, Shape(16, 2)).eval()


@pytest.mark.parametrize(("recipe", "count"), [(SMALL, 105_600), (LARGE, 804_352)])
def test_parameter_counts(world, recipe, count):
    assert sum(p.numel() for p in Transformer(world.vocabulary, recipe.shape).parameters()) == count


def test_a_token_affects_only_what_follows_it(model):
    ids = torch.randint(86, (3, 12))
    changed = ids.clone()
    changed[:, 7] = (ids[:, 7] + 1) % 86
    difference = (model(ids) - model(changed)).abs().amax(dim=2)
    assert (difference[:, :7] == 0).all()
    assert (difference[:, 7:] > 0).all()


def test_attention_equals_torchs(model):
    ours, theirs = Attention(Shape(16, 1)), torch.nn.MultiheadAttention(16, 4, batch_first=True)
    theirs.in_proj_weight.data = torch.cat([ours.query.weight, ours.key.weight, ours.value.weight])
    theirs.in_proj_bias.data = torch.cat([ours.query.bias, ours.key.bias, ours.value.bias])
    theirs.out_proj = ours.output
    x, mask = torch.randn(2, 9, 16), model.attention_mask(9)
    torch.testing.assert_close(ours(x, mask, slice(None)), theirs(x, x, x, attn_mask=mask)[0])


def test_shared_passes_give_what_single_passes_give(world, model):
    rng = Random(0)
    documents = [world.sample_document(rng) for _ in range(12)]
    prompts = [d[: rng.randint(1, len(d))] for d in documents for _ in range(5)] * 2
    rng.shuffle(prompts)
    singly = [model(model.encode([prompt]))[0, -1].softmax(0).detach() for prompt in prompts]
    np.testing.assert_allclose(model.predict(prompts), np.stack(singly), atol=1e-5)


def test_log_probability_is_the_chain_rule(world, model):
    prompt = ("<bos>", "hen", ":", "yes")
    steps = model.predict([prompt[:1], prompt[:2], prompt[:3]])
    expected = sum(
        np.log(p[world.vocabulary.index(w)]) for p, w in zip(steps, prompt[1:], strict=True)
    )
    assert model.log_probability([prompt]) == pytest.approx([expected], rel=1e-4)


def test_batches_hold_every_text_once(world):
    rng = Random(0)
    documents = [world.sample_document(rng) for _ in range(500)]
    cut = list(batches(documents, tokens=200))
    assert sorted(text for batch in cut for text in batch) == sorted(documents)
    assert all(len(set(map(len, batch))) == 1 and sum(map(len, batch)) <= 200 for batch in cut)


@pytest.mark.parametrize("shape", [(16, 64), (64, 16)])
def test_orthogonalising_keeps_the_directions_and_evens_their_sizes(shape):
    torch.manual_seed(0)
    u, _, v = torch.linalg.svd(torch.randn(shape), full_matrices=False)
    evened = u.T @ orthogonalised((u * torch.linspace(5, 0.5, 16) @ v)[None])[0] @ v.T
    torch.testing.assert_close(evened, evened.diag().diag(), atol=1e-3, rtol=0)
    assert 0.6 < evened.diag().min() < evened.diag().max() < 1.3
    assert not orthogonalised(torch.zeros(1, *shape)).any()


def test_the_seed_decides_the_weights(world):
    recipe = replace(SMALL, steps=3, corpus_size=50)
    first, again, other = (train(recipe, world, seed).embedding.weight for seed in (1, 1, 2))
    assert torch.equal(first, again)
    assert not torch.equal(first, other)


@pytest.mark.slow
def test_the_large_model_learns_symbol_from_scratch(world):
    model, lab = train(LARGE, world, seed=11), Lab(world, trials=1000)
    assert accuracy(model, lab.questions("symbol", 16)) >= 0.95
    assert lab.distance_from_bayes({"large": model})["large"].value < 0.06
