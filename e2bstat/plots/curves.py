"""Figures of curves: one, one for each subgroup, and one for each confounder left out."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, MaxNLocator, NullLocator

from e2bstat.inputs.messages import number
from e2bstat.plots.canvas import COLOURS, DASHES, add_footnote, add_legend, label_axes, prepare
from e2bstat.plots.gaps import shade_gaps
from e2bstat.plots.strip import (
    STRIP,
    add_strip,
    add_strip_legend,
    draw_effective_rows,
    draw_rows,
    finish_strip,
)
from e2bstat.plots.trace import Axis, Trace
from e2bstat.rows.blocks import Array
from e2bstat.rows.profile import DoseProfile
from e2bstat.summaries.summary import dose_names

NAMED_CURVES = 5


def draw_curve(trace: Trace, ax: Axes | None) -> Axes:
    """One curve over its rows and effective rows."""
    ax = prepare(ax)
    earlier = sum(line.get_gid() == "curve" for line in ax.lines)
    floor = _frame(ax, [trace])
    handle = _draw(trace, ax, COLOURS[earlier % len(COLOURS)], DASHES[earlier % len(DASHES)], floor=floor)
    handle.set(gid="curve", label=trace.name)
    if not earlier:
        _annotate(ax, [trace])
        draw_rows(add_strip(ax), trace)
    return ax


def draw_subgroups(traces: Sequence[Trace], by: str, ax: Axes | None) -> Axes:
    """Each subgroup's curve, over its effective rows."""
    ax = prepare(ax)
    floor, strip = _frame(ax, traces), add_strip(ax)
    _annotate(ax, traces)
    step = 0.06 * np.ptp(ax.get_xlim()) / max(len(traces), 4)
    handles, tallest = [], 1.0
    for place, trace in enumerate(traces):
        colour, dashes = COLOURS[place % len(COLOURS)], DASHES[place % len(DASHES)]
        nudge = step * (place - (len(traces) - 1) / 2)
        opacity = min(0.18, 0.5 / len(traces))
        handles.append(_draw(trace, ax, colour, dashes, floor=floor, nudge=nudge, opacity=opacity))
        tallest = max(tallest, draw_effective_rows(strip, trace, colour, dashes, nudge, step))
    finish_strip(strip, tallest, "ESS nearby")
    add_legend(ax, handles, [trace.name for trace in traces], by, **_beside(len(traces)))
    return ax


def draw_difference(trace: Trace, subgroups: Sequence[tuple[str, DoseProfile]], ax: Axes | None) -> Axes:
    """One subgroup's curve against another's, over the effective rows of each."""
    ax = prepare(ax)
    floor, strip = _frame(ax, [trace]), add_strip(ax)
    _draw(trace, ax, "black", floor=floor, opacity=0.15)
    _annotate(ax, [trace])
    step = 0.015 * np.ptp(ax.get_xlim())
    tallest = max(
        draw_effective_rows(strip, replace(trace, profile=profile), colour, dashes, side * step, step)
        for (_, profile), colour, dashes, side in zip(subgroups, COLOURS, DASHES, (-0.5, 0.5), strict=False)
    )
    finish_strip(strip, max(tallest, 1.0), "ESS nearby")
    add_strip_legend(strip, list(strip.lines), [name for name, _ in subgroups])
    return ax


def draw_sensitivity(trace: Trace, lines: pd.DataFrame, points: pd.DataFrame, ax: Axes | None) -> Axes:
    """The full curve, and a column of `lines` and `points` for each confounder. The first few are named."""
    ax, terms = prepare(ax), lines.columns
    named = NAMED_CURVES + (len(terms) == NAMED_CURVES + 1)
    legend = [(_draw(trace, ax, "black", opacity=0.12), "none (95% band)")]
    for place, term in enumerate(terms):
        style: dict[str, Any] = {"color": "0.6", "linewidth": 0.6, "zorder": 1.5}
        if place < named:
            style = {"color": COLOURS[place], "linewidth": 1.2, "linestyle": DASHES[1 + place % 3]}
        (line,) = ax.plot(lines.index, lines[term], **style)
        (dots,) = ax.plot(points.index, points[term], "_", color=style["color"], markersize=12)
        if place <= named:
            legend.append(
                (line if len(lines) else dots, term if place < named else f"{len(terms) - place} more")
            )
    moved = np.r_[lines.to_numpy().ravel(), points.to_numpy().ravel()]
    ax.set_ylim(*_padded(np.r_[trace.heights, moved]))
    label_axes(ax, trace.dose, trace.axis.label)
    _annotate(ax, [trace])
    handles, labels = zip(*legend, strict=True)
    add_legend(ax, handles, labels, "Left out", **_beside(len(legend)))
    return ax


