from dataclasses import replace
from random import Random

import numpy as np
import pytest
import torch

from exercises.ex4_why_32_fails import Alibi
from icl_lab import Lab, batching
from icl_lab.checkups import distances
from icl_lab.scripts import script
from icl_world import (
    LARGE,
    SMALL,
    SMALL_LONG,
    Attention,
    Bayes,
    InputError,
    Recipe,
    Shape,
    Soap,
    Transformer,
    World,
    batches,
    digest,
    starting_model,
    train,
)

TINY = Recipe("tiny", Shape(16, 3, heads=2), steps=4, corpus_size=50, batch_tokens=100)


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
    ours, theirs = Attention(Shape(16, 1)), torch.nn.MultiheadAttention(16, 8, batch_first=True)
    theirs.in_proj_weight.data = torch.cat([ours.query.weight, ours.key.weight, ours.value.weight])
    theirs.in_proj_bias.data = torch.cat([ours.query.bias, ours.key.bias, ours.value.bias])
    theirs.out_proj = ours.output
    x, mask = torch.randn(2, 9, 16), model.attention_mask(9)
    expected = theirs(x, x, x, attn_mask=mask, average_attn_weights=False)
    torch.testing.assert_close((ours(x, mask), ours.weights(x, mask)), expected)


def test_attention_is_by_layer_head_and_token(model):
    model.blocks[1].attention.query.weight.data[2:4] = 0  # the second head, which then looks evenly
    model.blocks[1].attention.query.bias.data[2:4] = 0
    weights = model.attention(("<bos>", "hen", ":"))
    assert weights.shape == (2, 8, 3, 3)
    even = np.isclose(weights, [[1, 0, 0], [1 / 2, 1 / 2, 0], [1 / 3] * 3]).all(axis=(2, 3))
    assert np.argwhere(even).tolist() == [[1, 1]]


class LearnedPositions(Transformer):
    """As a student would write it: it counts positions itself, and has an untied head."""

    def __init__(self, vocabulary, shape):
        super().__init__(vocabulary, shape)
        self.positions = torch.nn.Embedding(140, shape.width)
        self.head = torch.nn.Linear(shape.width, len(vocabulary))

    def forward(self, ids):
        x = self.embedding(ids) + self.positions.weight[: ids.shape[1]]
        for block in self.blocks:
            x = block(x, self.attention_mask(ids.shape[1]))
        return self.head(self.final_norm(x))


def test_shared_passes_give_what_single_passes_give(world, model):
    rng = Random(0)
    documents = [world.sample_document(rng) for _ in range(12)]
    prompts = [d[: rng.randint(1, len(d))] for d in documents for _ in range(5)]
    prompts += [(*prompt[:-2], noun, ":") for prompt in prompts for noun in ("hen", "fig")] * 2
    rng.shuffle(prompts)
    singly = [model(model.encode([prompt]))[0, -1].softmax(0).detach() for prompt in prompts]
    np.testing.assert_allclose(model.predict(prompts), np.stack(singly), atol=1e-5)
    shared = batching.last_logits(model, prompts).softmax(1)  # with no check to fall back on
    np.testing.assert_allclose(shared, np.stack(singly), atol=1e-5)


def test_the_transformer_as_it_ships_takes_the_shortcut(model):
    """After an edit that the shortcut can follow, copy the new value into batching.UNEDITED."""
    assert digest(batching.MODEL_CODE) == batching.UNEDITED
    assert isinstance(batching.fast(model), batching.Shortcut)


class LateClamp(Transformer):
    def forward(self, ids):
        x = self.embedding(ids) + self.position_code(torch.arange(ids.shape[1]).clamp(max=94))
        for block in self.blocks:
            x = block(x, self.attention_mask(ids.shape[1]))
        return self.final_norm(x) @ self.embedding.weight.T


def cut_long_prompts(model, prompts, predict=Transformer.predict):
    return predict(model, [prompt[:1] + prompt[1:][-94:] for prompt in prompts])


EDITS = ["alibi", "learned", "forward", "predict", "one model's predict", "hook", "weights"]


