"""The docs' code, pasted into the cells of a real Jupyter kernel."""

import pytest
from conftest import ROOT, blocks

pytestmark = pytest.mark.slow

nbclient = pytest.importorskip("nbclient")
nbformat = pytest.importorskip("nbformat")

IN_A_CELL = """
from icl_world import Recipe, Shape, trained_model

class Mine(Recipe):
    def loss(self, model, ids):
        return model.losses(ids).mean()  # a comment

trained_model(Mine("mine", Shape(8, 1), 2, 20), World());
"""


def outputs_of(*cells):
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(cell) for cell in cells])
    nbclient.NotebookClient(notebook, timeout=300, resources={"metadata": {"path": ROOT}}).execute()
    return [cell.outputs for cell in notebook.cells]


def test_the_docs_table_and_example_show_a_page_and_a_figure():
    rule, program, *_, example = blocks("docs/experiments.md", "python")
    _, *shown = outputs_of(f"from icl_world import PRIORS, RULES\n{rule}", program, example)
    for outputs, name in zip(shown, ["rivals", "demonstrations"], strict=True):
        page, figure = [output["data"] for output in outputs if "data" in output]
        assert f"{name}: " in page["text/markdown"]
        assert "image/png" in figure


def test_code_in_a_cell_is_cached_only_with_a_version():
    versioned = IN_A_CELL.replace("2, 20)", "2, 20, version='1')")
    _, *runs = outputs_of("from icl_world import World", IN_A_CELL, IN_A_CELL, versioned, versioned)
    assert ["mine: training" in str(outputs) for outputs in runs] == [True, True, True, False]


def test_run_i_takes_its_flags_and_the_page_is_sent_to_a_terminal():
    flags = "--only posterior --prior flower=0"
    table, page = outputs_of(f"%run -i 01_bayes_vs_models.py {flags}", "%run -m icl_lab explore")
    assert "Your world differs" in str(table)
    assert "shots" not in str(table)
    assert "in a terminal" in str(page)
