"""In a wheel, icl_world is a folder, so the scripts and weights lie beside it as in a clone."""

from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class ScriptsAndWeights(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if version == "editable":
            return  # a copy would hide the student's edits
        root = Path(self.root)
        build_data["force_include"]["icl_world.py"] = "icl_world/__init__.py"
        for path in [*root.glob("0[1-5]_*.py"), *root.glob("checkpoints/*.npz")]:
            build_data["force_include"][str(path)] = (
                f"icl_world/{path.relative_to(root).as_posix()}"
            )
