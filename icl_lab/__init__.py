"""What the scripts stand on, and a student need not read: scoring, output and the commands."""

from icl_lab.lab import Lab
from icl_lab.results import Results
from icl_lab.run import main
from icl_lab.tables import table
from icl_lab.views import Figure, View

__all__ = ["Figure", "Lab", "Results", "View", "main", "table"]
