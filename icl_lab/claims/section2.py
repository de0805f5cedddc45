"""Notes 2: in-context learning as inference."""

from itertools import pairwise, product

from icl_lab.claims.checks import Claim, Claims, Sheet

TRAINED_SHOTS = (1, 2, 4, 8, 16)


def about_posterior(sheet: Sheet) -> Claims:
    p = sheet.of("bayes", "probability")
    tie = [p[task, 1, "carrot:no"].about(0.5, within=0.01) for task in ("animal", "flower")]
    yield Claim("carrot:no leaves animal and flower tied", tie, "0.50 each")
    decided = p["animal", 2, "hen:yes"].about(0.9, within=0.01)
    yield Claim("hen:yes then decides for animal", decided, "0.90")


def about_shots(sheet: Sheet) -> Claims:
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
    reads = sheet.of("small_long")["symbol", 16].at_least(0.9)
    yield Claim("trained like large, the small shape reads symbol too", reads)
    yield Claim("that training brings it closer to Bayes", (small - small_long).above(0))
    yield Claim("large is closer still", (small_long - large).above(0))
    yield Claim("large is within 0.04 nats a label of Bayes", large.at_most(0.04))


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
