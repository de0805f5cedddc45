"""The world of notes 0.3: tasks, catalogue, sample documents and models."""

import json
import textwrap
from argparse import Namespace

from icl_lab import flags
from icl_lab.display.layout import Record, bullets, heading, layout, paragraph, print_records
from icl_lab.display.remarks import about_model, about_training
from icl_lab.lab import Lab
from icl_world import COLUMNS, LARGE, SMALL, SYMBOLS, World, normalised


def add_flags(parser: flags.Parser) -> None:
    flags.add(parser, "--format", *flags.WORLD, "--shipped")


def main(chosen: Namespace) -> None:
    lab = flags.lab_from(chosen)
    nouns = labelled_nouns(lab.world)
    if chosen.format == "json":
        priors = normalised(lab.world.priors)
        described = {"noise": lab.world.noise, "priors": priors, "symbols": SYMBOLS, "nouns": nouns}
        print(json.dumps(described))
    elif chosen.format == "csv":
        print_records([{"noun": noun, **labels} for noun, labels in nouns.items()], "csv")
    else:
        print_pages(lab, chosen.format)


def labelled_nouns(world: World) -> dict[str, Record]:
    named = [world.concepts_of(task)[0] for task in world.priors if task != "symbol"]
    return {
        noun: {"category": facts["category"]} | {one.task: one.label_of[noun] for one in named}
        for noun, facts in world.nouns.items()
    }


def labels_of(task: str, world: World) -> list[str]:
    concepts = world.concepts_of(task)
    return list(dict.fromkeys(label for theta in concepts for label in theta.label_space))


def print_pages(lab: Lab, format: str) -> None:
    world = lab.world

    def section(title: str, *parts: str) -> None:
        print(heading(title, format), *parts, sep="\n\n", end="\n\n", flush=True)

    tasks = [["task", "labels", "concepts", "prior"]]
    for task, share in normalised(world.priors).items():
        concepts = world.concepts_of(task)
        labels = labels_of(task, world)
        tasks.append([task, " ".join(labels), str(len(concepts)), f"{share:.3f}"])
    summary = f"{len(world.concept_priors)} concepts. A label is noise with chance {world.noise}."
    section("Tasks (notes 0.3)", layout(tasks, format, 2), paragraph(summary, format))

    catalogue = [
        ["noun", *COLUMNS],
        *([noun, *facts.values()] for noun, facts in world.nouns.items()),
    ]
    section(f"Catalogue: {len(world.nouns)} nouns", layout(catalogue, format, len(catalogue[0])))

    shares = ", ".join(f"'{name}' {share:.0%}" for name, share in normalised(world.formats).items())
    samples = [
        textwrap.shorten(" ".join(world.sample_document(lab.rng)), 96, placeholder=" ...")
        for _ in range(6)
    ]
    section("Documents", paragraph(f"Formats: {shares}.", format), bullets(samples, format))

    models = [about_model(lab.model(recipe)) for recipe in (SMALL, LARGE)]
    section("Models", bullets([*models, *about_training(lab)], format))
