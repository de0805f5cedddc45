"""Train every model again. The new weights go to the cache, where --retrain finds them."""

import time
from argparse import Namespace
from dataclasses import replace
from pathlib import Path

from icl_lab import flags
from icl_lab.remarks import about_model
from icl_lab.scripts import all_recipes
from icl_world import require_writable, save


def add_flags(parser: flags.Parser) -> None:
    also = "also save them here; `--out checkpoints` in a clone replaces the shipped weights"
    parser.add_argument("--out", type=Path, metavar="DIR", help=also)
    flags.add(parser, *flags.WORLD, "--train-seed", "--device")


def main(chosen: Namespace) -> None:
    lab = replace(flags.lab_from(chosen), retrain=True, use_cache=False)
    if chosen.out:
        require_writable(chosen.out, "give --out another folder")
    began = time.perf_counter()
    for recipe in all_recipes():
        print(about_model(lab.model(recipe)), flush=True)
    if chosen.out:  # only now, so that an interrupted run leaves the old set whole
        for recipe, model in lab.loaded.items():
            save(model, chosen.out / f"{recipe.name}.npz")
    print(f"Trained {len(lab.loaded)} models in {time.perf_counter() - began:.0f} s.")
