"""The strip under a curve, which shows the rows along the dose."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from e2bstat.plots.canvas import LITERAL, add_legend
from e2bstat.plots.trace import Trace
from e2bstat.rows.blocks import Array
from e2bstat.rows.profile import DoseProfile, effective_size

STRIP = 0.2  # of the axes' height
BARS = 30


def add_strip(ax: Axes) -> Axes:
    """Twin axes, of which only the foot is used."""
    strip = ax.twinx()
    strip.spines[["top", "left", "bottom"]].set_visible(False)
    strip.grid(False)
    # Later calls such as plt.title() must reach the curve's axes, not the twin.
    ax.figure.sca(ax)
    return strip


def draw_rows(strip: Axes, trace: Trace) -> None:
    profile = trace.profile
    edges, tallies = bars(profile)
    width = (
        0.015 * np.ptp(trace.limits)
        if len(trace.line) or len(profile.points) < 2
        else 0.3 * np.diff(profile.points).min()
    )
    handles = []
    for colour, size in (("0.82", lambda tally: tally[0]), ("0.45", effective_size)):
        handles.append(strip.stairs(size(tallies), edges, fill=True, color=colour))
        strip.bar(profile.points, size(profile.at_points), width, color=colour)
    tallest = tallies[0].max() or profile.at_points[0].max()
    for point, tally in zip(profile.points, profile.at_points.T, strict=True):
        if tally[0] > 1.15 * tallest:
            strip.annotate(
                f" {tally[0]:,.0f} rows, {effective_size(tally):,.0f} effective",
                (point + width / 2, 1.15 * tallest),
                fontsize="x-small",
                va="center",
            )
    finish_strip(strip, tallest, "Rows")
    add_strip_legend(strip, handles, ["Rows", "Effective rows"])


def draw_effective_rows(
    strip: Axes, trace: Trace, colour: str, dashes: str, nudge: float, width: float
) -> float:
    """Those near each dose of a trace, for one of several subgroups. Return the height to make room for."""
    near, at = (trace.profile.ess_near(table.index.to_numpy()) for table in (trace.line, trace.points))
    strip.plot(trace.line.index, near, color=colour, linestyle=dashes, linewidth=0.9)
    strip.bar(trace.points.index + nudge, at, width, color=colour, alpha=0.6)
    return float(np.max(near if len(near) else at))


def add_strip_legend(strip: Axes, handles: Sequence[Any], labels: list[str]) -> None:
    place: dict[str, Any] = {"loc": "lower right", "bbox_to_anchor": (1, STRIP - 0.015), "borderpad": 0}
    add_legend(strip, handles, labels, ncols=2, fontsize="x-small", **place)


def finish_strip(strip: Axes, tallest: float, label: str) -> None:
    top = 1.15 * tallest
    strip.set_ylim(0, top / STRIP)
    for bar in (patch for container in strip.containers for patch in container):
        bar.set_height(min(bar.get_height(), 1.1 * top))
    ticks = np.asarray(MaxNLocator(2, integer=True).tick_values(0, top))
    strip.set_yticks(ticks[ticks <= top], [f"{tick:,.0f}" for tick in ticks[ticks <= top]])
    strip.tick_params(axis="y", labelsize="x-small")
    strip.spines["right"].set_bounds(0, top)
    strip.set_ylabel(label, fontsize="x-small", y=STRIP / 2, **LITERAL)


def bars(profile: DoseProfile) -> tuple[Array, Array]:
    """Merge the profile's fine bins into about BARS."""
    step = -(-(len(profile.edges) - 1) // BARS)
    starts = np.arange(0, len(profile.edges) - 1, step)
    return np.r_[profile.edges[starts], profile.edges[-1]], np.add.reduceat(
        profile.binned[:, 1:-1], starts, axis=1
    )
