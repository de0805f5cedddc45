"""Notes 2: in-context learning as inference."""

from itertools import pairwise, product

from icl_lab.claims.checks import Claim, Claims, Conclusion, Lesson, Sheet
from icl_lab.claims.readings import span
from icl_world import say

TRAINED_SHOTS = (1, 2, 4, 8, 16)


def about_posterior(sheet: Sheet) -> Claims:
    p = sheet.of("bayes", "probability")
    animal = p["animal", 1, "carrot:no"], p["animal", 2, "hen:yes"]
    yield Conclusion(
        "the first label picks the label space, and the next labels pick the task",
        [(animal[1] - animal[0]).above(0), animal[1].above(0.5)],
        say("animal has {} after carrot:no and {} after hen:yes", *animal),
    )

    tie = [p[task, 1, "carrot:no"].about(0.5, within=0.01) for task in ("animal", "flower")]
    yield Claim("carrot:no leaves animal and flower tied", tie, "0.50 each")
    yield Claim("hen:yes then decides for animal", animal[1].about(0.9, within=0.01), "0.90")


def about_shots(sheet: Sheet) -> Claims:
    small, large, bayes = everyone = sheet.small_large_bayes()
    after_one = [p[task, 1] for p in everyone for task in ("cat", "size")]
    yield Lesson(
        1,
        "one demonstration is enough if a task has its own labels",
        [reading.at_least(0.9) for reading in after_one],
        say("all three score {} on cat and size at k=1", span(after_one)),
    )

    both = "animal+flower"
    checks = [(bayes[both, b] - bayes[both, a]).at_least(0) for a, b in pairwise(TRAINED_SHOTS)]
    checks.append((bayes[both, 8] - bayes[both, 1]).above(0))
    checks += [(large[both, k] - bayes[both, k]).about(0, within=0.05) for k in (4, 8, 16)]
    checks.append((bayes[both, 8] - small[both, 8]).at_least(0.1))
    numbers = bayes[both, 1], bayes[both, 8], large[both, 8], small[both, 8]
    yield Lesson(
        2,
        "tasks that share their labels need more demonstrations, and small does not use them",
        checks,
        say(
            "on {}, Bayes goes from {} at k=1 to {} at k=8, where large has {} and small {}",
            both,
            *numbers,
        ),
    )

    cell = "symbol", 16
    yield Lesson(
        3,
        "only large reads a new mapping from the prompt",
        [large[cell].at_least(0.95), small[cell].at_most(0.45)],
        say("on symbol at k=16, large scores {} and small {}", large[cell], small[cell]),
    )

    checks = [(model["cat", 16] - model["cat", 32]).at_least(0.3) for model in (small, large)]
    checks.append((bayes["cat", 16] - bayes["cat", 32]).at_most(0.05))
    at_32 = [p["cat", 32] for p in everyone]
    yield Lesson(
        4,
        "the models fail on prompts longer than those in training, and Bayes does not",
        checks,
        say("on cat at k=32, small scores {}, large {} and Bayes {}", *at_32),
    )

    for who, predictors in ("Bayes", [bayes]), ("both models", [small, large]):
        checks = [p[task, 1].at_least(0.95) for p in predictors for task in ("cat", "size")]
        yield Claim(f"one demonstration gives cat and size away to {who}", checks, "100%")
    for task in "animal", "flower", "symbol":
        checks = [(bayes[task, b] - bayes[task, a]).at_least(0.02) for a, b in pairwise((1, 2, 8))]
        yield Claim(f"Bayes rises with k on {task}", checks)
    yes_no = list(product(("animal", "flower"), TRAINED_SHOTS))
    checks = [(large[cell] - bayes[cell]).about(0) for cell in yes_no]
    yield Claim("large stays close to Bayes on animal and flower", checks)
    checks = [small[task, k].between(0.7, 0.9) for task, k in yes_no if k >= 8]
    yield Claim("small levels off on animal and flower", checks, "70-90%")
    checks = [small["symbol", k].about(0.3) for k in TRAINED_SHOTS]
    yield Claim("small stays low on symbol", checks, "about 30%")


def about_formats(sheet: Sheet) -> Claims:
    accuracy, perplexity = sheet.of("large"), sheet.of("large", "perplexity")
    seen = usual, *rarer = "x : y ;", "x -> y ,", "x = y |"
    pairing, marks = "x : y ,", "x => y water"
    checks = [(perplexity[b] / perplexity[a]).above(1) for a, b in pairwise(seen)]
    checks.append((perplexity[pairing] / perplexity[usual]).at_least(3))
    checks.append((accuracy[pairing] - accuracy[usual]).about(0, within=0.05))
    checks.append((perplexity[marks] / perplexity[usual]).at_least(10))
    checks.append(accuracy[marks].at_most(0.5))
    cases = []
    for format in usual, pairing, marks:
        cases.append(say("{} and {} in '{}'", perplexity[format], accuracy[format], format))
    evidence = say("large's perplexity and accuracy are {}; {}; {}", *cases)
    yield Lesson(5, "perplexity rises long before accuracy falls", checks, evidence)

    checks = [(accuracy[format] - accuracy[usual]).about(0, within=0.05) for format in rarer]
    yield Claim("large is as accurate in all seen formats", checks)
    checks = [(perplexity[b] / perplexity[a]).between(1.001, 1.5) for a, b in pairwise(seen)]
    yield Claim("large's perplexity is slightly higher in a rarer format", checks)
    checks = [(perplexity[pairing] / perplexity[usual]).at_least(10)]
    yield Claim("an unseen pairing multiplies large's perplexity", checks, "by 10 to 20")
    checks = [perplexity[marks].at_least(1000)]
    yield Claim("unseen marks send large's perplexity soaring", checks, "past 1000")


def about_training_length(sheet: Sheet) -> Claims:
    from_bayes = {name: sheet.of(name, "kl")[()] for name in ("small", "large")}
    from_labels = {name: sheet.of(name, "kl_labels_only")[()] for name in ("small", "large")}
    small_gap, large_gap = (from_bayes[name] - from_labels[name] for name in ("small", "large"))
    yield Conclusion(
        "small uses only the most obvious cue, and large is nearly Bayes",
        [small_gap.above(0), large_gap.at_most(0), from_bayes["large"].at_most(0.06)],
        say(
            "small's distance is {} from labels_only and {} from Bayes; large's is {} and {}",
            from_labels["small"],
            from_bayes["small"],
            from_labels["large"],
            from_bayes["large"],
        ),
    )
    symbol = [sheet.of(name)["symbol", 16] for name in ("small", "small_long", "large")]
    yield Conclusion(
        "with large's recipe, small's size is enough for symbol",
        [symbol[0].at_most(0.45), symbol[1].at_least(0.9), symbol[2].at_least(0.9)],
        say("at k=16, small scores {}, small_long {} and large {}", *symbol),
    )
