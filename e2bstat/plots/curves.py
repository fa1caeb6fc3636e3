"""Figures of dose-response curves: one fit, subgroups, their difference, and leave-one-out refits."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, MaxNLocator, NullLocator

from e2bstat.inputs.messages import number
from e2bstat.plots import canvas
from e2bstat.plots.canvas import COLOURS, DASHES, line_style
from e2bstat.plots.gaps import shade, shading
from e2bstat.plots.strip import STRIP, add_strip_legend, dodge, draw_histogram, draw_local_ess
from e2bstat.records.figures import Axis, Trace
from e2bstat.rows.blocks import Array
from e2bstat.rows.profile import DoseProfile
from e2bstat.summaries.summary import dose_names

NAMED_CURVES = 5  # refits with a colour and a legend entry of their own
_BLACK = {"color": "black", "linestyle": "-"}


def draw_curve(trace: Trace, ax: Axes | None) -> Axes:
    """Draw one curve over a histogram of the dose. A further curve on the same axes takes the next style."""
    ax = canvas.prepare(ax)
    earlier = sum(line.get_gid() == "curve" for line in ax.lines)
    floor = _set_up_axes(ax, [trace])
    _draw_trace(ax, trace, line_style(earlier), 0.2, floor).set(gid="curve", label=trace.name)
    if not earlier:
        _annotate(ax, [trace])
        draw_histogram(ax, trace)
    return ax


def draw_subgroups(traces: Sequence[Trace], by: str, ax: Axes | None) -> Axes:
    """Draw each subgroup's curve over its local effective sample size."""
    ax = canvas.prepare(ax)
    floor = _set_up_axes(ax, traces)
    draw_local_ess(ax, traces)
    _annotate(ax, traces)
    opacity = min(0.18, 0.5 / len(traces))
    handles = [
        _draw_trace(ax, traces[index], line_style(index), opacity, floor, offset)
        for index, offset in enumerate(dodge(ax, len(traces))[0])
    ]
    _add_legend_beside(ax, handles, [trace.name for trace in traces], canvas.shorten(by))
    return ax


def draw_difference(trace: Trace, subgroups: Sequence[tuple[str, DoseProfile]], ax: Axes | None) -> Axes:
    """Draw the contrast of two subgroups' curves, over the local effective sample size of each."""
    ax = canvas.prepare(ax)
    _draw_trace(ax, trace, _BLACK, 0.15, floor=_set_up_axes(ax, [trace]))
    _annotate(ax, [trace])
    strip = draw_local_ess(ax, [replace(trace, profile=profile) for _, profile in subgroups])
    add_strip_legend(strip, list(strip.lines), [name for name, _ in subgroups])
    return ax


def draw_sensitivity(trace: Trace, lines: pd.DataFrame, points: pd.DataFrame, ax: Axes | None) -> Axes:
    """Draw the curve and its refits. `lines` and `points` have a column for each confounder left out."""
    ax, terms = canvas.prepare(ax), lines.columns
    named = NAMED_CURVES + (len(terms) == NAMED_CURVES + 1)  # "1 more" would save no room
    handles, labels = [_draw_trace(ax, trace, _BLACK, 0.12, floor=-np.inf)], ["none (95% band)"]
    for index, term in enumerate(terms):
        style: dict[str, Any] = {"color": "0.6", "linewidth": 0.6, "zorder": 1.5}
        if index < named:
            style = {"color": COLOURS[index], "linewidth": 1.2, "linestyle": DASHES[1 + index % 3]}
        (line,) = ax.plot(lines.index, lines[term], **style)
        (dots,) = ax.plot(points.index, points[term], "_", color=style["color"], markersize=12)
        if index <= named:
            handles.append(line if len(lines) else dots)
            labels.append(term if index < named else f"{len(terms) - index} more")
    ax.set_ylim(*canvas.padded(np.r_[trace.y_extent, lines.to_numpy().ravel(), points.to_numpy().ravel()]))
    canvas.label_axes(ax, trace.dose, trace.axis.label)
    _annotate(ax, [trace])
    _add_legend_beside(ax, handles, labels, "Left out")
    return ax


def _draw_trace(
    ax: Axes, trace: Trace, style: dict[str, Any], opacity: float, floor: float, offset: float = 0
) -> Line2D:
    """Draw the points, moved by `offset`, and the line with its band. Return the legend's handle."""
    if len(trace.points):
        handle = draw_points(ax, trace.points.index + offset, trace.points, style["color"])
    if len(trace.line):
        handle = draw_band(ax, trace.line, style, opacity, floor)
    return handle


def draw_points(ax: Axes, x: Any, table: pd.DataFrame, colour: str) -> Line2D:
    """Draw the estimates of a `summary_frame` at `x`, with error bars."""
    mean, _, lower, upper = table.to_numpy().T
    ax.vlines(x, lower, upper, color=colour, linewidth=1.3)
    return ax.plot(x, mean, "o", color=colour, markersize=5)[0]


