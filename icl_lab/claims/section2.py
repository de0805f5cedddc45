"""Notes 2: in-context learning as inference."""

from itertools import pairwise, product

from icl_lab.claims.checks import Claim, Claims, Conclusion, Lesson, Sheet, span

TRAINED_SHOTS = (1, 2, 4, 8, 16)


def about_posterior(sheet: Sheet) -> Claims:
    p = sheet.of("bayes", "probability")
    animal = p["animal", 1, "carrot:no"], p["animal", 2, "hen:yes"]
    yield Conclusion(
        "the first label picks the label space, and the next labels pick the task",
        [(animal[1] - animal[0]).above(0), animal[1].above(0.5)],
        f"animal has {animal[0].number} after carrot:no and {animal[1].number} after hen:yes",
    )

    tie = [p[task, 1, "carrot:no"].about(0.5, within=0.01) for task in ("animal", "flower")]
    yield Claim("carrot:no leaves animal and flower tied", tie, "0.50 each")
    decided = p["animal", 2, "hen:yes"].about(0.9, within=0.01)
    yield Claim("hen:yes then decides for animal", decided, "0.90")


def lessons_of_shots(sheet: Sheet) -> Claims:
    small, large, bayes = sheet.small_large_bayes()
    after_one = [p[task, 1] for p in (small, large, bayes) for task in ("cat", "size")]
    yield Lesson(
        1,
        "one demonstration is enough if a task has its own labels",
        [reading.at_least(0.9) for reading in after_one],
        f"all three score {span(after_one)} on cat and size at k=1",
    )

    both = "animal+flower"
    checks = [(bayes[both, b] - bayes[both, a]).at_least(0) for a, b in pairwise(TRAINED_SHOTS)]
    checks.append((bayes[both, 8] - bayes[both, 1]).above(0))
    checks += [(large[both, k] - bayes[both, k]).about(0, within=0.05) for k in (4, 8, 16)]
    checks.append((bayes[both, 8] - small[both, 8]).at_least(0.1))
    yield Lesson(
        2,
        "tasks that share their labels need more demonstrations, and small does not use them",
        checks,
        f"on {both}, Bayes goes from {bayes[both, 1].number} at k=1 to {bayes[both, 8].number} at "
        f"k=8, where large has {large[both, 8].number} and small {small[both, 8].number}",
    )

    cell = "symbol", 16
    reads = large[cell].at_least(0.95)
    why = "Under a few training seeds, large does not learn symbol in time; try --train-seed."
    yield Lesson(
        3,
        "only large reads a new mapping from the prompt",
        [reads, small[cell].at_most(0.45)],
        f"on symbol at k=16, large scores {large[cell].number} and small {small[cell].number}",
        "" if reads.as_measured else why,
    )

    checks = [(model["cat", 16] - model["cat", 32]).at_least(0.3) for model in (small, large)]
    checks.append((bayes["cat", 16] - bayes["cat", 32]).at_most(0.05))
    cell = "cat", 32
    yield Lesson(
        4,
        "the models fail on prompts longer than those in training, and Bayes does not",
        checks,
        f"on cat at k=32, small scores {small[cell].number}, large {large[cell].number} "
        f"and Bayes {bayes[cell].number}",
    )


def about_shots(sheet: Sheet) -> Claims:
    yield from lessons_of_shots(sheet)
    small, large, bayes = sheet.small_large_bayes()
    for who, predictors in ("Bayes", [bayes]), ("both models", [small, large]):
        checks = [p[task, 1].at_least(0.95) for p in predictors for task in ("cat", "size")]
        yield Claim(f"one demonstration gives cat and size away to {who}", checks, "100%")
    for task in "animal", "flower", "symbol":
        checks = [(bayes[task, b] - bayes[task, a]).at_least(0.02) for a, b in pairwise((1, 2, 8))]
        yield Claim(f"Bayes rises with k on {task}", checks, "")
    yes_no = list(product(("animal", "flower"), TRAINED_SHOTS))
    checks = [(large[cell] - bayes[cell]).about(0) for cell in yes_no]
    yield Claim("large stays close to Bayes on animal and flower", checks, "")
    checks = [small[task, k].between(0.7, 0.9) for task, k in yes_no if k >= 8]
    yield Claim("small levels off on animal and flower", checks, "70-90%")
    checks = [large["symbol", 16].at_least(0.95)]
    yield Claim("large catches up with Bayes on symbol at k=16", checks, "99%")
    checks = [small["symbol", k].about(0.3) for k in TRAINED_SHOTS]
    yield Claim("small stays low on symbol", checks, "about 30%")
    checks = [
        p[task, 32].at_most(0.65) for p in (small, large) for task in ("cat", "size", "symbol")
    ]
    yield Claim("both models collapse at k=32 on cat, size and symbol", checks, "")
    checks = [(bayes[t, 32] - bayes[t, 16]).at_least(-0.03) for t, k in list(bayes) if k == 32]
    yield Claim("Bayes is no worse at k=32", checks, "")
    checks = [small["symbol", k].at_most(0.45) for k in TRAINED_SHOTS]
    yield Claim("small never gets past 45% on symbol", checks)


