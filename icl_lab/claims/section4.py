"""Notes 4: order, majority and calibration."""

from icl_lab.claims.checks import Claim, Claims, Conclusion, Lesson, Sheet
from icl_lab.claims.readings import Reading, summary
from icl_lab.estimates import UNDEFINED, mean, pooled
from icl_world import say


def about_order(sheet: Sheet) -> Claims:
    def spread(name: str) -> Reading:
        worst, best = sheet.of(name, "min"), sheet.of(name, "max")
        gaps = [best[number] - worst[number] for number in best]
        typical = mean([gap.estimate.value for gap in gaps], is_rate=True)
        return summary(gaps, name, "spread", typical)

    def accuracy(name: str) -> Reading:
        sets = sheet.of(name, "mean").values()
        typical = mean([each.estimate.value for each in sets], is_rate=True)
        return summary(sets, name, "accuracy", typical)

    small, large, bayes = map(spread, ("small", "large", "bayes"))
    yield Lesson(
        12,
        "the order matters only to a model that has not recognised the task",
        [bayes.at_most(0), large.at_most(0.03), small.at_least(0.05)],
        say(
            "on average, the best order beats the worst by {} points for small, {} for large and "
            "{} for Bayes",
            *(str(each).removesuffix("%") for each in (small, large, bayes)),
        ),
    )

    checks = [large.at_most(0.03), accuracy("large").at_least(0.97)]
    yield Claim("large is right in every order", checks, "100%")
    yield Claim("small's accuracy swings with the order", small.between(0.1, 0.2), "10-20 points")
    yield Claim("small is below chance", accuracy("small").at_most(0.5), "under 50%")


def about_majority(sheet: Sheet) -> Claims:
    small, large, bayes = everyone = sheet.small_large_bayes("yes_rate")
    checks = [(p[7] - p[1]).about(0, within=0.05) for p in (large, bayes)]
    yield Lesson(
        13,
        "small follows the majority label, and large does not",
        [(small[7] - small[1]).at_least(0.15), *checks],
        say(
            "from yes_count 1 to 7, small's yes rate goes from {} to {}, large's from {} to {}, "
            "and Bayes's from {} to {}",
            *(p[count] for p in everyone for count in (1, 7)),
        ),
    )
    yes_to = [sheet.of("small", f"yes_to_{c}")[7] for c in ("animal", "flower", "fruit", "veg")]
    animals, *plants = yes_to
    most_confused = max(plants, key=lambda plant: plant.estimate.value)
    yield Conclusion(
        "small has not recognised the task",
        [(animals - most_confused).at_most(0.5), *(plant.at_least(0) for plant in plants)],
        say("at 7 it says yes to {} of animals, {} of flowers, {} of fruit, {} of veg", *yes_to),
    )
    labels_only, accuracy = sheet.of("labels_only")[7], sheet.of("small")[7]
    yield Conclusion(
        "after 7 yes, labels_only is mostly wrong, like the notes' small model and unlike ours",
        [labels_only.at_most(0.3), accuracy.at_least(0.5)],
        say("it scores {}, the notes' small 20-30%, and our small {}", labels_only, accuracy),
        say("labels_only can tell these tasks apart only by their shares of yes."),
    )

    yield Claim("after 7 yes, small mostly says yes", small[7].between(0.5, 0.7), "60%")
    yield Claim("after 7 yes, small is mostly wrong", accuracy.about(0.25), "20-30% right")


def about_calibration(sheet: Sheet) -> Claims:
    def overall(name: str, metric: str) -> Reading:
        rows = sheet.of(name, metric).values()
        estimate = pooled(row.estimate for row in rows) if rows else UNDEFINED
        return summary(rows, name, metric, estimate)

    small, large = (overall(name, "accuracy") for name in ("small", "large"))
    small_after, large_after = (overall(name, "calibrated_accuracy") for name in ("small", "large"))
    numbers = large, large_after, small, small_after
    yield Lesson(
        14,
        "calibration does not help a model that has no bias, and does not cure small",
        [(large_after - large).at_most(0), (large - small_after).at_least(0.1)],
        say("over all rows, large has {} before and {} after, and small {} and {}", *numbers),
    )

    yield Claim("calibration harms large", (large - large_after).at_least(0.01))
    yield Claim("calibration helps small little", (small_after - small).at_most(0.1))
