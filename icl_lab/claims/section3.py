"""Notes 3: what matters in a demonstration."""

from icl_lab.claims.checks import Claim, Claims, Sheet

TASKS = ("cat", "color", "size", "animal", "symbol")


def about_demonstrations(sheet: Sheet) -> Claims:
    small, large, bayes = sheet.small_large_bayes()
    for who, predictors in ("Bayes", [bayes]), ("the models", [small, large]):
        checks = [
            (p[task, "correct"] - p[task, "random_labels"]).at_most(0.05)
            for p in predictors
            for task in ("cat", "color")
        ]
        yield Claim(f"random labels cost {who} nothing on cat and color", checks, "")
        checks = [
            (p["animal", "random_labels"] - p["animal", "no_demos"]).about(0) for p in predictors
        ]
        yield Claim(
            f"on animal, random labels help {who} no more than no demonstrations", checks, ""
        )
        checks = [p["symbol", "random_labels"].at_most(0.35) for p in predictors]
        yield Claim(f"on symbol, random labels leave {who} guessing among 4", checks, "")
        checks = [p[task, "wrong_space"].at_most(0.05) for p in predictors for task in TASKS]
        yield Claim(f"the wrong label space defeats {who}", checks, "0%")

    size = "size", "random_labels"
    yield Claim("random labels make Bayes hesitate on size", bayes[size].about(0.68), "68%")
    yield Claim("they leave small unmoved on size", small[size].at_least(0.95), "99%")
    yield Claim("they cost large a little on size", large[size].about(0.89), "89%")
    checks = [(model[size] - bayes[size]).above(0) for model in (small, large)]
    yield Claim("both models are more stubborn than Bayes about size", checks, "")
    checks = [model["cat", "other_inputs"].between(0.16, 0.53) for model in (small, large)]
    yield Claim("with other inputs, both models fall on cat", checks, "to 26-43%")
    checks = [model[task, "inputs_only"].at_most(0.1) for model in (small, large) for task in TASKS]
    yield Claim("inputs without labels leave both models lost", checks, "near 0%")


def about_label_cost(sheet: Sheet) -> Claims:
    correct, random = sheet.of("bayes", "correct"), sheet.of("bayes", "random_labels")
    costs = [(rivals, correct[task, rivals] - random[task, rivals]) for task, rivals in correct]
    checks = [cost.at_least(0.1) if rivals else cost.at_most(0.05) for rivals, cost in costs]
    yield Claim("random labels cost Bayes accuracy exactly where a task has rivals", checks)
