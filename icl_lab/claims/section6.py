"""Notes 6: chains of thought."""

from icl_lab.claims.checks import Claim, Claims, Lesson, Sheet, span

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
        f"the direct prompt scores {span(direct)} and the chain {span(chains)}",
    )
    direct = [right["direct", "local_direct", nouns] for nouns in HALVES]
    yield Lesson(
        22,
        "with direct examples in training, no chain is needed",
        [reading.at_least(0.9) for reading in direct],
        f"the direct prompt then scores {span(direct)}",
    )

    checks = [right["direct", "local", nouns].at_most(0.05) for nouns in HALVES]
    yield Claim("on local data a direct answer fails", checks, "0%")
    checks = [category["direct", "local", nouns].at_least(0.9) for nouns in HALVES]
    yield Claim("what the model says instead is the category", checks, "")
    checks = [right["cot", "local", nouns].at_least(0.95) for nouns in HALVES]
    yield Claim("on local data a chain succeeds, on unseen nouns too", checks, "100%")
    checks = [right["direct", "local_direct", nouns].at_least(0.95) for nouns in HALVES]
    yield Claim("direct examples make the chain needless", checks, "100%")
    chain = right["cot", "local_direct", "unseen"]
    yield Claim(
        "with direct examples the chain often fails on unseen nouns", chain.about(0.535), "53.5%"
    )


def about_careless_chains(sheet: Sheet) -> Claims:
    right = sheet.of("small")
    gap = right["direct", "careless", "seen"] - right["cot", "careless", "seen"]
    yield Claim("a direct answer beats the chain", gap.above(0))
