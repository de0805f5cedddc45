"""What does size alone decide? (notes 2.3 and 5.1; Wei et al. 2023)

Train large's recipe at four sizes. Only the width and the number of layers differ.

The first run trains two models, which takes under half a minute on two cores.

Predict: in which order do the catalogue, animal, symbol and the rare size_flip appear?
"""

from dataclasses import replace

from icl_lab import Figure, Lab, Results, main, table
from icl_lab.claims.checks import Claims, Conclusion, Sheet
from icl_world import LARGE, SMALL_LONG, Recipe, say

K = 16
CATALOGUE_TASKS = ("cat", "color", "size", "price")


def large_at(width: int, layers: int) -> Recipe:
    shape = replace(LARGE.shape, width=width, layers=layers)
    return replace(LARGE, name=f"size_{width}x{layers}", shape=shape)


RECIPES = [large_at(32, 2), large_at(64, 1), SMALL_LONG, LARGE]


def size_of(recipe: Recipe) -> str:
    return f"{recipe.shape.width}x{recipe.shape.layers}"


def conclusions(sheet: Sheet) -> Claims:
    right = sheet.of("model")
    sizes = [size_of(recipe) for recipe in RECIPES]
    for skill in "symbol", "size_flip":
        scores = [right[skill, size] for size in sizes]
        listed = ", ".join(f"{size} {score}" for size, score in zip(sizes, scores, strict=True))
        yield Conclusion(
            say("the smallest size misses {}, and the largest learns it", skill),
            [scores[0].at_most(0.5), scores[-1].at_least(0.9)],
            listed,
        )


@table("5.1", rows="size", columns="skill", lessons=conclusions, figure=Figure(series="skill"))
def model_size(lab: Lab) -> Results:
    """What does each size learn?

    Accuracy (%) at k={K}, by width x layers. catalogue pools cat, color, size and price.
    """
    tasks = lab.rng.choices(CATALOGUE_TASKS, k=lab.trials)
    skills = {"catalogue": [lab.question(lab.concept(task), K) for task in tasks]}
    for task in "animal", "symbol", "size_flip":
        skills[task] = lab.questions(task, K)
    results = Results()
    for recipe in RECIPES:
        cells = {(skill, size_of(recipe)): questions for skill, questions in skills.items()}
        results += lab.accuracy(cells, {"model": lab.model(recipe)})
    return results


if __name__ == "__main__":
    main(globals(), exercise=True)
