"""Exercise 3 (notes 9.3): calibration by hand.

For a content-free input a model gives Positive 0.618 and Negative 0.382. For a real review it gives
Positive 0.55. What is that after calibration?

Predict: does the answer change?
"""

from icl_lab.calibration import divide
from icl_lab.run import pose

LABELS = ("Positive", "Negative")
P = (0.55, 0.45)
P_CONTENT_FREE = (0.618, 0.382)

if __name__ == "__main__":
    pose(__doc__)
    after = divide(P, P_CONTENT_FREE)
    for label, p, bias, calibrated in zip(LABELS, P, P_CONTENT_FREE, after, strict=True):
        print(
            f"{label}: {p} / {bias} = {p / bias:.3f}, and over the sum of the two {calibrated:.3f}"
        )
    print(f"Before: {LABELS[P.index(max(P))]}. After: {LABELS[after.argmax()]}.")
