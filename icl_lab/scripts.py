"""The five scripts as modules. Their names start with a digit, so `import` cannot reach them."""

import importlib.util
import sys
from functools import cache
from pathlib import Path
from types import ModuleType

import icl_world
from icl_lab.run import tables_in
from icl_lab.tables import Table

# The scripts lie beside icl_world's file, in a clone and in an installed wheel alike.
SCRIPTS = {
    "01": "01_bayes_vs_models",
    "02": "02_demonstrations",
    "03": "03_order_majority_calibration",
    "04": "04_flip_symbol_alignment",
    "05": "05_chain_of_thought",
}


@cache
def script(number: str) -> ModuleType:
    """script("05").LOCAL"""
    if number not in SCRIPTS:
        raise icl_world.unknown("script", number, SCRIPTS)
    return module_at(f"{SCRIPTS[number]}.py")


@cache
def narrow_recipe() -> icl_world.Recipe:
    """The one shipped model that belongs to an exercise."""
    return module_at("exercises/narrow_alignment.py").NARROW


def module_at(file: str) -> ModuleType:
    path = Path(icl_world.__file__).parent / file
    spec = importlib.util.spec_from_file_location(path.stem, path)
    assert spec is not None and spec.loader is not None
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def all_tables() -> list[Table]:
    """In the notes' order, and then our extra ones."""
    tables = [table for number in SCRIPTS for table in tables_in(vars(script(number)))]
    return sorted(tables, key=lambda table: not table.code)


def all_recipes() -> list[icl_world.Recipe]:
    """Those of the shipped models, and any other that a script names."""
    names = [value for number in SCRIPTS for value in vars(script(number)).values()]
    recipes = [value for value in names if isinstance(value, icl_world.Recipe)]
    return list(dict.fromkeys([*recipes, narrow_recipe()]))
