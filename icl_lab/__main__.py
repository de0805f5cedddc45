"""`python -m icl_lab` is the icl-world command, for a clone that is not installed."""

import sys
from pathlib import Path

if not __package__:  # run as a file, as an editor's Run button does
    sys.path[0] = str(Path(__file__).resolve().parent.parent)

from icl_lab.cli import main

main()
