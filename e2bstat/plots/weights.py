"""Figures of balance and of weights."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullFormatter

from e2bstat.plots import canvas
from e2bstat.plots.canvas import COLOURS, LITERAL, SIZE
from e2bstat.rows.blocks import Array
from e2bstat.rows.profile import WEIGHT_EDGES, count_weights
from e2bstat.weights.interface import Trained

MOST_TERMS = 60
MOST_DOTS = 2000
HISTOGRAM_SIZE = (SIZE[0], 3.0)
_ABOVE: dict[str, Any] = dict(loc="lower right", bbox_to_anchor=(1, 1), borderaxespad=0, columnspacing=1)


def love(table: pd.DataFrame, ax: Axes | None = None, *, dose: str = "the dose") -> Axes:
    """Draw each term's absolute correlation with the dose, before and after weighting.

    Parameters
    ----------
    table : DataFrame
        Indexed by term, with the columns ``before``, ``after`` and ``constrained``. Of more than 60 terms,
        or more than `ax` has room to name, the least balanced are drawn and a note says so.
    ax : matplotlib Axes, optional
    dose : str
        The dose's name.

    Returns
    -------
    matplotlib Axes

    Examples
    --------
    >>> import pandas as pd
    >>> from matplotlib.figure import Figure
    >>> table = pd.DataFrame({"before": [0.4], "after": [0.0], "constrained": [True]}, index=["age"])
    >>> love(table, Figure().subplots()).get_yticklabels()[0].get_text()
    'age'
    """
    ax = canvas.prepare(ax, love_size(table))
    height_in_points = ax.get_position().height * ax.figure.bbox.height / ax.figure.dpi * 72
    terms = terms_to_draw(table, min(MOST_TERMS, max(int(height_in_points / 6), 6)))
    constrained, rows = terms["constrained"].to_numpy(bool), np.arange(len(terms))
    before, after = terms["before"].to_numpy(), terms["after"].to_numpy()
    font = float(np.clip(height_in_points / max(len(terms), 1), 6, 9))

    ax.hlines(rows, before, after, color="0.85", linewidth=1, zorder=1)
    ax.axvline(0.1, color="0.5", linewidth=0.8, linestyle=":")
    series: dict[str, tuple[Array, Array, dict[str, Any]]] = {
        "Before": (before, rows, {"marker": "o", "color": "0.35", "markerfacecolor": "white"}),
        "After": (after, rows[constrained], {"marker": "o", "color": COLOURS[0]}),
        "After, not constrained": (after, rows[~constrained], {"marker": "^", "color": COLOURS[1]}),
    }
    handles = {
        name: ax.plot(values[subset], subset, linestyle="", markersize=0.6 * font, **style)[0]
        for name, (values, subset, style) in series.items()
        if len(subset)
    }
    ax.set_yticks(rows, [canvas.shorten(str(term)) for term in terms.index], fontsize=font, **LITERAL)
    ax.set_ylim(-0.7, len(terms) - 0.3)
    widest = max(np.nanmax(np.r_[before, after], initial=0.0), 0.1)
    ax.set_xlim(-0.03 * widest, 1.08 * widest)
    canvas.label_axes(ax, f"Absolute correlation with {dose}", "")
    notes = [f"{len(terms)} of {len(table):,} terms; the rest are in the table."] * (len(terms) < len(table))
    notes += ["Gaps are in standard deviations."] * bool((terms["kind"] == "spike gap").any())
    canvas.add_footnote(ax, " ".join(notes))
    canvas.add_legend(ax, list(handles.values()), list(handles), ncols=3, handletextpad=0, **_ABOVE)
    return ax


def terms_to_draw(table: pd.DataFrame, room: int) -> pd.DataFrame:
    """The `room` least balanced terms, from the bottom up: derived terms, then confounders (preferred)."""
    table = table.dropna(subset=["before", "after"], how="all")
    sizes = table.assign(
        before=table["before"].abs(), after=table["after"].abs(), kind=table.get("kind", "confounder")
    )
    # Imbalance after weighting matters more, so it counts double.
    imbalance = np.fmax(sizes["before"], 2 * sizes["after"]).to_numpy()
    worst_first = sizes.iloc[np.argsort(-imbalance, kind="stable")]
    is_confounder = worst_first["kind"] == "confounder"
    derived = worst_first[~is_confounder].head(max(room - is_confounder.sum(), room // 6))
    parts = (derived, worst_first[is_confounder].head(room - len(derived)))
    return pd.concat([part.sort_values("before", kind="stable") for part in parts])


def love_size(table: pd.DataFrame) -> tuple[float, float]:
    """A Love plot's size in inches: a line for each term, and at most a page."""
    return SIZE[0], min(1.3 + 0.2 * len(table), 9.0)


