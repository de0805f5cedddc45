"""What is printed below a table: its lessons, and on request the audit of the notes' figures."""

from collections.abc import Sequence

from icl_lab.claims.checks import Claim, Conclusion, Lesson


def conclusions(claims: Sequence[Claim], few_trials: bool, edited_world: bool = False) -> list[str]:
    """A table that has no lesson or conclusion shows its claims, which are then our own."""
    sentences = []
    for claim in claims:
        if isinstance(claim, Lesson) and edited_world:
            sentences.append(claim.in_another_world())
        elif isinstance(claim, Conclusion):
            sentences.append(str(claim))
    sentences = sentences or [str(claim) for claim in claims]
    if sentences and few_trials:
        sentences.append(
            "With so few questions, the numbers are rough. Raise --trials for better ones."
        )
    return sentences


def audit(claims: Sequence[Claim]) -> tuple[str, list[str]]:
    """A line that counts the notes' claims, and a sentence for each claim not yet shown."""
    if not any(isinstance(claim, Conclusion) for claim in claims):
        return "", []
    others = [claim for claim in claims if not isinstance(claim, Conclusion)]
    counts = []
    for kind, about in ("exact", "exact Bayes"), ("models", "the models"):
        verdicts = [claim.verdict for claim in others if claim.kind == kind]
        if verdicts:
            counts.append(f"{verdicts.count(True)} of {len(verdicts)} about {about}")
    line = f"The notes' claims and figures that hold here: {', '.join(counts)}." if counts else ""
    return line, [str(claim) for claim in others]
