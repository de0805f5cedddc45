"""Exercise 3 (notes 9.3): calibration by hand.

For a content-free input a model gives Positive 0.618 and Negative 0.382. For a real review it gives
Positive 0.55. What is that after calibration?

Predict: does the answer change?
"""

from icl_lab.calibration import divide
from icl_lab.estimates import exact
from icl_lab.flags import main
from icl_lab.lab import Lab
from icl_lab.tables import Results, table

LABELS = ("Positive", "Negative")
P = (0.55, 0.45)
P_CONTENT_FREE = (0.618, 0.382)


@table(
    "Exercise 3 (notes 4.4)",
    keys=["label"],
    caption="ratio = p / content_free, and calibrated is the ratio over the sum of the ratios.",
)
def calibrated(lab: Lab) -> Results:
    """Does calibration change the answer?"""
    results, after = Results(), divide(P, P_CONTENT_FREE)
    for label, p, bias, q in zip(LABELS, P, P_CONTENT_FREE, after, strict=True):
        results.add(
            label,
            "model",
            p=exact(p),
            content_free=exact(bias),
            ratio=exact(p / bias),
            calibrated=exact(q),
        )
    results.notes.append(f"Before: {LABELS[P.index(max(P))]}. After: {LABELS[after.argmax()]}.")
    return results


if __name__ == "__main__":
    main([calibrated], __doc__, exercise=True)
