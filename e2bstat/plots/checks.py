"""Figures of one contrast: by five routes, and under an unmeasured confounder."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, MaxNLocator, NullLocator

from e2bstat.inputs.messages import number
from e2bstat.plots.canvas import COLOURS, LITERAL, add_legend, prepare, shorten, wrapped
from e2bstat.rows.blocks import Array

ROUTES_SIZE, CONTOURS_SIZE = (5.0, 2.6), (4.6, 4.4)
LABEL_WIDTH = 30  # characters, which fit under the axes in a journal's column
_STEPS = 121


@dataclass(frozen=True)
class Contours:
    """The bound nearer to zero and its limit, on a grid of the two partial R²."""

    r2_dose: Array
    r2_outcome: Array
    bound: Array  # (r2_outcome, r2_dose)
    limit: Array
    levels: Array  # of the bound, besides zero
    marks: pd.DataFrame  # a benchmark's multiples: `label`, `r2_dose` and `r2_outcome`
    benchmark: str
    labels: tuple[str, ...]  # of the two axes, the contours and the interval

    @classmethod
    def of(
        cls,
        nearer: Callable[[Array, Array], Array],
        value: float,
        name: str,
        marks: Array,
        labels: tuple[str, ...],
    ) -> "Contours":
        """The grid holds the robustness `value` and the `marks`: each a multiple and its two strengths."""
        ends = np.clip(np.maximum(1.25 * marks[:, 1:].max(axis=0, initial=0), 1.6 * value), 0.01, [0.99, 1])
        # The contours turn sharply near the axes, so the grid is finest there.
        across, up = np.outer(ends, np.linspace(0, 1, _STEPS) ** 2)
        bound, limit = nearer(*np.meshgrid(across, up))
        # Those beyond this point would crowd into the far corner.
        levels = MaxNLocator(7).tick_values(*sorted([bound[0, 0], bound[-12, -12]]))
        step = levels[1] - levels[0]
        inside = (levels - bound[0, 0]) * np.sign(bound[-1, -1] - bound[0, 0]) > step / 3
        table = pd.DataFrame(marks[:, 1:], columns=["r2_dose", "r2_outcome"])
        table.insert(0, "label", [f"{times:g}×" for times in marks[:, 0]])
        kept = np.sort(levels[inside & (np.abs(levels) > step / 100)])
        return cls(across, up, bound, limit, kept, table, shorten(name, 24), labels)

    @property
    def legend(self) -> list[str]:
        return ["Estimate reaches zero", f"{self.labels[3]} reaches zero", f"Multiples of {self.benchmark}"]


def draw_routes(table: pd.DataFrame, label: str, ratio: bool, ax: Axes | None) -> Axes:
    """The last row is the fit's own, whose estimate is carried up through the others."""
    ax = prepare(ax, ROUTES_SIZE)
    for place, (estimate, _, lower, upper) in enumerate(table.to_numpy()):
        colour = COLOURS[0] if place == len(table) - 1 else "0.25"
        if np.isnan(estimate):
            across = ax.get_yaxis_transform()
            ax.text(0.02, place, "no estimate", transform=across, va="center", color="0.4", style="italic")
        else:
            ax.plot([lower, upper], [place, place], color=colour, solid_capstyle="butt")
            ax.plot(estimate, place, "o", color=colour)
    ax.axvline(table["estimate"].iloc[-1], color=COLOURS[0], linewidth=0.8, alpha=0.4, zorder=0)
    if ratio:
        ax.set_xscale("log")
        ax.xaxis.set_minor_locator(NullLocator())
        ax.xaxis.set_major_formatter(FuncFormatter(lambda value, _: number(value)))
    ax.xaxis.set_major_locator(MaxNLocator(4))
    ax.axvline(float(ratio), color="0.5", linestyle=":", linewidth=1, zorder=0)
    ax.set_yticks(range(len(table)), list(table.index))
    ax.set_ylim(len(table) - 0.5, -0.5)
    ax.set_xlabel(wrapped(label, LABEL_WIDTH), **LITERAL)
    return ax


def draw_contours(found: Contours, ax: Axes | None) -> Axes:
    ax, grid = prepare(ax, CONTOURS_SIZE), (found.r2_dose, found.r2_outcome)
    lines = ax.contour(*grid, found.bound, found.levels, colors="0.6", linewidths=0.7, linestyles="-")
    ax.clabel(lines, fmt=number, fontsize="x-small", colors="0.3")
    handles, names = [], []
    for heights, dashes, name in zip((found.bound, found.limit), ("-", "--"), found.legend, strict=False):
        if heights.min() < 0 < heights.max():
            ax.contour(*grid, heights, [0.0], colors=COLOURS[1], linewidths=1.6, linestyles=dashes)
            handles.append(Line2D([], [], color=COLOURS[1], linestyle=dashes))
            names.append(name)
    if len(marks := found.marks):
        handles += ax.plot(marks["r2_dose"], marks["r2_outcome"], "D", color=COLOURS[0], ms=5, clip_on=False)
        names.append(found.legend[2])
        reach = (marks[["r2_dose", "r2_outcome"]] / [found.r2_dose[-1], found.r2_outcome[-1]]).to_numpy()
        # A weak confounder's multiples lie together, and only the last is named.
        apart = np.r_[np.linalg.norm(np.diff(reach, axis=0), axis=1) > 0.06, True]
        for label, *place in marks[apart].itertuples(index=False):
            ax.annotate(label, place, (4, 4), textcoords="offset points", fontsize="small", color=COLOURS[0])
    for axis, label in zip((ax.xaxis, ax.yaxis), found.labels, strict=False):
        axis.set_label_text(wrapped(label, LABEL_WIDTH + 6), **LITERAL)
        axis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
        axis.set_major_formatter(FuncFormatter(lambda value, _: f"{100 * value:g}%"))
    place = {"loc": "lower left", "bbox_to_anchor": (0, 1), "borderaxespad": 0, "alignment": "left"}
    add_legend(ax, handles, names, found.labels[2], **place)
    return ax
