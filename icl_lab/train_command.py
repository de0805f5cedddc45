"""Train every model again. The new weights go to the cache, where --retrain finds them."""

import time
from collections.abc import Sequence
from pathlib import Path

from icl_lab import flags
from icl_lab.lab import describe_model
from icl_lab.scripts import all_recipes
from icl_world import require_writable, save, trained_model


def main(parser: flags.Parser, arguments: Sequence[str]) -> None:
    parser.add_argument(
        "--out",
        type=Path,
        metavar="DIR",
        help="also save them here; `--out checkpoints` in a clone replaces the shipped weights",
    )
    flags.add_world_flags(parser)
    flags.add_training_flags(parser, retrain=False)
    chosen = parser.parse_args(arguments)
    lab = flags.lab_from(chosen)
    if chosen.out:
        require_writable(chosen.out, "give --out another folder")

    models, began = {}, time.perf_counter()
    for recipe in all_recipes():
        models[recipe.name] = trained_model(
            recipe, lab.world, seed=lab.train_seed, retrain=True, use_cache=False, device=lab.device
        )
        print(describe_model(models[recipe.name]), flush=True)
    if chosen.out:  # only now, so that an interrupted run leaves the old set whole
        for name, model in models.items():
            save(model, chosen.out / f"{name}.npz")
    print(f"Trained {len(models)} models in {time.perf_counter() - began:.0f} s.")