def draw_band(ax: Axes, table: pd.DataFrame, style: dict[str, Any], opacity: float, floor: float) -> Line2D:
    """Draw a `summary_frame` as a line in a confidence band, which is cut off below `floor`."""
    x, (mean, _, lower, upper) = table.index.to_numpy(float), table.to_numpy().T
    ax.fill_between(x, np.maximum(lower, floor), upper, color=style["color"], alpha=opacity, linewidth=0)
    return ax.plot(x, mean, linewidth=1.8, **style)[0]


def _set_up_axes(ax: Axes, traces: Sequence[Trace]) -> float:
    """Set the labels, and limits that cover any earlier curves too. Return the top of the strip's room."""
    first, axis = traces[0], traces[0].axis
    earlier = ax.dataLim.intervaly[np.isfinite(ax.dataLim.intervaly)]
    low, high = canvas.padded(axis.transform(np.hstack([earlier, *(trace.y_extent for trace in traces)])))
    bottom = low - (high - low) * (STRIP + 0.05) / (0.95 - STRIP)
    bottom, low, high = axis.inverse(np.array([bottom, low, high]))
    lower, upper = min(trace.axis.lower for trace in traces), max(trace.axis.upper for trace in traces)
    set_y_scale(ax, replace(axis, lower=lower, upper=upper), low, high)
    if axis.null is not None and first.reference is not None:
        ax.plot(first.reference, axis.null, "o", color="0.2", markerfacecolor="white", markersize=5, zorder=3)
    discrete = first.line.empty
    ends = np.append([trace.limits for trace in traces], ax.dataLim.intervalx)
    ax.set(xlim=canvas.padded(ends, 0.12 if discrete else 0.025), ylim=(bottom, high))
    if discrete:
        doses = np.unique(np.hstack([trace.points.index for trace in traces]))
        if np.diff(doses).min(initial=np.inf) > 0.06 * np.ptp(doses):
            ax.set_xticks(doses, dose_names(*doses))
    canvas.label_axes(ax, first.dose, f"{axis.label}, with {first.band}")
    return low


def set_y_scale(ax: Axes, axis: Axis, low: float, high: float) -> None:
    """Set the y scale and its ticks from `low` to `high`, and draw a line at the null value."""
    if axis.log:
        ax.set_yscale("log")
        ax.yaxis.set_minor_locator(NullLocator())
        ax.yaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,.6g}"))
    ticks = np.asarray(MaxNLocator(7, steps=[1, 2, 2.5, 5, 10]).tick_values(low, high))
    if axis.log and high > 5 * low:
        ticks = _ratio_ticks(low, high)
    ax.set_yticks(ticks[(max(low, axis.lower) <= ticks) & (ticks <= min(high, axis.upper))])
    if axis.null is not None:
        ax.axhline(axis.null, color="0.4", linewidth=0.8, linestyle=":", zorder=1)


def _ratio_ticks(low: float, high: float) -> Array:
    """Round ticks for a logarithmic axis, which include 1."""
    first, last = int(np.floor(np.log10(low))), int(np.ceil(np.log10(high)))
    step = (last - first) // 8 + 1
    decades = 10.0 ** np.arange(first - first % step, last + 1, step)
    return np.outer(decades, [1, 2, 5] if high < 1000 * low else [1]).ravel()


def _annotate(ax: Axes, traces: Sequence[Trace]) -> None:
    """Shade the gaps in overlap, and add a footnote on them and on any outlying doses."""
    gaps, gap_note = shading(traces)
    shade(ax, gaps)
    canvas.add_footnote(ax, "\n".join(filter(None, [gap_note, _outlier_note(traces)])))


def _outlier_note(traces: Sequence[Trace]) -> str:
    """How many rows have doses beyond the drawn curves, and how far out they lie."""
    rows = sum(trace.outlying for trace in traces)
    if not rows:
        return ""
    observed = np.array([trace.dose_range for trace in traces])
    drawn = np.array([trace.limits for trace in traces])
    far = [number(end) for end in (observed.min(), observed.max()) if not drawn.min() <= end <= drawn.max()]
    extent = f", out to {' and '.join(far)}," if far else ""
    return f"{rows:,.0f} outlying {'row' if rows == 1 else 'rows'}{extent} not drawn"


def _add_legend_beside(ax: Axes, handles: Sequence[Line2D], labels: Sequence[str], title: str) -> None:
    """Add a legend outside the axes, where it hides no curve."""
    outside = {"loc": "upper left", "bbox_to_anchor": (1.01, 1), "borderaxespad": 0}
    canvas.add_legend(ax, handles, labels, title, ncols=1 + len(labels) // 16, **outside)
