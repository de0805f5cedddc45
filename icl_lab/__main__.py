"""`python -m icl_lab` is the icl-world command, for a clone that is not installed."""

from icl_lab.cli import main

main()
