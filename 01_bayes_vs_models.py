"""Is in-context learning Bayesian inference? (notes 2)

    python 01_bayes_vs_models.py

Try --prior flower=0: with no rival for yes and no, how soon does Bayes recognise animal?
"""

from dataclasses import replace

import numpy as np

from icl_lab.estimates import UNDEFINED, Claim, exact, mean
from icl_lab.flags import main
from icl_lab.lab import Lab
from icl_lab.tables import Figure, Results, table
from icl_world import LARGE, SMALL, SMALL_LONG, Predictor

DEMONSTRATIONS = [("carrot", "no"), ("hen", "yes"), ("lily", "no"), ("dog", "yes")]
SHOTS = (0, 1, 2, 4, 8, 16, 32)
SEEN_FORMATS = ("x : y ;", "x -> y ,", "x = y |")
UNSEEN_PAIRING, UNSEEN_MARKS = "x : y ,", "x => y water"


@table(
    "01 part 1 (notes 2.2)",
    keys=["step", "demo", "concept"],
    columns="concept",
    caption="P(concept | the demonstrations so far), for the concepts that can say yes and no.",
    figure=Figure("lines", x="demo", series="concept"),
)
def posterior(lab: Lab) -> Results:
    """How does each demonstration move the posterior?"""
    results = Results()
    rivals = [theta.task for theta in lab.bayes.concepts if "no" in theta.label_space]
    for step in range(1, len(DEMONSTRATIONS) + 1):
        belief = lab.bayes.task_posterior(DEMONSTRATIONS[:step])
        demo = ":".join(DEMONSTRATIONS[step - 1])
        for task in dict.fromkeys(["animal", "flower", "animal_flip", *rivals]):
            probability = exact(belief.get(task, 0)) if belief else UNDEFINED
            results.add((step, demo, task), "bayes", probability=probability)
    return results


@posterior.claims
def posterior_claims(results: Results) -> list[Claim]:
    p = {(step, task): cell for (step, _, task), cell in results.of("bayes", "probability").items()}
    tie = [p[1, "animal"] >= 0.45, p[1, "flower"] >= 0.45]
    return [
        Claim("carrot:no leaves animal and flower tied in the lead", "0.50, 0.50", tie),
        Claim("hen:yes decides for animal", "0.90", p[2, "animal"] >= 0.85),
    ]


@table(
    "01 part 2 (notes 2.3)",
    keys=["task", "k"],
    columns="task",
    caption="Accuracy (%) after k demonstrations; training documents have at most 24. "
    "Bayes is best on average, so a model can beat it on animal at a cost on flower.",
    figure=Figure("lines", x="k", panels="task"),
)
def shots(lab: Lab) -> Results:
    """Do more demonstrations help?"""
    return lab.accuracy(lab.by_task_and_k(["cat", "size", "animal", "flower", "symbol"], SHOTS))


@shots.claims
def shots_claims(results: Results) -> list[Claim]:
    small, large, bayes = results.small_large_bayes()
    shared_labels = [(task, k) for task in ("animal", "flower") for k in (4, 8, 16)]
    return [
        Claim(
            "one demonstration gives away cat and size, to all three",
            "100%",
            [p[task, 1] >= 0.95 for p in (small, large, bayes) for task in ("cat", "size")],
        ),
        Claim(
            "Bayes rises with k on animal", "rises", bayes["animal", 16] - bayes["animal", 1] > 0
        ),
        Claim(
            "Bayes rises with k on flower",
            "rises",
            bayes["flower", 16] - bayes["flower", 1] >= 0.05,
        ),
        Claim(
            "from k=4, large is within 7 points of Bayes on yes/no",
            "close",
            [abs(large[cell] - bayes[cell]) <= 0.07 for cell in shared_labels],
        ),
        Claim(
            "from k=4, small stays at 70% to 90% on yes/no",
            "70-90%",
            [check for cell in shared_labels for check in (small[cell] >= 0.7, small[cell] <= 0.9)],
        ),
        Claim(
            "large catches up with Bayes on symbol at k=16",
            "99%",
            abs(large["symbol", 16] - bayes["symbol", 16]) <= 0.05,
        ),
        Claim(
            "small never reads symbol's mapping",
            "about 30%",
            [small["symbol", k] <= 0.45 for k in SHOTS],
        ),
        Claim(
            "both models fall on cat at k=32",
            "collapse",
            [model["cat", 16] - model["cat", 32] >= 0.1 for model in (small, large)],
        ),
        Claim(
            "Bayes is no worse at k=32",
            "no worse",
            [bayes[task, 32] - bayes[task, 16] >= -0.03 for task, k in bayes if k == 32],
        ),
    ]


