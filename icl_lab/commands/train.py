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
from icl_lab.output import notice
from icl_lab.remarks import about_model
from icl_lab.scripts import all_recipes
from icl_world import require_writable, save


def add_flags(parser: flags.Parser) -> None:
    also = "also save them here; `--out checkpoints` in a clone replaces the shipped weights"
    parser.add_argument("--out", type=Path, metavar="DIR", help=also)
    flags.add(parser, *flags.WORLD, "--train-seed", "--device")


def main(chosen: Namespace) -> None:
    if chosen.out:
        require_writable(chosen.out, "give --out another folder")
    began = time.perf_counter()
    names = [recipe.name for recipe in all_recipes()]
    cores = torch.get_num_threads()
    train(names[:1], chosen, cores)  # large, from which the fine-tunes start

    # The others are too small to use many cores well, so two processes share them.
    ours, theirs = names[1::2], names[2::2]
    half = max(1, cores // 2)
    notice(f"A second process trains: {', '.join(theirs)}")
    with multiprocessing.get_context("spawn").Pool(1) as pool:  # leaving it stops the process
        second = pool.apply_async(train_quietly, (theirs, chosen, half))
        train(ours, chosen, half)
        second.get()
    torch.set_num_threads(cores)

    lab = replace(flags.lab_from(chosen), retrain=True)
    for recipe in all_recipes():
        model = lab.model(recipe)  # from the cache
        print(about_model(model))
        if chosen.out:  # only now, so that an interrupted training leaves the old set whole
            save(model, chosen.out / f"{recipe.name}.npz")
    print(f"Trained {len(names)} models in {time.perf_counter() - began:.0f} s.")


def train(names: list[str], chosen: Namespace, threads: int) -> None:
    torch.set_num_threads(threads)
    lab = replace(flags.lab_from(chosen), retrain=True)
    for recipe in all_recipes():
        if recipe.name in names:
            lab.load(recipe, use_cache=False)


def train_quietly(names: list[str], chosen: Namespace, threads: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the first process answers Ctrl-C
    sys.stderr = io.StringIO()  # two progress bars would write over each other
    train(names, chosen, threads)
