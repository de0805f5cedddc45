"""Train every model again. The new weights go to the cache, where --retrain finds them."""

import io
import multiprocessing
import signal
import sys
import time
from argparse import Namespace
from dataclasses import replace
from pathlib import Path

import torch

from icl_lab import flags
from icl_lab.lab import Lab
from icl_lab.output import notice
from icl_lab.remarks import about_model
from icl_lab.scripts import all_recipes
from icl_world import Recipe, require_writable, save


def add_flags(parser: flags.Parser) -> None:
    also = "also save them here; `--out checkpoints` in a clone replaces the shipped weights"
    parser.add_argument("--out", type=Path, metavar="DIR", help=also)
    flags.add(parser, *flags.WORLD, "--train-seed", "--device")


def main(chosen: Namespace) -> None:
    lab = training_lab(chosen)
    if chosen.out:
        require_writable(chosen.out, "give --out another folder")
    began = time.perf_counter()
    first, *others = [recipe for recipe in all_recipes() if not recipe.start]
    train_side_by_side(lab, first, [recipe.name for recipe in others], chosen)
    models = {}
    for recipe in all_recipes():
        lab.use_cache = recipe in others  # the second process has just put those there
        models[recipe.name] = lab.model(recipe)
        print(about_model(models[recipe.name]), flush=True)
    if chosen.out:  # only now, so that an interrupted run leaves the old set whole
        for name, model in models.items():
            save(model, chosen.out / f"{name}.npz")
    print(f"Trained {len(models)} models in {time.perf_counter() - began:.0f} s.")


def training_lab(chosen: Namespace) -> Lab:
    return replace(flags.lab_from(chosen), retrain=True, use_cache=False)


def train_side_by_side(lab: Lab, first: Recipe, others: list[str], chosen: Namespace) -> None:
    """Two processes with half of the cores each are faster than all cores on one small model."""
    cores = torch.get_num_threads()
    half = max(1, cores // 2)
    notice(f"While {first.name} trains, a second process trains: {', '.join(others)}")
    with multiprocessing.get_context("spawn").Pool(1) as pool:  # leaving it stops the process
        second = pool.apply_async(train_quietly, (others, chosen, half))
        torch.set_num_threads(half)
        try:
            lab.model(first)
        finally:
            torch.set_num_threads(cores)
        second.get()


def train_quietly(names: list[str], chosen: Namespace, threads: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the first process answers Ctrl-C
    sys.stderr = io.StringIO()  # two progress bars would write over each other
    torch.set_num_threads(threads)
    lab = training_lab(chosen)
    for recipe in all_recipes():
        if recipe.name in names:
            lab.model(recipe)
