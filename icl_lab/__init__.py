"""What the scripts stand on, and a student need not read: scoring, output and the commands."""

from icl_lab.display.views import Figure
from icl_lab.lab import Lab
from icl_lab.results import Results
from icl_lab.run import main
from icl_lab.tables import table

__all__ = ["Figure", "Lab", "Results", "main", "table"]
