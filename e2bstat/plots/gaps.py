"""Shading where positivity fails: the doses that some group of rows never receives."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import chain, groupby, pairwise

import pandas as pd
from matplotlib.axes import Axes

from e2bstat.balance.gaps import EVERY_KIND, Gap
from e2bstat.inputs.messages import counted
from e2bstat.plots.canvas import wrapped
from e2bstat.records.figures import FamilyFigure, Trace

SHADE = "#EBCB80"
LEAST_SHADED = 0.05  # share of the population; a smaller group is only named in the footnote
NOTE_WIDTH = 80  # characters


def shading(traces: Sequence[Trace]) -> tuple[pd.DataFrame, str]:
    """The dose intervals to shade (`left`, `right`, `opacity`), and a footnote.

    The opacity grows with the share of the population that never receives those doses, in the worst curve.
    """
    by_curve = [_clipped_gaps(trace) for trace in traces]
    gaps = sorted(chain.from_iterable(by_curve), key=_share, reverse=True)
    steps, shaded_kinds, unshaded_kinds = [], set[str](), set[str]()
    for left, right in pairwise(sorted({end for gap in gaps for end in (gap.low, gap.high)})):
        covering = [[gap for gap in curve if gap.low <= left and right <= gap.high] for curve in by_curve]
        share = max(map(_affected_share, covering))
        steps.append((left, right, share))
        kinds = shaded_kinds if share >= LEAST_SHADED else unshaded_kinds
        kinds.update(gap.kind for gap in chain.from_iterable(covering))
    runs = [list(run) for share, run in groupby(steps, lambda step: step[2]) if share >= LEAST_SHADED]
    rows = [(run[0][0], run[-1][1], opacity(run[0][2])) for run in runs]
    intervals = pd.DataFrame(rows, columns=["left", "right", "opacity"], dtype=float)
    notes = []
    if shaded_kinds:
        groups = _groups([gap for gap in gaps if gap.kind in (shaded_kinds - unshaded_kinds or shaded_kinds)])
        darker = "; darker where more rows are affected" if len({run[0][2] for run in runs}) > 1 else ""
        notes.append(f"Shaded: doses never seen in {groups}{darker}")
    if small := [gap for gap in gaps if gap.kind in unshaded_kinds]:
        notes.append(f"Not shaded: some doses are never seen in {_groups(small)}")
    return intervals, "\n".join(wrapped(note, NOTE_WIDTH) for note in notes)


def family_shading(figure: FamilyFigure) -> tuple[pd.DataFrame, str]:
    """As `shading`, for the intervals of a modifier."""
    intervals = pd.DataFrame(figure.extrapolated, columns=["left", "right"]).assign(opacity=opacity(0.5))
    return intervals, "Shaded: rows there never get one of the two doses" if figure.extrapolated else ""


def shade(ax: Axes, intervals: pd.DataFrame) -> None:
    """Shade each row's interval of the x axis. The columns are those from `shading`."""
    for left, right, alpha in intervals.to_numpy():
        ax.axvspan(left, right, color=SHADE, alpha=alpha, linewidth=0, zorder=0, gid="gap")


def opacity(share: float) -> float:
    """The opacity of a gap that affects this share of the population."""
    return 0.1 + 0.6 * share


def _clipped_gaps(trace: Trace) -> list[Gap]:
    """The curve's gaps, cut to the range of doses drawn."""
    low, high = trace.limits
    visible = (gap for gap in trace.gaps if gap.low < high and low < gap.high)
    return [replace(gap, low=max(gap.low, low), high=min(gap.high, high)) for gap in visible]


def _share(gap: Gap) -> float:
    return 0.5 if gap.share is None else gap.share  # older saved files lack the share


def _affected_share(gaps: Iterable[Gap]) -> float:
    """A lower bound on the share in any of the gaps: a factor's levels add up, but others may overlap."""
    factors: defaultdict[str, float] = defaultdict(float)
    for kind, share in {gap.kind: _share(gap) for gap in gaps}.items():
        factors[kind.partition("[")[0]] += share
    return min(max(factors.values(), default=0.0), 1.0)


def _groups(gaps: Sequence[Gap]) -> str:
    """The group of the first gap in words, and a count of the other groups."""
    first, others = gaps[0], len({gap.kind for gap in gaps}) - 1
    share = "" if first.share in (None, 1) else f" ({100 * first.share:.2g}% of the population)"
    rows = "any rows" if first.kind == EVERY_KIND else f"rows with {first.kind}{share}"
    return f"{rows}, or {counted(others, 'other kind')}" if others else rows
