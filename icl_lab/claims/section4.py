"""Notes 4: order, majority and calibration."""

from icl_lab.claims.checks import Claim, Claims, Lesson, Reading, Sheet, reading
from icl_lab.estimates import UNDEFINED, mean, pooled


def about_order(sheet: Sheet) -> Claims:
    def typical(name: str, what: str) -> Reading:
        worst, middle, best = (sheet.results.of(name, metric) for metric in ("min", "mean", "max"))
        spreads = [best[number].value - worst[number].value for number in best]
        values = spreads if what == "spread" else [each.value for each in middle.values()]
        return reading(name, what, mean(values, is_rate=True), "mean of the sets")

    small, large, bayes = (typical(name, "spread") for name in ("small", "large", "bayes"))
    yield Lesson(
        12,
        "the order matters only to a model that has not recognised the task",
        [bayes.at_most(0), large.at_most(0.03), small.at_least(0.05)],
        f"on average, the best order beats the worst by {small.points} points for small, "
        f"{large.points} for large and {bayes.points} for Bayes",
    )

    yield Claim("Bayes does not mind the order", typical("bayes", "spread").at_most(0), "")
    checks = [typical("large", "spread").at_most(0.03), typical("large", "accuracy").at_least(0.97)]
    yield Claim("large is right in every order", checks, "100%")
    yield Claim("small's accuracy swings with the order", small.between(0.1, 0.2), "10-20 points")
    yield Claim("small is below chance", typical("small", "accuracy").at_most(0.5), "under 50%")


def about_majority(sheet: Sheet) -> Claims:
    small, large, bayes = sheet.small_large_bayes("yes_rate")
    checks = [(p[7] - p[1]).about(0, within=0.05) for p in (large, bayes)]
    yield Lesson(
        13,
        "only small follows the majority label",
        [(small[7] - small[1]).at_least(0.15), *checks],
        f"from 1 yes to 7, small's yes rate goes from {small[1].number} to {small[7].number}, "
        f"large's from {large[1].number} to {large[7].number}, "
        f"and Bayes's from {bayes[1].number} to {bayes[7].number}",
    )

    for who, p in ("Bayes", bayes), ("large", large):
        checks = [p[count].about(0.5) for count in range(1, 8)]
        yield Claim(f"the number of yes labels does not sway {who}", checks, "")
    yield Claim("after 7 yes, small mostly says yes", small[7].between(0.5, 0.7), "60%")
    accuracy = sheet.of("small")[7]
    yield Claim("after 7 yes, small is mostly wrong", accuracy.about(0.25), "20-30% right")


def about_calibration(sheet: Sheet) -> Claims:
    def overall(name: str, metric: str) -> Reading:
        cells = sheet.results.of(name, metric).values()
        return reading(name, metric, pooled(cells) if cells else UNDEFINED, "all rows")

    small, large = (overall(name, "accuracy") for name in ("small", "large"))
    small_after, large_after = (overall(name, "calibrated_accuracy") for name in ("small", "large"))
    harm = large - large_after
    harms = harm.at_least(0.01)
    why = "Dividing changes an answer only if the answer to <null> is more one-sided than it."
    yield Lesson(
        14,
        "calibration harms a model that has no bias, and does not cure small",
        [harms, (large - small_after).at_least(0.1)],
        f"over all rows, it moves large from {large.number} to {large_after.number} "
        f"and small from {small.number} to {small_after.number}",
        "" if harms.as_measured else why,
    )

    yield Claim("calibration harms large", harm.at_least(0.005), "")
    yield Claim("calibration helps small little", (small_after - small).at_most(0.1), "")


def about_recency(sheet: Sheet) -> Claims:
    small, large, bayes = (p["last"] - p["first"] for p in sheet.small_large_bayes("yes_rate"))
    yield Claim("small has no recency bias", small.about(0, within=0.05), "")
    yield Claim("nor have large and Bayes", [p.about(0, within=0.05) for p in (large, bayes)])


def about_common_token(sheet: Sheet) -> Claims:
    label, share = next(iter(sheet.of("bayes", "corpus_share").items()))
    small, large, bayes = (p[label] - share for p in sheet.small_large_bayes("predicted_rate"))
    checks = [small.above(0), large.above(0)]
    yield Claim(f"the models say the commonest label, {label}, beyond its share", checks)
    yield Claim("so does Bayes: taking the likeliest label amplifies a prior", bayes.above(0))


def about_calibration_methods(sheet: Sheet) -> Claims:
    planted = "planted_bias", "all_nouns"
    divided = sheet.of("large", "calibrated_accuracy")
    yield Claim("the planted bias ruins large", sheet.of("large")[planted].at_most(0.6))
    yield Claim("dividing by the mean over all nouns cures it", divided[planted].at_least(0.9))
    subtracted = sheet.of("large", "subtracted_accuracy")[planted]
    yield Claim("subtracting that mean cures it", subtracted.at_least(0.9))
    with_null = divided["planted_bias", "null"]
    yield Claim("dividing by the answer to <null> cures it", with_null.at_least(0.9))
    small = sheet.of("small", "calibrated_accuracy")
    checks = [small["lecture", probe].at_most(0.9) for probe in ("null", "all_nouns")]
    yield Claim("neither probe cures small in the lecture's case", checks)