@table(
    "01 part 3 (notes 2.4)",
    keys=["format"],
    caption=f"Accuracy (%) and the prompt's perplexity at k=4, on cat, color, size and price. "
    f"No document pairs the marks of '{UNSEEN_PAIRING}' or has those of '{UNSEEN_MARKS}'.",
    figure=Figure("bars", x="format", panels="metric"),
)
def formats(lab: Lab) -> Results:
    """Does an unfamiliar format hurt?"""
    pool = [q for task in ("cat", "color", "size", "price") for q in lab.questions(task, k=4)]
    questions = lab.rng.sample(pool, lab.trials)
    cells = {
        format: [replace(question, format=format) for question in questions]
        for format in (*SEEN_FORMATS, UNSEEN_PAIRING, UNSEEN_MARKS)
    }
    results = lab.accuracy(cells)
    for format, rewritten in cells.items():
        prompts = [question.prompt for question in rewritten]
        for name, predictor in lab.predictors.items():
            nats = mean(-predictor.log_probability(prompts) / (len(prompts[0]) - 1))  # a token
            results.add(format, name, perplexity=nats.transformed(np.exp))
    return results


@formats.claims
def formats_claims(results: Results) -> list[Claim]:
    accuracy, perplexity = results.of("large"), results.of("large", "perplexity")
    usual, rarer, rarest = SEEN_FORMATS
    return [
        Claim(
            "large is equally accurate in the seen formats",
            "equal",
            [abs(accuracy[format] - accuracy[usual]) <= 0.05 for format in (rarer, rarest)],
        ),
        Claim(
            "the rarer a seen format, the higher large's perplexity",
            "slightly",
            [perplexity[rarer] / perplexity[usual] > 1, perplexity[rarest] / perplexity[rarer] > 1],
        ),
        Claim(
            "an unseen pairing raises large's perplexity tenfold",
            "over 10 times",
            perplexity[UNSEEN_PAIRING] / perplexity[usual] >= 10,
        ),
        Claim(
            "an unseen pairing leaves large's accuracy alone",
            "no change",
            accuracy[usual] - accuracy[UNSEEN_PAIRING] <= 0.05,
        ),
        Claim(
            "unseen marks push large's perplexity past 1000",
            "thousands",
            perplexity[UNSEEN_MARKS] >= 1000,
        ),
        Claim(
            "unseen marks wreck large's accuracy",
            "collapse",
            accuracy[usual] - accuracy[UNSEEN_MARKS] >= 0.3,
        ),
    ]


@table(
    "01 part 4 (beside notes 2.3)",
    keys=["task", "k"],
    columns="task",
    caption="Accuracy (%); small_long is small trained for as many steps as large. "
    "kl is the distance from Bayes in nats a label, on fresh documents.",
    counts="questions or documents",
    figure=Figure("lines", x="k", panels="task"),
)
def training_length(lab: Lab) -> Results:
    """Is the small model too small, or trained too little?"""
    predictors: dict[str, Predictor] = {r.name: lab.model(r) for r in (SMALL, SMALL_LONG, LARGE)}
    predictors["bayes"] = lab.bayes
    cells = lab.by_task_and_k(["animal", "symbol", "size_flip"], shots=[4, 8, 16])
    results = lab.accuracy(cells, predictors)
    for name, distance in lab.distance_from_bayes(predictors).items():
        results.add((), name, kl=distance)
    return results


@training_length.claims
def training_length_claims(results: Results) -> list[Claim]:
    small, small_long, large = (
        results.of(name, "kl")[()] for name in ("small", "small_long", "large")
    )
    return [
        Claim(
            "size alone keeps small from reading symbol: small_long fails too",
            "implied",
            results.of("small_long")["symbol", 16] <= 0.45,
        ),
        Claim(
            "longer training brings the small shape closer to Bayes", "-", small - small_long > 0
        ),
        Claim(
            "trained equally long, large is the closer to Bayes", "implied", small_long - large > 0
        ),
    ]


TABLES = [posterior, shots, formats, training_length]
MODELS = [SMALL, LARGE, SMALL_LONG]

if __name__ == "__main__":
    main(TABLES, __doc__)
