"""Notes 4: order, majority and calibration."""

from icl_lab.claims.checks import Claim, Claims, Reading, Sheet, reading
from icl_lab.estimates import UNDEFINED, mean, pooled


def about_order(sheet: Sheet) -> Claims:
    def typical(name: str, what: str) -> Reading:
        worst, middle, best = (sheet.results.of(name, metric) for metric in ("min", "mean", "max"))
        spreads = [best[number].value - worst[number].value for number in best]
        values = spreads if what == "spread" else [each.value for each in middle.values()]
        return reading(name, what, mean(values, is_rate=True), "mean of the sets")

    yield Claim("Bayes does not mind the order", typical("bayes", "spread").at_most(0), "")
    checks = [typical("large", "spread").at_most(0.03), typical("large", "accuracy").at_least(0.97)]
    yield Claim("large is right in every order", checks, "100%")
    spread = typical("small", "spread")
    yield Claim("small's accuracy swings with the order", spread.between(0.1, 0.2), "10-20 points")
    yield Claim("small is below chance", typical("small", "accuracy").at_most(0.5), "under 50%")
    yield Claim("small's accuracy swings by 5 points or more", spread.at_least(0.05))


def about_majority(sheet: Sheet) -> Claims:
    small, large, bayes = sheet.small_large_bayes("yes_rate")
    for who, p in ("Bayes", bayes), ("large", large):
        checks = [p[count].about(0.5) for count in range(1, 8)]
        yield Claim(f"the number of yes labels does not sway {who}", checks, "")
    yield Claim("after 7 yes, small mostly says yes", small[7].between(0.5, 0.7), "60%")
    accuracy = sheet.of("small")[7]
    yield Claim("after 7 yes, small is mostly wrong", accuracy.about(0.25), "20-30% right")
    yield Claim("small's yes rate climbs by 15 points", (small[7] - small[1]).at_least(0.15))


def about_calibration(sheet: Sheet) -> Claims:
    def overall(name: str, metric: str) -> Reading:
        cells = sheet.results.of(name, metric).values()
        return reading(name, metric, pooled(cells) if cells else UNDEFINED, "all rows")

    harm = overall("large", "accuracy") - overall("large", "calibrated_accuracy")
    yield Claim("calibration harms large", harm.at_least(0.005), "")
    gain = overall("small", "calibrated_accuracy") - overall("small", "accuracy")
    yield Claim("calibration helps small little", gain.at_most(0.1), "")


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
