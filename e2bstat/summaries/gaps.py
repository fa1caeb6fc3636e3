"""Words for the doses that some kind of row never gets."""

from collections.abc import Sequence

from e2bstat.balance.gaps import EVERY_KIND, Gap
from e2bstat.inputs.messages import counted, number

NAMED_GAPS = 4


def gap_notes(gaps: Sequence[Gap], dose: str) -> list[str]:
    if not gaps:
        return []
    named = "; ".join(gap_clause(gap, dose) for gap in gaps[:NAMED_GAPS])
    rest = f"; and {counted(len(gaps) - NAMED_GAPS, 'more such gap')}" if len(gaps) > NAMED_GAPS else ""
    whom = "" if all(gap.kind == EVERY_KIND for gap in gaps) else " to those rows"
    return [f"No overlap: {named}{rest}. At those doses, the curve is extrapolated{whom}."]


def gap_clause(gap: Gap, dose: str) -> str:
    rows = "no rows" if gap.kind == EVERY_KIND else f"rows with {gap.kind} never"
    return f"{rows} have {dose} {_span(gap)}"


def _span(gap: Gap) -> str:
    low, high = number(gap.low, 12), number(gap.high, 12)
    return {"below": f"below {high}", "above": f"above {low}"}.get(gap.side, f"between {low} and {high}")
