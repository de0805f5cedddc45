"""The notes' lessons and claims: a file for each section, and in it a function for each table."""

from collections.abc import Sequence

from icl_lab.claims import section2, section3, section4, section5, section6
from icl_lab.claims.checks import Claim, Sheet
from icl_lab.results import Results

SECTIONS = {"2": section2, "3": section3, "4": section4, "5": section5, "6": section6}


def claims_about(section: str, name: str, keys: Sequence[str], results: Results) -> list[Claim]:
    module = SECTIONS.get(section[:1])
    state = getattr(module, f"about_{name}", None)
    return list(state(Sheet(results, keys))) if state else []