@pytest.mark.parametrize("edit", [*EDITS, "heads", "eps", "global hook", "double"])
def test_a_table_shows_what_an_edited_models_own_predict_says(
    lab, model, monkeypatch, request, edit
):
    cells = lab.by_task_and_k(["cat"], [1, 32])
    prompts = [question.prompt for questions in cells.values() for question in questions]
    lab.memory = {}  # as in a sweep
    before = lab.probabilities(model, prompts)
    if edit == "predict":
        monkeypatch.setattr(Transformer, "predict", cut_long_prompts)
    elif edit == "one model's predict":
        model.predict = lambda prompts: cut_long_prompts(model, prompts)
    elif edit == "hook":
        model.blocks[-1].register_forward_hook(lambda _, __, x: x.flip(-1))
    elif edit == "weights":
        model.final_norm.weight.data.neg_()
    elif edit == "heads":
        model.blocks[0].attention.heads = 1
    elif edit == "eps":
        model.final_norm.eps = 10
    elif edit == "global hook":
        hook = torch.nn.modules.module.register_module_forward_hook(lambda _, __, x: x * 0.9)
        request.addfinalizer(hook.remove)
    elif edit == "double":
        model.double().final_norm.weight.data.neg_()
    else:
        architecture = {"alibi": Alibi, "learned": LearnedPositions, "forward": LateClamp}[edit]
        model = architecture(model.vocabulary, model.shape).eval()
    own = model.predict(prompts)
    assert not np.allclose(own, before, atol=1e-3)
    np.testing.assert_allclose(lab.probabilities(model, prompts), own, atol=1e-5)


def test_a_shortcut_that_is_wrong_at_one_length_is_not_used(lab, model, monkeypatch):
    prompts = [q.prompt for asked in lab.by_task_and_k(["cat"], [1, 8]).values() for q in asked]
    logits = batching.last_logits(model, prompts)
    logits[lab.trials :] *= -1
    monkeypatch.setattr(batching, "last_logits", lambda *_: logits)
    assert (lab.probabilities(model, prompts) == model.predict(prompts)).all()


def test_small_long_differs_from_large_only_in_width_and_depth():
    assert replace(SMALL_LONG.shape, width=128, layers=4) == LARGE.shape
    assert replace(SMALL_LONG, name="large", shape=LARGE.shape) == LARGE
    assert replace(SMALL, name="large", shape=LARGE.shape, steps=LARGE.steps) == LARGE


def test_nothing_is_built_into_the_start(world):
    """Two seeds share no structure, and no head starts by comparing or copying."""
    first, second = (starting_model(LARGE, world, seed, None).state_dict() for seed in (1, 2))

    def correlation(a, b):
        return abs(np.corrcoef(a.flatten(), b.flatten())[0, 1])

    for name, weight in first.items():
        if weight.ndim == 2 and weight.any():
            assert correlation(weight.abs(), second[name].abs()) < 0.05
        if name.endswith("query.weight"):
            assert not weight.any()
        if name == "blocks.0.attention.value.weight":
            assert correlation(weight.T, first[name.replace("value", "output")]) < 0.05


def test_the_schedule_by_hand():
    recipe = replace(TINY, steps=100, warmup_steps=10)
    factors = [recipe.schedule(done) for done in (0, 4, 9, 20, 60, 99)]
    assert factors == pytest.approx([0.1, 0.5, 1, 1, 0.5, 0.0125])


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
def test_training_leaves_the_callers_random_numbers_alone_and_needs_no_gradient_mode(world, mode):
    before = torch.get_rng_state()
    with mode():
        quiet = train(TINY, world)
    assert torch.equal(before, torch.get_rng_state())
    assert torch.equal(quiet.embedding.weight, train(TINY, world).embedding.weight)


def test_the_progress_bar_shows_the_loss(world, capsys):
    train(replace(TINY, steps=10), world)
    assert "loss=" in capsys.readouterr().err


def test_log_probability_is_the_chain_rule(world, model):
    prompt = ("<bos>", "hen", ":", "yes")
    steps = model.predict([prompt[:1], prompt[:2], prompt[:3]])
    expected = sum(
        np.log(p[world.vocabulary.index(w)]) for p, w in zip(steps, prompt[1:], strict=True)
    )
    assert script("01").model_log_probability(model, [prompt]) == pytest.approx(
        [expected], rel=1e-4
    )


