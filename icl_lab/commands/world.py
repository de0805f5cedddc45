"""The world of notes 0.3: tasks, catalogue, sample documents and models."""

import json
import textwrap
from argparse import Namespace

from icl_lab import flags
from icl_lab.display.layout import Grid, Record, bullets, heading, layout, paragraph, print_records
from icl_lab.display.sentences import gloss, joined, translated
from icl_lab.lab import Lab
from icl_lab.remarks import about_model, about_training
from icl_lab.world_words import glossed, labels_of, phrase_for
from icl_world import COLUMNS, LARGE, NULL, SMALL, SYMBOLS, VERBS, World, normalised, say


def add_flags(parser: flags.Parser) -> None:
    flags.add(parser, "--lang", *flags.OUTPUT, *flags.WORLD, "--shipped")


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


def print_pages(lab: Lab, format: str) -> None:
    world = lab.world
    lang = lab.lang

    def section(title: str, *parts: str) -> None:
        print(heading(translated(title, lang), format), *parts, sep="\n\n", end="\n\n", flush=True)

    def text(sentence: str) -> str:
        return paragraph(translated(sentence, lang), format)

    tasks: Grid = [[say("task"), say("asks"), say("labels"), say("concepts"), say("prior")]]
    labels: dict[str, None] = {}
    for task, share in normalised(world.priors).items():
        own = labels_of(task, world)
        count = len(world.concepts_of(task))
        tasks.append([task, phrase_for(task, world), " ".join(own), str(count), f"{share:.3f}"])
        labels |= dict.fromkeys(own)
    facts = len(world.concept_priors), world.noise
    parts = [layout(tasks, format, 3, lang), text(say("{} concepts. The noise is {}.", *facts))]
    words = [*labels, *VERBS.values(), NULL]
    if meanings := [glossed(word, lang) for word in words if gloss(word, lang)]:
        parts.append(text(say("The labels mean: {}.", joined(meanings, ", "))))
    section(say("Tasks (notes 0.3)"), *parts)

    catalogue: Grid = [[say("noun"), *(glossed(column, lang) for column in COLUMNS)]]
    for noun, values in world.nouns.items():
        catalogue.append([glossed(word, lang) for word in (noun, *values.values())])
    title = say("Catalogue: {} nouns", len(world.nouns))
    section(title, layout(catalogue, format, len(catalogue[0]), lang))

    shares = ", ".join(f"'{name}' {share:.0%}" for name, share in normalised(world.formats).items())
    documents = [" ".join(world.sample_document(lab.rng)) for _ in range(6)]
    samples = [textwrap.shorten(document, 96, placeholder=" ...") for document in documents]
    section(
        say("Documents"), text(say("Shares of the corpus: {}.", shares)), bullets(samples, format)
    )

    models = [about_model(lab.model(recipe)) for recipe in (SMALL, LARGE)]
    lines = [translated(line, lang) for line in (*models, *about_training(lab))]
    section(say("Models"), bullets(lines, format))
