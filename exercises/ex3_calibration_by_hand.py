"""Exercise 3 (notes 9.3): calibration by hand.

For a content-free input a model gives Positive 0.618 and Negative 0.382. For a real review it gives
Positive 0.55. What is that after calibration?

Predict: does the answer change?
"""

from argparse import Namespace

from icl_lab import flags
from icl_lab.calibration import divide
from icl_lab.display.sentences import translated
from icl_lab.run import pose
from icl_lab.streams import run_command
from icl_world import say

LABELS = ("Positive", "Negative")
P = (0.55, 0.45)
P_CONTENT_FREE = (0.618, 0.382)


def working() -> list[str]:
    after = divide(P, P_CONTENT_FREE)
    lines: list[str] = []
    for label, p, bias, calibrated in zip(LABELS, P, P_CONTENT_FREE, after, strict=True):
        numbers = p, bias, p / bias, calibrated
        lines.append(say("{}: {} / {} = {:.3f}, and over the sum of both {:.3f}", label, *numbers))
    lines.append(say("Before: {}. After: {}.", LABELS[P.index(max(P))], LABELS[after.argmax()]))
    return lines


def main(chosen: Namespace) -> None:
    pose(__doc__, chosen.lang)
    for line in working():
        print(translated(line, chosen.lang))


if __name__ == "__main__":
    parser = flags.Parser(description=__doc__)
    flags.add(parser, "--lang", "--output")
    parser.set_defaults(run=main)
    run_command(parser)
