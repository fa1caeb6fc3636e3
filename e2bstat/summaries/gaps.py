"""Notes on positivity violations: the doses that some group of rows never receives."""

from collections.abc import Sequence

from e2bstat.balance.gaps import EVERY_KIND, Gap
from e2bstat.inputs.messages import counted, number

NAMED_GAPS = 4  # the rest are only counted


def gap_notes(gaps: Sequence[Gap], dose: str) -> list[str]:
    """One note on all the gaps, in a list that is empty if there are none."""
    if not gaps:
        return []
    named = "; ".join(gap_clause(gap, dose) for gap in gaps[:NAMED_GAPS])
    rest = f"; and {counted(len(gaps) - NAMED_GAPS, 'more such gap')}" if len(gaps) > NAMED_GAPS else ""
    whom = "" if all(gap.kind == EVERY_KIND for gap in gaps) else " to those rows"
    return [f"No overlap: {named}{rest}. At those doses, the curve is extrapolated{whom}."]


def gap_clause(gap: Gap, dose: str) -> str:
    """Such as "rows with region[west] never have dose above 7"."""
    rows = "no rows" if gap.kind == EVERY_KIND else f"rows with {gap.kind} never"
    low, high = number(gap.low, 12), number(gap.high, 12)
    doses = {"below": f"below {high}", "above": f"above {low}"}.get(gap.side, f"between {low} and {high}")
    return f"{rows} have {dose} {doses}"
