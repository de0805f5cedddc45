"""How soon the large model learns symbol, beside a textbook baseline; and what a step costs.

python benchmarks/training.py steps       about 2 minutes
python benchmarks/training.py baseline    about 10 minutes
"""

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
WORLD = World()
HELD_OUT = Lab(WORLD, trials=200, seed=1_000_003).questions("symbol", 16)


class UntilSymbol(Recipe):
    def finished(self, model: Transformer, world: World, step: int) -> bool:
        return step % 25 == 0 and accuracy(model, HELD_OUT) >= TARGET


def shuffled_batches(model: Transformer, tokens: int) -> list[torch.Tensor]:
    rng = Random(0)
    cut = [model.encode(batch) for batch in batches(LARGE.documents(WORLD, rng), tokens)]
    return rng.sample(cut, len(cut))


def baseline() -> None:
    times = []
    for seed in range(1, 6):
        began = time.perf_counter()
        model = train(UntilSymbol("large", LARGE.shape), WORLD, seed)
        times.append(time.perf_counter() - began)
        score, steps = accuracy(model, HELD_OUT), model.origin["steps_trained"]
        print(
            f"recipe, seed {seed}: {score:.0%} after {steps} steps, {times[-1]:.0f} s", flush=True
        )

    # The same shape and corpus; torch's initialisation with small embeddings, AdamW, plain loss.
    torch.manual_seed(1)
    model = Transformer(WORLD.vocabulary, LARGE.shape)
    torch.nn.init.normal_(model.embedding.weight, std=LARGE.shape.width**-0.5)
    optimizer = torch.optim.AdamW(model.parameters(), betas=(0.9, 0.98), weight_decay=0.01)
    began, best = time.perf_counter(), 0.0
    for step, ids in enumerate(cycle(shuffled_batches(model, tokens=1728)), start=1):
        optimizer.param_groups[0]["lr"] = 1e-3 * min(1, step / 100)
        optimizer.zero_grad()
        model.losses(ids).mean().backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        if step % 100 == 0:
            best, elapsed = max(best, accuracy(model, HELD_OUT)), time.perf_counter() - began
            if best >= TARGET or elapsed > CUT_OFF * statistics.median(times):
                break
    ratio = elapsed / statistics.median(times)
    print(f"baseline: at best {best:.0%} in {step} steps, {elapsed:.0f} s ({ratio:.1f} x median)")


def steps() -> None:
    began = time.perf_counter()
    model = train(LARGE, WORLD, seed=1)
    whole = time.perf_counter() - began
    symbol = accuracy(model, HELD_OUT)

    some = shuffled_batches(model, LARGE.batch_tokens)[:300]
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
