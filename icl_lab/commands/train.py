"""Train every model again. The new weights go to the cache, where --retrain finds them."""

import time
from argparse import Namespace
from dataclasses import replace
from pathlib import Path

from icl_lab import flags
from icl_lab.display.sentences import translated
from icl_lab.remarks import about_model
from icl_lab.scripts import all_recipes
from icl_world import Recipe, Transformer, require_writable, save, say


def add_flags(parser: flags.Parser) -> None:
    also = "also save them here; `--out checkpoints` in a clone replaces the shipped weights"
    parser.add_argument("--out", type=Path, metavar="DIR", help=also)
    flags.add(parser, *flags.WORLD, "--train-seed", "--device", "--lang", "--output")


def main(chosen: Namespace) -> None:
    if chosen.out:
        require_writable(chosen.out, "give --out another folder")
    began = time.perf_counter()
    lab = replace(flags.lab_from(chosen), retrain=True)
    models: dict[Recipe, Transformer] = {}
    for recipe in sorted(all_recipes(), key=lambda recipe: bool(recipe.start)):
        start = None
        if recipe.start:
            start = models.get(recipe.start) or lab.model(recipe.start)
        models[recipe] = lab.load(recipe, start, use_cache=False)
    for recipe, model in models.items():
        print(translated(about_model(model), lab.lang))
        if chosen.out:  # only now, so that an interrupted training leaves the old set whole
            save(model, chosen.out / f"{recipe.name}.npz")
    seconds = time.perf_counter() - began
    print(translated(say("Trained {} models in {:.0f} s.", len(models), seconds), lab.lang))