def weight_spread(weights: Any, ax: Axes | None = None) -> Axes:
    """Draw a histogram of weights on a log scale.

    Parameters
    ----------
    weights : array_like of shape (n,)
        Of mean one. A Dask collection is binned without being gathered.
    ax : matplotlib Axes, optional

    Returns
    -------
    matplotlib Axes

    Examples
    --------
    >>> from matplotlib.figure import Figure
    >>> weight_spread([0.5, 1.0, 1.5], Figure().subplots()).get_ylabel()
    'Rows'
    """
    return draw_weight_counts(count_weights(getattr(weights, "values", weights)), ax)


def draw_weight_counts(counts: Array, ax: Axes | None) -> Axes:
    """Draw the histogram from its counts, on logarithmic axes so that a single extreme weight shows."""
    ax = canvas.prepare(ax, HISTOGRAM_SIZE)
    first, last = np.flatnonzero(counts)[[0, -1]]
    edges, heights = WEIGHT_EDGES[first : last + 2], np.maximum(counts[first : last + 1], 0.5)
    ax.stairs(heights, edges, baseline=0.5, fill=True, color=COLOURS[0], alpha=0.75)
    ax.axvline(1, color="0.2", linewidth=0.8, linestyle=":")
    xlim = min(edges[0], 0.5) / 1.1, max(edges[-1], 2) * 1.1
    ax.set(xscale="log", yscale="log", xlim=xlim, ylim=(0.5, None))
    if edges[-1] / edges[0] < 1000:
        ax.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,.10g}"))
        axis.set_minor_formatter(NullFormatter())
    canvas.label_axes(ax, "Weight (the mean is 1)", "Rows")
    canvas.add_footnote(ax, "The first bar includes all smaller weights" if first == 0 else "")
    return ax


def base_weight_points(trained: Trained) -> dict[str, tuple[Array, Array]]:
    """For each density of the dose: its logarithm and the log base weight, at up to MOST_DOTS rows."""
    rows = slice(None, None, len(trained.log_base_weights) // MOST_DOTS + 1)
    densities = {"Marginal": trained.log_density, "Given the confounders": trained.log_conditional_density}
    return {name: (values[rows], trained.log_base_weights[rows]) for name, values in densities.items()}


def draw_base_weights(trained: Trained, dose: str, ax: Axes | None) -> Axes:
    """Draw the learned log base weights against the two log densities in a stabilised weight."""
    ax, points, handles = canvas.prepare(ax), base_weight_points(trained), []
    for (x, y), marker, colour in zip(points.values(), "ox", COLOURS, strict=False):
        handles += ax.plot(x, y, marker, color=colour, markersize=3, alpha=0.4, markeredgewidth=0.6)
    both = np.r_[trained.log_density, trained.log_conditional_density]
    low, high = np.quantile(both, 0.005), both.max()
    beyond = int(np.sum(both < low)) if both.min() < 2 * low - high else 0
    if beyond:
        ax.set_xlim(low - 0.03 * (high - low), high + 0.03 * (high - low))
    ax.yaxis.set_major_locator(MaxNLocator(6))
    canvas.label_axes(ax, f"Log density of {dose}", "Learned log base weight")
    canvas.add_footnote(ax, f"{beyond} points lie further left" if beyond else "")
    canvas.add_legend(ax, handles, list(points), ncols=2, markerscale=2, **_ABOVE)
    return ax
