"""Figures whose horizontal axis runs across a family: its subgroups, its horizons or its modifier."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from e2bstat.plots.canvas import (
    COLOURS,
    DASHES,
    LITERAL,
    add_footnote,
    add_legend,
    label_axes,
    prepare,
    shorten,
)
from e2bstat.plots.curves import mark_heights
from e2bstat.plots.gaps import SHADE, opacity
from e2bstat.plots.trace import Axis, heights_of
from e2bstat.rows.blocks import Array

UNSEEN = "Shaded: rows there never get one of the two doses"


@dataclass(frozen=True)
class Across:
    """R draws the same."""

    lines: Mapping[str, pd.DataFrame]  # by name, with the columns of `summary_frame`
    label: str  # of the horizontal axis
    axis: Axis
    band: str
    style: str  # "subgroups" stand apart, "horizons" are marked and joined, and a "modifier" is smooth
    legend: str = ""  # the title over the names, if they are shown
    unseen: tuple[tuple[float, float], ...] = ()  # stretches of a modifier where the estimate is extrapolated

    @property
    def heights(self) -> Array:
        table = pd.concat(self.lines.values())
        return heights_of(
            self.axis, *((table, table[:0]) if self.style == "modifier" else (table[:0], table))
        )


def draw_across(figure: Across, ax: Axes | None) -> Axes:
    ax, handles = prepare(ax), []
    for place, table in enumerate(figure.lines.values()):
        colour, (mean, _, lower, upper) = COLOURS[place % len(COLOURS)], table.to_numpy().T
        if figure.style == "subgroups":
            ax.vlines(range(len(table)), lower, upper, color=colour, linewidth=1.3)
            ax.plot(mean, "o", color=colour, markersize=5)
            names = [shorten(str(label), 24) for label in table.index]
            slant: dict[str, Any] = (
                {"rotation": 40, "ha": "right"} if len(names) * max(map(len, names)) > 60 else {}
            )
            ax.set_xticks(range(len(table)), names, **slant | LITERAL)
            ax.set_xlim(-0.5, len(table) - 0.5)
            continue
        at, marker = table.index.to_numpy(float), "o" if figure.style == "horizons" else ""
        ax.fill_between(at, lower, upper, color=colour, alpha=min(0.2, 0.5 / len(figure.lines)), linewidth=0)
        dashes = DASHES[place % len(DASHES)]
        handles += ax.plot(
            at, mean, color=colour, linestyle=dashes, linewidth=1.8, marker=marker, markersize=3.5
        )
        ax.margins(x=0.025)
    for left, right in figure.unseen:
        ax.axvspan(left, right, color=SHADE, alpha=opacity(0.5), linewidth=0, zorder=0, gid="gap")
    ends = figure.axis.to_even(figure.heights)
    margin = 0.05 * np.ptp(ends[np.isfinite(ends)]) or 1.0
    low, high = figure.axis.from_even(np.array([np.nanmin(ends) - margin, np.nanmax(ends) + margin]))
    mark_heights(ax, figure.axis, low, high)
    ax.set_ylim(low, high)
    label_axes(ax, figure.label, f"{figure.axis.label}, with {figure.band}")
    add_footnote(ax, UNSEEN * bool(figure.unseen))
    if figure.legend:
        add_legend(ax, handles, list(figure.lines), figure.legend, loc="upper left")
    return ax
