"""Figures of one contrast: a forest plot of five estimators, and Cinelli and Hazlett's contour plot."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullLocator

from e2bstat.inputs.messages import number
from e2bstat.plots.canvas import COLOURS, DASHES, LITERAL, add_legend, prepare, shorten, wrapped
from e2bstat.rows.blocks import Array

ROUTES_SIZE, CONTOURS_SIZE = (5.0, 2.6), (4.6, 4.4)
LABEL_WIDTH = 34  # characters, which fit under the axes in a journal's column
_GRID_POINTS = 121
Bounds = Callable[[Array, Array], Array]  # from (r2_dose, r2_outcome) to the bound and its limit


@dataclass(frozen=True)
class Contours:
    """The bias bound nearer to zero and its confidence limit, on a grid of the two partial R²."""

    r2_dose: Array
    r2_outcome: Array
    bound: Array  # (r2_outcome, r2_dose)
    limit: Array
    levels: pd.DataFrame  # the non-zero contours of the bound: `level`, `label` and the label's position
    marks: pd.DataFrame  # a benchmark's multiples: `label`, `r2_dose` and `r2_outcome`
    benchmark: str
    labels: tuple[str, ...]  # of the two axes, the contours and the interval

    @classmethod
    def of(cls, bounds: Bounds, value: float, name: str, marks: Array, labels: tuple[str, ...]) -> Self:
        """Evaluate the `bounds` on a grid.

        The grid covers the robustness `value` and the `marks`, whose columns are a multiple of the benchmark
        `name` and the two partial R² that it implies.
        """
        ends = np.clip(np.maximum(1.25 * marks[:, 1:].max(axis=0, initial=0), 1.6 * value), 0.01, [0.99, 1])
        # The contours turn sharply near the axes, so the grid is finest there.
        x, y = np.outer(ends, np.linspace(0, 1, _GRID_POINTS) ** 2)
        bound, limit = bounds(*np.meshgrid(x, y))
        table = pd.DataFrame(marks[:, 1:], columns=["r2_dose", "r2_outcome"])
        positions = marks[:, 1:] / ends
        # A weak benchmark's multiples lie close together, and then only the last is labelled.
        apart = np.linalg.norm(np.diff(positions, axis=0, append=[[9, 9]]), axis=1) > 0.06
        table["label"] = np.where(apart, [f"{times:g}×" for times in marks[:, 0]], "").tolist()
        # The contours are labelled along a ray on the other side of the diagonal from the marks.
        direction = [0.55, 0.9] if np.sum(positions @ [1, -1]) > 0 else [0.9, 0.55]
        ray = np.outer(ends * direction, np.linspace(0, 1, _GRID_POINTS))
        return cls(x, y, bound, limit, _levels(ray, bounds(*ray)[0]), table, shorten(name, 24), labels)

    @property
    def legend(self) -> list[str]:
        return ["Estimate reaches zero", f"{self.labels[3]} reaches zero", f"Multiples of {self.benchmark}"]


def wrapped_label(phrases: tuple[str, ...]) -> str:
    """An axis label, with each phrase wrapped on lines of its own."""
    return "\n".join(wrapped(phrase, LABEL_WIDTH) for phrase in phrases)


def _levels(ray: Array, bounds: Array) -> pd.DataFrame:
    """Round contour levels, and where each crosses the ray. Zero and those near the axes are left out."""
    levels, bias = MaxNLocator(6).tick_values(bounds.min(), bounds.max()), np.abs(bounds - bounds[0])
    step, level_bias = levels[1] - levels[0], (levels - bounds[0]) * np.sign(bounds[-1] - bounds[0])
    kept = (level_bias > step / 2) & (level_bias < bias[-1]) & (np.abs(levels) > step / 100)
    x, y = (np.interp(level_bias[kept], bias, coordinate) for coordinate in ray)
    labels = [number(level) for level in levels[kept]]
    return pd.DataFrame({"level": levels[kept], "label": labels, "r2_dose": x, "r2_outcome": y})


def draw_routes(table: pd.DataFrame, label: tuple[str, ...], ratio: bool, ax: Axes | None) -> Axes:
    """Draw a forest plot. The last row is the fit itself, and a vertical line marks its estimate."""
    ax = prepare(ax, ROUTES_SIZE)
    for row, (estimate, _, lower, upper) in enumerate(table.to_numpy()):
        colour = COLOURS[0] if row == len(table) - 1 else "0.25"
        if np.isnan(estimate):
            transform = ax.get_yaxis_transform()
            ax.text(0.02, row, "no estimate", transform=transform, va="center", color="0.4", style="italic")
        else:
            ax.plot([lower, upper], [row, row], color=colour, solid_capstyle="butt")
            ax.plot(estimate, row, "o", color=colour)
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
    ax.set_xlabel(wrapped_label(label), fontsize="small", **LITERAL)
    return ax


def draw_contours(contours: Contours, ax: Axes | None) -> Axes:
    """Draw the contours of the bound, the lines where it and its limit reach zero, and the benchmark."""
    ax, grid = prepare(ax, CONTOURS_SIZE), (contours.r2_dose, contours.r2_outcome)
    ax.contour(*grid, contours.bound, contours.levels["level"], colors="0.6", linewidths=0.7, linestyles="-")
    style: dict[str, Any] = {"ha": "center", "va": "center", "fontsize": "x-small", "color": "0.3"}
    for _, label, x, y in contours.levels.itertuples(index=False):
        ax.text(x, y, label, bbox={"color": "white", "pad": 0.3}, zorder=2, **style)
    handles, names = [], []
    for surface, dashes, name in zip((contours.bound, contours.limit), DASHES, contours.legend, strict=False):
        if surface.min() < 0 < surface.max():
            ax.contour(*grid, surface, [0.0], colors=COLOURS[1], linewidths=1.6, linestyles=dashes, zorder=3)
            handles += ax.plot([], [], dashes, color=COLOURS[1])
            names.append(name)
    if len(marks := contours.marks):
        diamonds: dict[str, Any] = {"color": COLOURS[0], "markersize": 5, "clip_on": False, "zorder": 4}
        handles += ax.plot(marks["r2_dose"], marks["r2_outcome"], "D", **diamonds)
        names.append(contours.legend[2])
        for *point, label in marks.itertuples(index=False):
            ax.annotate(label, point, (6, -3), textcoords="offset points", fontsize="small", color=COLOURS[0])
    for axis, label in zip((ax.xaxis, ax.yaxis), contours.labels, strict=False):
        axis.set_label_text(wrapped(label, LABEL_WIDTH), **LITERAL)
        axis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
        axis.set_major_formatter(FuncFormatter(lambda value, _: f"{100 * value:g}%"))
    above = {"loc": "lower left", "bbox_to_anchor": (0, 1.02), "borderaxespad": 0, "borderpad": 0}
    add_legend(ax, handles, names, wrapped(contours.labels[2], LABEL_WIDTH), alignment="left", **above)
    return ax
