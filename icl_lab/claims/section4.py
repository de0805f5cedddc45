"""Notes 4: order, majority and calibration."""

from icl_lab.claims.checks import Claim, Claims, Conclusion, Lesson, Reading, Sheet, reading
from icl_lab.display.sentences import say
from icl_lab.estimates import UNDEFINED, mean, pooled


def about_order(sheet: Sheet) -> Claims:
    def typical(name: str, what: str) -> Reading:
        worst, middle, best = (sheet.results.of(name, metric) for metric in ("min", "mean", "max"))
        spreads = [best[number].value - worst[number].value for number in best]
        values = spreads if what == "spread" else [each.value for each in middle.values()]
        return reading(name, what, mean(values, is_rate=True), "mean of the sets")

    small, large, bayes = (typical(name, "spread") for name in ("small", "large", "bayes"))
    points = [str(spread).removesuffix("%") for spread in (small, large, bayes)]
    text = "the best order beats the worst by {} points for small, {} for large and {} for Bayes"
    yield Lesson(
        12,
        "the order matters only to a model that has not recognised the task",
        [bayes.at_most(0), large.at_most(0.03), small.at_least(0.05)],
        say("on average, {}", say(text, *points)),
    )

    checks = [large.at_most(0.03), typical("large", "accuracy").at_least(0.97)]
    yield Claim("large is right in every order", checks, "100%")
    yield Claim("small's accuracy swings with the order", small.between(0.1, 0.2), "10-20 points")
    yield Claim("small is below chance", typical("small", "accuracy").at_most(0.5), "under 50%")


def about_majority(sheet: Sheet) -> Claims:
    small, large, bayes = everyone = sheet.small_large_bayes("yes_rate")
    accuracy = sheet.of("small")
    checks = [(p[7] - p[1]).about(0, within=0.05) for p in (large, bayes)]
    text = "The notes' small model falls to 20-30% accuracy at 7; ours has {} at 1 and {} at 7."
    yield Lesson(
        13,
        "only small follows the majority label",
        [(small[7] - small[1]).at_least(0.15), *checks],
        say(
            "from yes_count 1 to 7, small's yes rate goes from {} to {}, large's from {} to {}, "
            "and Bayes's from {} to {}",
            *(p[count] for p in everyone for count in (1, 7)),
        ),
        say(text, accuracy[1], accuracy[7]) if accuracy[1].estimate.defined else "",
    )
    yes_to = [sheet.of("small", f"yes_to_{c}")[7] for c in ("animal", "flower", "fruit", "veg")]
    animals, *plants = yes_to
    most_confused = max(plants, key=lambda plant: plant.estimate.value)
    yield Conclusion(
        "small has not recognised the task",
        [(animals - most_confused).at_most(0.5), *(plant.at_least(0) for plant in plants)],
        say("at 7 it says yes to {} of animals, {} of flowers, {} of fruit, {} of veg", *yes_to),
    )

    yield Claim("after 7 yes, small mostly says yes", small[7].between(0.5, 0.7), "60%")
    yield Claim("after 7 yes, small is mostly wrong", accuracy[7].about(0.25), "20-30% right")


def about_calibration(sheet: Sheet) -> Claims:
    def overall(name: str, metric: str) -> Reading:
        cells = sheet.results.of(name, metric).values()
        return reading(name, metric, pooled(cells) if cells else UNDEFINED, "all rows")

    small, large = (overall(name, "accuracy") for name in ("small", "large"))
    small_after, large_after = (overall(name, "calibrated_accuracy") for name in ("small", "large"))
    text = "over all rows, it moves large from {} to {} and small from {} to {}"
    yield Lesson(
        14,
        "calibration harms a model that has no bias, and does not cure small",
        [(large - large_after).at_least(0.01), (large - small_after).at_least(0.1)],
        say(text, large, large_after, small, small_after),
    )

    yield Claim("calibration helps small little", (small_after - small).at_most(0.1))
