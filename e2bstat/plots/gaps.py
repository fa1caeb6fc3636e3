"""Shading over the doses that some kind of row never gets: the more of the population, the darker."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import groupby, pairwise

import pandas as pd
from matplotlib.axes import Axes

from e2bstat.balance.gaps import EVERY_KIND, Gap
from e2bstat.inputs.messages import counted
from e2bstat.plots.canvas import wrapped
from e2bstat.plots.trace import Trace

SHADE = "#EBCB80"
LEAST_SHADED = 0.05  # of the population; less goes in the note
NOTE_WIDTH = 80  # characters


def shaded(traces: Sequence[Trace]) -> tuple[pd.DataFrame, str]:
    """The stretches from `left` to `right`, the `share` of the population that never gets them, and a note.

    Of several curves, it is the largest share in any.
    """
    each = [_in_view(trace) for trace in traces]
    ends = sorted({end for gaps in each for _, left, right in gaps for end in (left, right)})
    steps, dark, faint = [], set[str](), set[str]()
    for low, high in pairwise(ends):
        here = [[gap for gap, left, right in gaps if left <= low and high <= right] for gaps in each]
        share = max(map(_affected, here))
        steps.append((low, high, share))
        (dark if share >= LEAST_SHADED else faint).update(gap.kind for gaps in here for gap in gaps)
    runs = [list(run) for share, run in groupby(steps, lambda step: step[2]) if share >= LEAST_SHADED]
    rows = [(run[0][0], run[-1][1], run[0][2]) for run in runs]
    stretches = pd.DataFrame(rows, columns=["left", "right", "share"], dtype=float)
    gaps = sorted((gap for gaps in each for gap, _, _ in gaps), key=lambda gap: -_share(gap))
    notes = []
    if dark:
        named = _named([gap for gap in gaps if gap.kind in (dark - faint or dark)])
        darker = "; darker where more rows are affected" * (stretches["share"].nunique() > 1)
        notes.append(f"Shaded: doses never seen in {named}{darker}")
    if small := [gap for gap in gaps if gap.kind in faint]:
        notes.append(f"Not shaded: some doses are never seen in {_named(small)}")
    return stretches, "\n".join(wrapped(note, NOTE_WIDTH) for note in notes)


def shade_gaps(ax: Axes, traces: Sequence[Trace]) -> str:
    """Draw the shading, and return its caption."""
    stretches, caption = shaded(traces)
    for left, right, share in stretches.to_numpy():
        ax.axvspan(left, right, color=SHADE, alpha=opacity(share), linewidth=0, zorder=0, gid="gap")
    return caption


def opacity(share: float) -> float:
    return 0.1 + 0.6 * share


def _in_view(trace: Trace) -> list[tuple[Gap, float, float]]:
    low, high = trace.limits
    gaps = [gap for gap in trace.gaps if gap.low < high and low < gap.high]
    return [(gap, max(gap.low, low), min(gap.high, high)) for gap in gaps]


def _share(gap: Gap) -> float:
    return 0.5 if gap.share is None else gap.share  # a middling shade for a file that does not say


def _affected(gaps: Iterable[Gap]) -> float:
    """At least this share: one factor's levels add up, but other kinds may be the same rows."""
    factors: defaultdict[str, float] = defaultdict(float)
    for kind, share in {gap.kind: _share(gap) for gap in gaps}.items():
        factors[kind.partition("[")[0]] += share
    return min(max(factors.values(), default=0.0), 1.0)


def _named(gaps: Sequence[Gap]) -> str:
    first, others = gaps[0], len({gap.kind for gap in gaps}) - 1
    share = "" if first.share in (None, 1) else f" ({100 * first.share:.2g}% of the population)"
    rows = "any rows" if first.kind == EVERY_KIND else f"rows with {first.kind}{share}"
    return rows + f", or {counted(others, 'other kind')}" * bool(others)
