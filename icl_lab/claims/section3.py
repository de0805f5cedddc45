"""Notes 3: what matters in a demonstration."""

from itertools import product

from icl_lab.claims.checks import Claim, Claims, Lesson, Sheet, span

TASKS = ("cat", "color", "size", "animal", "symbol")


def lessons_of_demonstrations(sheet: Sheet) -> Claims:
    small, large, bayes = everyone = sheet.small_large_bayes()
    models = small, large

    cells = list(product(everyone, ("cat", "color")))
    yield Lesson(
        6,
        "random labels do no harm if the label space names the task",
        [(p[task, "correct"] - p[task, "random_labels"]).at_most(0.05) for p, task in cells],
        f"all three score {span(p[task, 'random_labels'] for p, task in cells)} on cat and color",
    )

    size = "size", "random_labels"
    yield Lesson(
        7,
        "the rare size_flip makes Bayes hesitate, but not small",
        [bayes[size].between(0.55, 0.75), (small[size] - bayes[size]).at_least(0.15)],
        f"on size with random labels, Bayes scores {bayes[size].number} "
        f"and small {small[size].number}",
    )

    cells = list(product((large, bayes), ("animal", "symbol")))
    yield Lesson(
        8,
        "random labels ruin a task that must be read from the labels",
        [(p[task, "correct"] - p[task, "random_labels"]).at_least(0.15) for p, task in cells],
        f"large and Bayes score {span(p['animal', 'random_labels'] for p in (large, bayes))} on "
        f"animal and {span(p['symbol', 'random_labels'] for p in (large, bayes))} on symbol, "
        f"against {span(p[task, 'correct'] for p, task in cells)} with correct labels",
    )

    wrong_space = [p[task, "wrong_space"] for p in everyone for task in TASKS]
    yield Lesson(
        9,
        "the label space is the strongest cue",
        [reading.at_most(0.05) for reading in wrong_space],
        f"with the wrong one, all three score {span(wrong_space)}",
    )

    right, other = large["symbol", "correct"], large["symbol", "other_inputs"]
    why = "The labels alone name cat, so our models can ignore the inputs."
    if (right - other).at_least(0.3).as_measured:
        why += (
            f" On symbol the inputs do matter: large falls from {right.number} to {other.number}."
        )
    yield Lesson(
        10,
        "the inputs matter too",
        [(p["cat", "correct"] - p["cat", "other_inputs"]).at_least(0.3) for p in models],
        f"the models score {span(p['cat', 'other_inputs'] for p in models)} on cat "
        "with other inputs",
        why,
    )

    inputs_only = [p[task, "inputs_only"] for p in models for task in ("cat", "size")]
    yield Lesson(
        11,
        "inputs without labels say nothing",
        [reading.at_most(0.2) for reading in inputs_only],
        f"the models score {span(inputs_only)} on cat and size",
    )


def about_demonstrations(sheet: Sheet) -> Claims:
    yield from lessons_of_demonstrations(sheet)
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
