"""Says what an install contains: the project's files, or with `-e` only the path to the clone."""

import os
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class Contents(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if version == "editable":
            build_data["force_include_editable"] = self.path_to_the_clone()
        else:
            build_data["force_include"] = self.project_files()

    def project_files(self) -> dict[str, str]:
        """icl_world becomes a folder, so the scripts and weights lie beside it as in a clone."""
        root = Path(self.root)
        files = {"icl_lab": "icl_lab", "icl_world.py": "icl_world/__init__.py"}
        for pattern in "0[1-5]_*.py", "checkpoints/*.npz", "exercises/narrow_alignment.py":
            for path in root.glob(pattern):
                files[str(path)] = f"icl_world/{path.relative_to(root).as_posix()}"
        return files

    def path_to_the_clone(self) -> dict[str, str]:
        """A .pth file in pure ASCII.

        Hatchling's own is UTF-8, but Python 3.11 reads it in the system's encoding. With a Chinese
        folder name on Chinese Windows, Python then cannot start.
        """
        self.scratch = tempfile.TemporaryDirectory()  # removed when the build ends
        path = Path(self.scratch.name, "_icl_world.pth")
        line = f"import os, sys; sys.path.append(os.fsdecode({os.fsencode(self.root)!r}))\n"
        path.write_text(line, encoding="ascii")
        return {str(path): path.name}
