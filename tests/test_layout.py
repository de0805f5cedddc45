"""Imports point one way: from the commands, through the lab, to icl_world."""

import ast
from graphlib import TopologicalSorter

from conftest import ROOT


def part_of(module):
    """A folder of icl_lab counts as one part."""
    return ".".join(module.split(".")[:2])


def imported_by(path):
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            for alias in node.names:
                is_part = list((ROOT / "icl_lab").glob(f"{alias.name}.py"))
                yield (
                    f"icl_lab.{alias.name}" if node.module == "icl_lab" and is_part else node.module
                )


def test_no_two_parts_import_each_other():
    uses = {}
    for path in [ROOT / "icl_world.py", *ROOT.glob("icl_lab/**/*.py")]:
        module = ".".join(path.relative_to(ROOT).with_suffix("").parts)
        part = part_of(module.removesuffix(".__init__"))
        ours = {part_of(name) for name in imported_by(path) if name.startswith("icl_")}
        uses.setdefault(part, set()).update(ours - {part})
    order = list(TopologicalSorter(uses).static_order())  # raises CycleError
    assert uses["icl_world"] == set()
    assert order.index("icl_lab.display") < order.index("icl_lab.lab") < order.index("icl_lab.page")
