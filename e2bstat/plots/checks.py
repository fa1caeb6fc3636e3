"""Figures of one contrast: by five routes, and under an unmeasured confounder."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullLocator

from e2bstat.inputs.messages import number
from e2bstat.plots.canvas import COLOURS, DASHES, LITERAL, add_legend, prepare, shorten, wrapped
from e2bstat.rows.blocks import Array

ROUTES_SIZE, CONTOURS_SIZE = (5.0, 2.6), (4.6, 4.4)
LABEL_WIDTH = 34  # characters, which fit under the axes in a journal's column
_STEPS = 121


@dataclass(frozen=True)
class Contours:
    """The bound nearer to zero and its limit, on a grid of the two partial R²."""

    r2_dose: Array
    r2_outcome: Array
    bound: Array  # (r2_outcome, r2_dose)
    limit: Array
    levels: pd.DataFrame  # of the bound, besides zero: each one's `level`, and where its `label` goes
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
        table = pd.DataFrame(marks[:, 1:], columns=["r2_dose", "r2_outcome"])
        reach = marks[:, 1:] / ends
        # A weak confounder's multiples lie together, and only the last is named.
        apart = np.linalg.norm(np.diff(reach, axis=0, append=[[9, 9]]), axis=1) > 0.06
        table["label"] = [
            f"{times:g}×" * bool(named) for times, named in zip(marks[:, 0], apart, strict=True)
        ]
        # The contours are named along a ray on the other side of the diagonal from the marks.
        ray = np.outer(
            ends * np.roll([0.9, 0.55], int(np.sum(reach @ [1, -1]) > 0)), np.linspace(0, 1, _STEPS)
        )
        return cls(across, up, bound, limit, _levels(ray, nearer(*ray)[0]), table, shorten(name, 24), labels)

    @property
    def legend(self) -> list[str]:
        return ["Estimate reaches zero", f"{self.labels[3]} reaches zero", f"Multiples of {self.benchmark}"]


def in_lines(phrases: tuple[str, ...]) -> str:
    return "\n".join(wrapped(phrase, LABEL_WIDTH) for phrase in phrases)


def _levels(ray: Array, heights: Array) -> pd.DataFrame:
    """Round values among the `heights` along a ray from the origin, but for zero and any by the axes."""
    levels, moved = MaxNLocator(6).tick_values(heights.min(), heights.max()), np.abs(heights - heights[0])
    step, away = levels[1] - levels[0], (levels - heights[0]) * np.sign(heights[-1] - heights[0])
    kept = (away > step / 2) & (away < moved[-1]) & (np.abs(levels) > step / 100)
    across, up = (np.interp(away[kept], moved, axis) for axis in ray)
    names = [number(level) for level in levels[kept]]
    return pd.DataFrame({"level": levels[kept], "label": names, "r2_dose": across, "r2_outcome": up})


def draw_routes(table: pd.DataFrame, label: tuple[str, ...], ratio: bool, ax: Axes | None) -> Axes:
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
    ax.axvline(float(ratio), color="0.5", linestyle=":", linewidth=1, zorder=0)
    ticks = np.array(MaxNLocator(4, steps=[1, 2, 5, 10]).tick_values(*(ends := ax.get_xlim())))
    if not ratio or ends[1] < 5 * ends[0]:
        ax.set_xticks(ticks[(ends[0] <= ticks) & (ticks <= ends[1])])
    elif ends[1] < 100 * ends[0]:
        ax.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    ax.set_yticks(range(len(table)), list(table.index))
    ax.set_ylim(len(table) - 0.5, -0.5)
    ax.set_xlabel(in_lines(label), fontsize="small", **LITERAL)
    return ax


def draw_contours(found: Contours, ax: Axes | None) -> Axes:
    ax, grid = prepare(ax, CONTOURS_SIZE), (found.r2_dose, found.r2_outcome)
    ax.contour(*grid, found.bound, found.levels["level"], colors="0.6", linewidths=0.7, linestyles="-")
    style: dict[str, Any] = {"ha": "center", "va": "center", "fontsize": "x-small", "color": "0.3"}
    for _, label, across, up in found.levels.itertuples(index=False):
        ax.text(across, up, label, bbox={"color": "white", "pad": 0.3}, zorder=2, **style)
    handles, names = [], []
    for heights, dashes, name in zip((found.bound, found.limit), DASHES, found.legend, strict=False):
        if heights.min() < 0 < heights.max():
            ax.contour(*grid, heights, [0.0], colors=COLOURS[1], linewidths=1.6, linestyles=dashes, zorder=3)
            handles += ax.plot([], [], dashes, color=COLOURS[1])
            names.append(name)
    if len(marks := found.marks):
        handles += ax.plot(
            marks["r2_dose"], marks["r2_outcome"], "D", color=COLOURS[0], ms=5, clip_on=False, zorder=4
        )
        names.append(found.legend[2])
        for *place, label in marks.itertuples(index=False):
            ax.annotate(label, place, (6, -3), textcoords="offset points", fontsize="small", color=COLOURS[0])
    for axis, label in zip((ax.xaxis, ax.yaxis), found.labels, strict=False):
        axis.set_label_text(wrapped(label, LABEL_WIDTH), **LITERAL)
        axis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
        axis.set_major_formatter(FuncFormatter(lambda value, _: f"{100 * value:g}%"))
    above: dict[str, Any] = {
        "loc": "lower left",
        "bbox_to_anchor": (0, 1.02),
        "borderaxespad": 0,
        "borderpad": 0,
    }
    add_legend(ax, handles, names, alignment="left", **above)
    legend: Any = ax.get_legend()
    legend.set_title(wrapped(found.labels[2], LABEL_WIDTH))
    legend.get_title().set(fontsize="small", **LITERAL)
    return ax
