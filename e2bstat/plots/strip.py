"""The strip under a curve: a histogram of the dose, or the local effective sample size."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from e2bstat.plots.canvas import LITERAL, add_legend, line_style
from e2bstat.records.figures import Trace
from e2bstat.rows.blocks import Array
from e2bstat.rows.profile import DoseProfile, effective_size

STRIP = 0.2  # of the axes' height
BARS = 30
HEADROOM = 1.15  # times the tallest bin; the bar of a point mass is cut off about there


def _add_strip(ax: Axes) -> Axes:
    """Twin axes, of which only the lowest STRIP is used."""
    strip = ax.twinx()
    strip.spines[["top", "left", "bottom"]].set_visible(False)
    strip.grid(False)
    # Later calls such as plt.title() must reach the curve's axes, not the twin.
    ax.figure.sca(ax)
    return strip


def draw_histogram(ax: Axes, trace: Trace) -> None:
    """Draw the number of rows and the effective sample size in each bin of the dose."""
    strip, profile = _add_strip(ax), trace.profile
    edges, tallies = histogram(profile)
    discrete = trace.line.empty and len(profile.points) > 1
    width = 0.3 * np.diff(profile.points).min() if discrete else 0.015 * np.ptp(trace.limits)
    handles = []
    for colour, size in (("0.82", lambda tally: tally[0]), ("0.45", effective_size)):
        handles.append(strip.stairs(size(tallies), edges, fill=True, color=colour))
        strip.bar(profile.points, size(profile.at_points), width, color=colour)
    tallest = tallies[0].max() or profile.at_points[0].max()
    for point, tally in zip(profile.points, profile.at_points.T, strict=True):
        if tally[0] > HEADROOM * tallest:
            counts = f" {tally[0]:,.0f} rows, {effective_size(tally):,.0f} effective"
            strip.annotate(counts, (point + width / 2, HEADROOM * tallest), fontsize="x-small", va="center")
    _scale_strip(strip, tallest, "Rows")
    add_strip_legend(strip, handles, ["Rows", "Effective rows"])


def draw_local_ess(ax: Axes, traces: Sequence[Trace]) -> Axes:
    """Draw each subgroup's effective sample size near each dose, and return the strip."""
    strip, tallest = _add_strip(ax), 1.0
    offsets, width = dodge(ax, len(traces))
    for index, trace in enumerate(traces):
        style = line_style(index)
        line, points = (trace.profile.ess_near(part.index.to_numpy()) for part in (trace.line, trace.points))
        strip.plot(trace.line.index, line, linewidth=0.9, **style)
        strip.bar(trace.points.index + offsets[index], points, width, color=style["color"], alpha=0.6)
        tallest = max(tallest, np.max(line if len(line) else points))
    _scale_strip(strip, tallest, "ESS nearby")
    return strip


def dodge(ax: Axes, count: int) -> tuple[Array, float]:
    """The offsets along the dose that set `count` subgroups' points side by side, and their spacing."""
    spacing = 0.06 * np.ptp(ax.get_xlim()) / max(count, 4)
    return spacing * (np.arange(count) - (count - 1) / 2), spacing


def add_strip_legend(strip: Axes, handles: Sequence[Any], labels: list[str]) -> None:
    """Add a small legend just above the strip."""
    position: dict[str, Any] = {"loc": "lower right", "bbox_to_anchor": (1, STRIP - 0.015), "borderpad": 0}
    add_legend(strip, handles, labels, ncols=2, fontsize="x-small", **position)


def _scale_strip(strip: Axes, tallest: float, label: str) -> None:
    """Scale the strip to its `tallest` value, and label its axis."""
    top = HEADROOM * tallest
    strip.set_ylim(0, top / STRIP)
    for bar in (patch for container in strip.containers for patch in container):
        bar.set_height(min(bar.get_height(), 1.1 * top))
    ticks = np.asarray(MaxNLocator(2, integer=True).tick_values(0, top))
    strip.set_yticks(ticks[ticks <= top], [f"{tick:,.0f}" for tick in ticks[ticks <= top]])
    strip.tick_params(axis="y", labelsize="x-small")
    strip.spines["right"].set_bounds(0, top)
    strip.set_ylabel(label, fontsize="x-small", y=STRIP / 2, **LITERAL)


def histogram(profile: DoseProfile) -> tuple[Array, Array]:
    """The edges and tallies of about BARS bins, merged from the profile's finer ones."""
    bins = len(profile.edges) - 1
    starts = np.arange(0, bins, math.ceil(bins / BARS))
    return profile.edges[np.r_[starts, bins]], np.add.reduceat(profile.binned[:, 1:-1], starts, axis=1)
