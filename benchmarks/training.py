"""How soon the large model learns symbol, beside a textbook baseline; and what a step costs.

python benchmarks/training.py steps       about 2 minutes
python benchmarks/training.py baseline    about 20 minutes
"""

import math
import statistics
import sys
import time
from itertools import cycle
from random import Random

import torch

from icl_lab.lab import Lab
from icl_world import LARGE, Recipe, Transformer, World, accuracy, batches, train

TARGET = 0.95  # on symbol at k=16
CUT_OFF = 10  # the baseline gets this many times the recipe's median time
SEEDS = range(1, 6)
WORLD = World()
HELD_OUT = Lab(WORLD, trials=200, seed=1_000_003).questions("symbol", 16)


class Race:
    """One run towards the target. The clock stops while the model is being examined."""

    def __init__(self, limit: float = math.inf) -> None:
        self.limit, self.since = limit, time.perf_counter()
        self.seconds, self.best, self.steps = 0.0, 0.0, 0

    def over(self, model: Transformer, step: int) -> bool:
        if step % 25:
            return False
        self.seconds += time.perf_counter() - self.since
        self.best, self.steps = max(self.best, accuracy(model, HELD_OUT)), step
        self.since = time.perf_counter()
        return self.best >= TARGET or self.seconds > self.limit

    def __str__(self) -> str:
        return f"at best {self.best:.0%} in {self.steps} steps, {self.seconds:.1f} s"


def shuffled_batches(model: Transformer, tokens: int, seed: int) -> list[torch.Tensor]:
    rng = Random(f"training {seed}")  # the corpus that train() draws
    cut = [model.encode(batch) for batch in batches(LARGE.documents(WORLD, rng), tokens)]
    return rng.sample(cut, len(cut))


def our_recipe(seed: int) -> Race:
    race = Race()

    class UntilSymbol(Recipe):
        def finished(self, model: Transformer, world: World, step: int) -> bool:
            return race.over(model, step)

    train(UntilSymbol("large", LARGE.shape), WORLD, seed)
    return race


def textbook_recipe(seed: int, limit: float) -> Race:
    """The same shape and corpus; torch's start with small embeddings, AdamW, next-token loss."""
    race = Race(limit)
    torch.manual_seed(seed)
    model = Transformer(WORLD.vocabulary, LARGE.shape)
    torch.nn.init.normal_(model.embedding.weight, std=LARGE.shape.width**-0.5)
    optimizer = torch.optim.AdamW(model.parameters(), betas=(0.9, 0.98), weight_decay=0.01)
    for step, ids in enumerate(cycle(shuffled_batches(model, 1728, seed)), start=1):
        optimizer.param_groups[0]["lr"] = 1e-3 * min(1, step / 100)
        optimizer.zero_grad()
        model.losses(ids).mean().backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        if race.over(model, step):
            break
    return race


def baseline() -> None:
    times = []
    for seed in SEEDS:
        race = our_recipe(seed)
        times.append(race.seconds)
        print(f"recipe, seed {seed}: {race}", flush=True)
    median = statistics.median(times)
    for seed in SEEDS:
        race = textbook_recipe(seed, limit=CUT_OFF * median)
        print(f"baseline, seed {seed}: {race} ({race.seconds / median:.1f} x median)", flush=True)


def steps() -> None:
    began = time.perf_counter()
    model = train(LARGE, WORLD, seed=1)
    whole = time.perf_counter() - began
    symbol = accuracy(model, HELD_OUT)

    some = shuffled_batches(model, LARGE.batch_tokens, seed=1)[:300]
    began = time.perf_counter()
    for ids in some:
        model.zero_grad()
        LARGE.loss(model, ids).backward()
    passes = (time.perf_counter() - began) * LARGE.steps / len(some)
    print(f"{torch.backends.cpu.get_cpu_capability()}: training {whole:.0f} s, symbol {symbol:.0%}")
    print(f"forward and backward alone {passes:.0f} s; ratio {whole / passes:.2f}")


if __name__ == "__main__":
    benchmarks = {"steps": steps, "baseline": baseline}
    if len(sys.argv) != 2 or sys.argv[1] not in benchmarks:
        sys.exit(__doc__)
    benchmarks[sys.argv[1]]()