def test_batches_hold_every_text_once(world):
    rng = Random(0)
    documents = [world.sample_document(rng) for _ in range(500)]
    cut = [[documents[row] for row in batch] for batch in batches(documents, tokens=200)]
    assert sorted(text for batch in cut for text in batch) == sorted(documents)
    assert all(len(set(map(len, batch))) == 1 and sum(map(len, batch)) <= 200 for batch in cut)


def test_a_vector_follows_torchs_adam():
    torch.manual_seed(0)
    ours, theirs = (torch.zeros(5, requires_grad=True) for _ in range(2))
    soap = Soap([ours], lr=TINY.vector_rate)
    adam = torch.optim.Adam([theirs], lr=TINY.vector_rate, betas=(0.8, 0.99))
    for gradient in torch.randn(20, 5):
        ours.grad, theirs.grad = gradient, gradient.clone()
        soap.step()
        adam.step()
    torch.testing.assert_close(ours, theirs)


def test_soap_takes_a_closure():
    weight = torch.ones(1, requires_grad=True)

    def closure():
        loss = 3 * weight.sum()
        loss.backward()
        return loss

    assert Soap([weight], lr=0.25).step(closure) == 3
    assert weight.item() == pytest.approx(0.75)


def test_a_matrix_moves_as_far_in_a_faint_direction_as_in_a_strong_one():
    torch.manual_seed(0)
    u, _, v = torch.linalg.svd(torch.randn(4, 4).double())
    weight = torch.zeros(4, 4).double().requires_grad_()
    weight.grad = u * torch.tensor([1, 0.3, 0.1, 0.01]) @ v
    Soap([weight], lr=TINY.matrix_rate, rotate=True).step()
    torch.testing.assert_close(weight, -TINY.matrix_rate * u @ v, atol=1e-5, rtol=0)


def test_every_parameter_trains(world):
    class Learned(Recipe):
        def architecture(self):
            return LearnedPositions

    recipe = Learned(**vars(TINY) | {"steps": 8, "weight_decay": 0, "warmup_steps": 0})
    before, after = (train(each, world).state_dict() for each in (replace(recipe, steps=0), recipe))
    assert {"positions.weight", "head.weight", "blocks.2.expand.weight"} < set(after)
    unmoved = [name for name in after if torch.equal(before[name], after[name])]
    assert all(name.endswith("key.bias") for name in unmoved)  # softmax cannot feel that one


@pytest.mark.parametrize(
    ("edit", "says"),
    [
        ({"steps": -1}, "steps=-1"),
        ({"steps": 1e3}, "whole number"),
        ({"corpus_size": 0}, "no documents"),
        ({"shape": Shape(30, 2)}, "heads divide"),
        ({"start": TINY}, "is a fine-tune"),
        ({"vector_rate": 1e30}, "lower its rates"),
    ],
)
def test_a_mistaken_recipe_is_named(world, edit, says):
    with pytest.raises(InputError, match=says):
        train(replace(TINY, **edit), world)


def test_the_distance_from_bayes_by_hand(world, model):
    model.embedding.weight.data.zero_()  # every word is then as likely
    document = ("<bos>", "cow", ":", "big", ";", "<eos>")
    (kl,) = distances({"bayes": Bayes(World({"size": 1}))}, {"even": model}, [document]).values()
    assert kl.value == pytest.approx(0.9 * np.log(0.9 * 86) + 0.1 * np.log(0.1 * 86))


def test_the_seed_decides_the_weights(world):
    recipe = replace(SMALL, steps=3, corpus_size=50)
    first, again, other = (train(recipe, world, seed).embedding.weight for seed in (1, 1, 2))
    assert torch.equal(first, again)
    assert not torch.equal(first, other)


@pytest.mark.slow
def test_the_large_model_learns_symbol_and_the_rare_flip_from_scratch(world, bayes):
    model, lab = train(LARGE, world, seed=11), Lab(world, trials=1000)
    cells = {"symbol": lab.questions("symbol", 16), "flip": lab.questions("size_flip", 8)}
    assert min(e.value for e in lab.accuracy(cells, {"large": model}).cells.values()) >= 0.95
    documents = [world.sample_document(lab.rng) for _ in range(1000)]
    assert distances({"bayes": bayes}, {"large": model}, documents)["bayes", "large"].value < 0.055
