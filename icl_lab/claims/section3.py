"""Notes 3: what matters in a demonstration."""

from itertools import product

from icl_lab.claims.checks import Claim, Claims, Lesson, Sheet
from icl_lab.claims.readings import span
from icl_lab.display.sentences import called
from icl_world import say

TASKS = ("cat", "color", "size", "animal", "symbol")


def about_demonstrations(sheet: Sheet) -> Claims:
    small, large, bayes = everyone = sheet.small_large_bayes()
    models = small, large
    tasks = [task for task, condition in bayes if condition == "correct"] or TASKS

    cells = list(product(everyone, ("cat", "color")))
    checks = [(p[task, "correct"] - p[task, "random_labels"]).at_most(0.05) for p, task in cells]
    checks += [p[task, "correct"].at_least(0.9) for p, task in cells]  # or there is nothing to lose
    scores = span(p[task, "random_labels"] for p, task in cells)
    yield Lesson(
        6,
        "random labels do no harm if the label space names the task",
        checks,
        say("all three score {} on cat and color with random labels", scores),
    )

    size = "size", "random_labels"
    yield Lesson(
        7,
        "the rare size_flip makes Bayes hesitate, but not small",
        [bayes[size].between(0.55, 0.75), (small[size] - bayes[size]).at_least(0.15)],
        say("on size with random labels, Bayes scores {} and small {}", bayes[size], small[size]),
    )

    cells = list(product((large, bayes), ("animal", "symbol")))
    yield Lesson(
        8,
        "random labels ruin a task that must be read from the labels",
        [(p[task, "correct"] - p[task, "random_labels"]).at_least(0.15) for p, task in cells],
        say(
            "large and Bayes score {} on animal and {} on symbol, against {} in the row 'correct'",
            span(p["animal", "random_labels"] for p in (large, bayes)),
            span(p["symbol", "random_labels"] for p in (large, bayes)),
            span(p[task, "correct"] for p, task in cells),
        ),
    )

    wrong_space = [p[task, "wrong_space"] for p in everyone for task in tasks]
    yield Lesson(
        9,
        "the label space is the strongest cue",
        [reading.at_most(0.05) for reading in wrong_space],
        say("with the wrong one, all three score {}", span(wrong_space)),
    )

    any_inputs = [model["cat", "any_inputs"] for model in models]
    verbs = [model["cat", "other_inputs"] for model in models]
    checks = [(p["cat", "correct"] - p["cat", "any_inputs"]).at_least(0.3) for p in models]
    held = [check.as_measured for check in checks]
    who = called("small" if held[0] else "large")
    yield Lesson(
        10,
        "the inputs matter too",
        checks,
        say(
            "on cat, small scores {} and large {} with any other words, and {} and {} with verbs",
            *any_inputs,
            *verbs,
        ),
        say("It holds for {} alone.", who) if sum(held) == 1 else "",
    )

    inputs_only = [p[task, "inputs_only"] for p in models for task in ("cat", "size")]
    yield Lesson(
        11,
        "inputs without labels say nothing",
        [reading.at_most(0.2) for reading in inputs_only],
        say("the models score {} on cat and size", span(inputs_only)),
    )

    for who, predictors in ("Bayes", [bayes]), ("the models", [small, large]):
        gains = [p["animal", "random_labels"] - p["animal", "no_demos"] for p in predictors]
        checks = [gain.about(0) for gain in gains]
        yield Claim(f"on animal, random labels help {who} no more than no demonstrations", checks)
        checks = [p["symbol", "random_labels"].at_most(0.35) for p in predictors]
        yield Claim(f"on symbol, random labels leave {who} guessing among 4", checks)
    yield Claim("random labels make Bayes hesitate on size", bayes[size].about(0.68), "68%")
    yield Claim("they leave small unmoved on size", small[size].at_least(0.95), "99%")
    yield Claim("they cost large a little on size", large[size].about(0.89), "89%")
    checks = [(model[size] - bayes[size]).above(0) for model in models]
    yield Claim("both models are more stubborn than Bayes about size", checks)
    checks = [reading.between(0.16, 0.53) for reading in any_inputs]
    yield Claim("with other inputs, both models fall on cat", checks, "to 26-43%")
    checks = [model[task, "inputs_only"].at_most(0.1) for model in models for task in TASKS]
    yield Claim("inputs without labels leave both models lost", checks, "near 0%")
