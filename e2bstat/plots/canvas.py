"""What all figures share: axes, colours, legends, and text that is never parsed as mathtext."""

import re
import textwrap
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from e2bstat.rows.blocks import Array

# Okabe and Ito's colours, which readers with colour blindness can tell apart.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
DASHES = ("-", "--", "-.", ":")  # so that print in grey still tells lines apart
SIZE = (6.4, 4.4)
LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}  # a column's name may hold a "$"


def line_style(index: int) -> dict[str, Any]:
    """The colour and dashes of one of several lines."""
    return {"color": COLOURS[index % len(COLOURS)], "linestyle": DASHES[index % len(DASHES)]}


def prepare(ax: Axes | None, size: tuple[float, float] = SIZE) -> Axes:
    """The caller's axes, or those of a new pyplot figure."""
    if ax is None:
        import matplotlib.pyplot as plt

        _, ax = plt.subplots(figsize=size, layout="constrained")
    elif not isinstance(ax, Axes):
        raise ValueError(f"ax must be one matplotlib Axes, not a {type(ax).__name__}. Pass others by name.")
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def label_axes(ax: Axes, x: str, y: str) -> None:
    """Set both axis labels, wrapped to fit."""
    ax.set_xlabel(wrapped(x, 70), **LITERAL)
    ax.set_ylabel(wrapped(y, 45), **LITERAL)


def padded(values: Array, share: float = 0.05) -> tuple[float, float]:
    """The range of the finite values, widened at each end by `share` of its length."""
    finite = values[np.isfinite(values)]
    margin = max(share * np.ptp(finite), 1e-9 * np.abs(finite).max()) or 1.0
    return finite.min() - margin, finite.max() + margin


def wrapped(text: str, width: int) -> str:
    """The text in as few lines as `width` allows, all of about equal length."""
    lines = textwrap.wrap(text, width, break_on_hyphens=False)
    for narrower in range(len(text) // max(len(lines), 1), width) if len(lines) > 1 else ():
        even = textwrap.wrap(text, narrower, break_long_words=False, break_on_hyphens=False)
        if len(even) == len(lines) and max(map(len, even)) <= width:
            return "\n".join(even)
    return "\n".join(lines)


def add_footnote(ax: Axes, note: str) -> None:
    """Add small print under the x label. It stays if the caller replaces that label."""
    if note:
        text = ax.annotate(note, (1, 0), (0, -3), ("axes fraction", ax.xaxis.label), "offset points")
        text.set(ha="right", va="top", fontsize="x-small", color="0.35", **LITERAL)


def add_legend(
    ax: Axes, handles: Sequence[Any], labels: Sequence[str], title: str = "", **options: Any
) -> None:
    """Add a legend. Its labels are set afterwards, since matplotlib hides those that start with "_"."""
    legend = ax.legend(handles, ["-"] * len(handles), **{"frameon": False, "fontsize": "small", **options})
    for text, label in zip(legend.get_texts(), labels, strict=True):
        text.set(text=shorten(label), **LITERAL)
    if title:
        legend.set_title(title)
        legend.get_title().set(fontsize="small", **LITERAL)


def shorten(name: str, most: int = 48) -> str:
    """A name of at most `most` characters. The middle is cut, since names often differ at the end."""
    if len(name) <= most:
        return name
    # Cut between words, unless that would leave too little.
    start = re.sub(r"(?<=.{8}[\W_])[^\W_]+$", "", name[: most // 2])
    end = re.sub(r"^[^\W_]+(?=[\W_].{8})", "", name[1 - most // 2 :])
    return f"{start}…{end}"
