"""Figures whose x axis runs over a family of curves: its subgroups, its horizons or its modifier."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from e2bstat.plots import canvas
from e2bstat.plots.curves import draw_band, draw_points, set_y_scale
from e2bstat.plots.gaps import opacity, shade
from e2bstat.plots.trace import Axis, y_extent
from e2bstat.rows.blocks import Array

GAP_NOTE = "Shaded: rows there never get one of the two doses"


@dataclass(frozen=True)
class Across:
    """The numbers and labels of such a figure, which matplotlib and ggplot2 both draw."""

    lines: Mapping[str, pd.DataFrame]  # by name, with the columns of `summary_frame`
    label: str  # of the horizontal axis
    axis: Axis
    band: str
    style: str  # "subgroups" (points), "horizons" (a line with markers) or "modifier" (a line)
    legend: str = ""  # the title over the names, if they are shown
    unseen: tuple[tuple[float, float], ...] = ()  # intervals of a modifier where the estimate is extrapolated

    @property
    def y_extent(self) -> Array:
        table = pd.concat(self.lines.values())
        line, points = (table, table[:0]) if self.style == "modifier" else (table[:0], table)
        return y_extent(self.axis, line, points)

    @property
    def gaps(self) -> pd.DataFrame:
        """The intervals to `shade`."""
        return pd.DataFrame(self.unseen, columns=["left", "right"]).assign(opacity=opacity(0.5))


def draw_across(figure: Across, ax: Axes | None) -> Axes:
    """Draw estimates and their intervals against the subgroup, the horizon or the modifier."""
    ax, handles = canvas.prepare(ax), []
    for index, table in enumerate(figure.lines.values()):
        style = canvas.line_style(index)
        if figure.style == "subgroups":
            draw_points(ax, range(len(table)), table, style["color"])
            _label_subgroups(ax, [canvas.shorten(str(label), 24) for label in table.index])
        else:
            style |= {"marker": "o" if figure.style == "horizons" else "", "markersize": 3.5}
            handles.append(draw_band(ax, table, style, min(0.2, 0.5 / len(figure.lines)), floor=-np.inf))
            ax.margins(x=0.025)
    shade(ax, figure.gaps)
    low, high = figure.axis.inverse(np.array(canvas.padded(figure.axis.transform(figure.y_extent))))
    set_y_scale(ax, figure.axis, low, high)
    ax.set_ylim(low, high)
    canvas.label_axes(ax, figure.label, f"{figure.axis.label}, with {figure.band}")
    canvas.add_footnote(ax, GAP_NOTE if figure.unseen else "")
    if figure.legend:
        canvas.add_legend(ax, handles, list(figure.lines), canvas.shorten(figure.legend), loc="upper left")
    return ax


def _label_subgroups(ax: Axes, names: list[str]) -> None:
    """Name the subgroups along the x axis, at a slant if the names would collide."""
    slant: dict[str, Any] = {"rotation": 40, "ha": "right"} if len(names) * max(map(len, names)) > 60 else {}
    ax.set_xticks(range(len(names)), names, **slant | canvas.LITERAL)
    ax.set_xlim(-0.5, len(names) - 0.5)
