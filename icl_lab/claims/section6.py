"""Notes 6: chains of thought."""

from icl_lab.claims.checks import Claim, Claims, Conclusion, Lesson, Sheet
from icl_lab.claims.readings import span
from icl_world import say

HALVES = ("seen", "unseen")


def about_chain_of_thought(sheet: Sheet) -> Claims:
    right, category = sheet.of("small"), sheet.of("small", "says_category")
    direct = [right["direct", "local", nouns] for nouns in HALVES]
    chains = [right["cot", "local", nouns] for nouns in HALVES]
    checks = [reading.at_most(0.05) for reading in direct]
    checks += [reading.at_least(0.95) for reading in chains]
    yield Lesson(
        21,
        "on local data only the chain succeeds",
        checks,
        say("the direct prompt scores {} and the chain {}", span(direct), span(chains)),
    )
    direct = [right["direct", "local_direct", nouns] for nouns in HALVES]
    yield Lesson(
        22,
        "with direct examples in training, no chain is needed",
        [reading.at_least(0.9) for reading in direct],
        say("the direct prompt then scores {}", span(direct)),
    )

    checks = [category["direct", "local", nouns].at_least(0.9) for nouns in HALVES]
    yield Claim("what the model says instead is the category", checks)
    checks = [reading.at_least(0.95) for reading in direct]
    yield Claim("direct examples make the chain needless", checks, "100%")
    chain = right["cot", "local_direct", "unseen"].about(0.535)
    yield Claim("with direct examples the chain often fails on unseen nouns", chain, "53.5%")


def about_zero_shot(sheet: Sheet) -> Claims:
    right = sheet.of("small")
    no_cue, cue = right["no_cue", "unseen"], right["cue", "unseen"]
    yield Conclusion(
        "a cue starts a chain with no example",
        [no_cue.at_most(0.5), cue.at_least(0.9)],
        say("on unseen nouns, the model scores {} without it and {} with it", no_cue, cue),
    )
