"""The experiments, on a scorer whose bias is known."""

import numpy as np
import pytest

pytest.importorskip("transformers")

from icl_lab.llm import experiments
from icl_lab.llm.data import Row
from icl_lab.llm.study import Study
from icl_lab.llm.template import Template
from icl_lab.run import tables_in


class Copycat:
    """Knows the answer, but leans 9 to 1 towards the last demonstration's label."""

    def __init__(self):
        self.prompts = []

    def probabilities(self, prompts, labels):
        self.prompts += prompts
        blocks = [["", *prompt.split("\n\n")][-2:] for prompt in prompts]
        return np.array(
            [
                [(9 if last.endswith(y) else 1) * (2 if y in query else 1) for y in labels]
                for last, query in blocks
            ]
        )


def run_study(words=None, twins=False):
    pairs = [(f"{label} {n}", label) for n in range(8) for label in ("up", "down")]
    pairs += [(text.upper() + " ", label) for text, label in pairs if twins]
    rows = [Row({"text": text}, label) for text, label in pairs]
    words = words or {"down": ["down"], "up": ["up"]}
    study = Study("m", rows, rows, words, [Template()], [0, 2], range(1, 3))
    study.scorer = Copycat()
    tables = tables_in(vars(experiments))
    return {table.name: table.experiment(study) for table in tables}, study.scorer


def test_the_tables_find_a_known_bias_and_its_cure():
    results, _ = run_study()

    def values(table, metric):
        return {key: cell.value for key, cell in results[table].of("m", metric).items()}

    assert values("llm_calibration", "accuracy")[0, 1] == 1
    assert values("llm_calibration", "accuracy")[2, 1] < 0.6
    assert set(values("llm_calibration", "calibrated_accuracy").values()) == {1}
    assert [cell.n for cell in results["llm_calibration"].of("m").values()] == [16, 14, 14]
    assert values("llm_recency", "label_rate") == {"first": 0, "last": 1}
    assert [values("llm_majority", "label_rate")[count] for count in (0, 4)] == [0, 1]
    assert values("llm_order", "min")[1, "divide"] == 1
    assert values("llm_labels", "follows_flip")["flipped"] == pytest.approx(
        1 - values("llm_labels", "accuracy")["flipped"]
    )


def test_a_class_is_the_sum_of_its_words():
    results, _ = run_study({"down": ["down", "low", "under"], "up": ["up"]})  # 1 + 1 + 1 beats 2
    assert results["llm_calibration"].of("m")[0, 1].value == 0.5


def test_no_row_is_its_own_demonstration():
    for prompt in run_study(twins=True)[1].prompts:
        *shown, query = (block.split("\n")[0].lower().strip() for block in prompt.split("\n\n"))
        assert query not in shown


def test_pairs_that_share_one_text_are_different_rows():
    rows = [Row({"a": "same", "b": b}, label) for b, label in ["1y", "2n", "1n"]]
    study = Study("m", rows, rows, {}, [Template("{a} {b} {label}")], [1], range(1, 2))
    assert study.trial(rows[:1]).rows == [rows[1]]