def about_formats(sheet: Sheet) -> Claims:
    accuracy, perplexity = sheet.of("large"), sheet.of("large", "perplexity")
    seen = usual, *rarer = "x : y ;", "x -> y ,", "x = y |"
    pairing, marks = "x : y ,", "x => y water"
    checks = [(perplexity[b] / perplexity[a]).above(1) for a, b in pairwise(seen)]
    checks.append((perplexity[pairing] / perplexity[usual]).at_least(3))
    checks.append((accuracy[pairing] - accuracy[usual]).about(0, within=0.05))
    checks.append((perplexity[marks] / perplexity[usual]).at_least(10))
    checks.append(accuracy[marks].at_most(0.5))
    yield Lesson(
        5,
        "perplexity rises long before accuracy falls",
        checks,
        f"large's perplexity is {span(perplexity[each] for each in seen)} in the known formats, "
        f"{perplexity[pairing].number} with a new pair of marks "
        f"(accuracy {accuracy[pairing].number}), and {perplexity[marks].number} with new marks "
        f"(accuracy {accuracy[marks].number})",
    )

    checks = [(accuracy[format] - accuracy[usual]).about(0, within=0.05) for format in rarer]
    yield Claim("large is as accurate in all seen formats", checks, "")
    checks = [(perplexity[b] / perplexity[a]).between(1.001, 1.5) for a, b in pairwise(seen)]
    yield Claim("large's perplexity is slightly higher in a rarer format", checks, "")
    checks = [(perplexity[pairing] / perplexity[usual]).at_least(10)]
    yield Claim("an unseen pairing multiplies large's perplexity", checks, "by 10 to 20")
    checks = [(accuracy[pairing] - accuracy[usual]).about(0, within=0.05)]
    yield Claim("an unseen pairing leaves large's accuracy alone", checks, "")
    checks = [perplexity[marks].at_least(1000)]
    yield Claim("unseen marks send large's perplexity soaring", checks, "past 1000")
    yield Claim("unseen marks make large's accuracy collapse", accuracy[marks].at_most(0.5), "")


def about_training_length(sheet: Sheet) -> Claims:
    small, small_long, large = (sheet.of(m, "kl")[()] for m in ("small", "small_long", "large"))
    short, long = (sheet.of(name)["symbol", 16] for name in ("small", "small_long"))
    yield Conclusion(
        "most of the gap between small and large comes from the length of their training",
        [((small - small_long) - (small_long - large)).above(0)],
        f"the distance from Bayes is {small.number} for small, {small_long.number} for small_long "
        f"and {large.number} for large; on symbol at k=16, small scores {short.number} and "
        f"small_long {long.number}",
    )

    yield Claim("trained like large, the small shape reads symbol too", long.at_least(0.9))
    yield Claim("that training brings it closer to Bayes", (small - small_long).above(0))
    yield Claim("large is closer still", (small_long - large).above(0))
    yield Claim("large is within 0.035 nats a label of Bayes", large.at_most(0.035))


def about_positions(sheet: Sheet) -> Claims:
    small = sheet.of("small")
    fall = small[16, "sinusoidal"].at_least(0.8), small[32, "sinusoidal"].at_most(0.6)
    yield Claim("the usual model collapses at k=32", list(fall))
    for name, text in [
        ("alibi", "ALiBi survives k=32"),
        ("none", "a model without positions survives k=32"),
        ("shifted", "shifted survives k=32, so unfamiliar positions are the cause, not length"),
    ]:
        yield Claim(text, [small[16, name].at_least(0.8), small[32, name].at_least(0.8)])


def about_heads(sheet: Sheet) -> Claims:
    groups = "intact", "without_top", "without_others"
    intact, without_top, without_others = (sheet.of("large", group)[()] for group in groups)
    yield Conclusion(
        "training has found heads that copy the label of a noun from the same category",
        [(intact - without_top).at_least(0.2), (without_others - without_top).above(0)],
        f"large scores {intact.number} with all heads, {without_top.number} without the top heads, "
        f"and {without_others.number} without as many others",
    )


def about_learned_prior(sheet: Sheet) -> Claims:
    small, large, bayes = sheet.small_large_bayes("weight")
    errors = [large[task] - bayes[task] for task in bayes]
    largest = max((abs(error.estimate.value) for error in errors), default=0)
    yield Conclusion(
        "large has learned the prior",
        [error.about(0, within=0.03) for error in errors],
        f"its weights differ from the true ones by at most {largest:.3f}",
    )
    flips = "size_flip", "animal_flip"
    yield Conclusion(
        "small acts as if the flipped tasks did not exist",
        [small[task].at_most(0.005) for task in flips],
        f"it gives size_flip {small['size_flip'].number} and animal_flip "
        f"{small['animal_flip'].number}, where Bayes gives each "
        f"{span(bayes[task] for task in flips)}",
        "The fit can mistake doubt about a noun's size for size_flip. "
        "The table flip shows whether small really follows it.",
    )
