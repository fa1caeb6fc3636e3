"""Figures whose x axis runs over a family of curves: its subgroups, its horizons or its modifier."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from e2bstat.plots import canvas
from e2bstat.plots.curves import draw_band, draw_points, set_y_scale
from e2bstat.plots.gaps import family_shading, shade
from e2bstat.records.figures import FamilyFigure


def draw_across(figure: FamilyFigure, ax: Axes | None) -> Axes:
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
    gaps, note = family_shading(figure)
    shade(ax, gaps)
    low, high = figure.axis.inverse(np.array(canvas.padded(figure.axis.transform(figure.y_extent))))
    set_y_scale(ax, figure.axis, low, high)
    ax.set_ylim(low, high)
    canvas.label_axes(ax, figure.label, f"{figure.axis.label}, with {figure.band}")
    canvas.add_footnote(ax, note)
    if figure.legend:
        canvas.add_legend(ax, handles, list(figure.lines), canvas.shorten(figure.legend), loc="upper left")
    return ax


def _label_subgroups(ax: Axes, names: list[str]) -> None:
    """Name the subgroups along the x axis, at a slant if the names would collide."""
    slant: dict[str, Any] = {"rotation": 40, "ha": "right"} if len(names) * max(map(len, names)) > 60 else {}
    ax.set_xticks(range(len(names)), names, **slant | canvas.LITERAL)
    ax.set_xlim(-0.5, len(names) - 0.5)