def _draw(
    trace: Trace,
    ax: Axes,
    colour: str,
    dashes: Any = "-",
    *,
    floor: float = -np.inf,
    nudge: float = 0.0,
    opacity: float = 0.2,
) -> Any:
    """Draw the band, down to `floor`, and the points. Return the artist for a legend."""
    handle: Any = None
    if len(trace.points):
        mean, _, lower, upper = trace.points.to_numpy().T
        doses = trace.points.index + nudge
        ax.vlines(doses, lower, upper, color=colour, linewidth=1.3)
        (handle,) = ax.plot(doses, mean, "o", color=colour, markersize=5)
    if len(trace.line):
        mean, _, lower, upper = trace.line.to_numpy().T
        ax.fill_between(
            trace.line.index, np.maximum(lower, floor), upper, color=colour, alpha=opacity, linewidth=0
        )
        (handle,) = ax.plot(trace.line.index, mean, color=colour, linestyle=dashes, linewidth=1.8)
    return handle


def _frame(ax: Axes, traces: Sequence[Trace]) -> float:
    """Set limits that keep what the axes already show, and labels. Return where the strip's room ends."""
    first, ends = traces[0], np.array([trace.limits for trace in traces])
    axis = first.axis
    shown = ax.dataLim.intervaly[np.isfinite(ax.dataLim.intervaly)]
    low, high = _padded(axis.to_even(np.hstack([shown, *(trace.heights for trace in traces)])))
    floor = low - (high - low) * (STRIP + 0.05) / (0.95 - STRIP)
    floor, low, high = axis.from_even(np.array([floor, low, high]))
    least, most = min(trace.axis.lower for trace in traces), max(trace.axis.upper for trace in traces)
    mark_heights(ax, replace(axis, lower=least, upper=most), low, high)
    if axis.null is not None and first.reference is not None:
        ax.plot(first.reference, axis.null, "o", color="0.2", markerfacecolor="white", markersize=5, zorder=3)
    discrete = first.line.empty
    ax.set(
        xlim=_padded(np.append(ends, ax.dataLim.intervalx), 0.12 if discrete else 0.025), ylim=(floor, high)
    )
    if discrete:
        doses = np.unique(np.hstack([trace.points.index for trace in traces]))
        if np.diff(doses).min(initial=np.inf) > 0.06 * np.ptp(doses):
            ax.set_xticks(doses, dose_names(*doses))
    label_axes(ax, first.dose, f"{first.axis.label}, with {first.band}")
    return low


def mark_heights(ax: Axes, axis: Axis, low: float, high: float) -> None:
    """The vertical scale, its ticks from `low` to `high`, and the line of no effect."""
    if axis.log:
        ax.set_yscale("log")
        ax.yaxis.set_minor_locator(NullLocator())
        ax.yaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,.6g}"))
    ticks = _ratio_ticks(low, high) if axis.log and high > 5 * low else _even_ticks(low, high)
    ax.set_yticks(ticks[(max(low, axis.lower) <= ticks) & (ticks <= min(high, axis.upper))])
    if axis.null is not None:
        ax.axhline(axis.null, color="0.4", linewidth=0.8, linestyle=":", zorder=1)


def _even_ticks(low: float, high: float) -> Array:
    return np.asarray(MaxNLocator(7, steps=[1, 2, 2.5, 5, 10]).tick_values(low, high))


def _ratio_ticks(low: float, high: float) -> Array:
    """Round ratios, with one among them."""
    first, last = int(np.floor(np.log10(low))), int(np.ceil(np.log10(high)))
    step = (last - first) // 8 + 1
    decades = 10.0 ** np.arange(first - first % step, last + 1, step)
    return np.outer(decades, [1, 2, 5] if high < 1000 * low else [1]).ravel()


def _annotate(ax: Axes, traces: Sequence[Trace]) -> None:
    add_footnote(ax, "\n".join(filter(None, [shade_gaps(ax, traces), _tails(traces)])))


def _tails(traces: Sequence[Trace]) -> str:
    """Say how many rows lie beyond the drawn curves, and how far they reach."""
    rows = sum(trace.outlying for trace in traces)
    if not rows:
        return ""
    ends, drawn = (
        np.array([trace.dose_range for trace in traces]),
        np.array([trace.limits for trace in traces]),
    )
    far = [number(end) for end in (ends.min(), ends.max()) if not drawn.min() <= end <= drawn.max()]
    reach = f", out to {' and '.join(far)}," if far else ""
    return f"{rows:,.0f} outlying {'row' if rows == 1 else 'rows'}{reach} not drawn"


def _padded(values: Array, share: float = 0.05) -> tuple[float, float]:
    finite = values[np.isfinite(values)]
    margin = max(share * np.ptp(finite), 1e-9 * np.abs(finite).max()) or 1.0
    return finite.min() - margin, finite.max() + margin


def _beside(entries: int) -> dict[str, Any]:
    """A legend outside the axes never hides a curve."""
    return {"loc": "upper left", "bbox_to_anchor": (1.01, 1), "borderaxespad": 0, "ncols": 1 + entries // 16}
