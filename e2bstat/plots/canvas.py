"""What all figures share: axes, colours, and text that is never read as markup."""

import re
import textwrap
from collections.abc import Sequence
from typing import Any

from matplotlib.axes import Axes

# Okabe and Ito's colours, which readers with colour blindness can tell apart.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
DASHES = ("-", "--", "-.", ":")  # so that print in grey still tells lines apart
SIZE = (6.4, 4.4)
LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}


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
    """Name both axes."""
    ax.set_xlabel(wrapped(x, 70), **LITERAL)
    ax.set_ylabel(wrapped(y, 45), **LITERAL)


def wrapped(text: str, width: int) -> str:
    """In as few lines as `width` allows, of about equal length, so that no word is left alone."""
    lines = textwrap.wrap(text, width, break_on_hyphens=False)
    for narrower in range(len(text) // max(len(lines), 1), width) if len(lines) > 1 else ():
        even = textwrap.wrap(text, narrower, break_long_words=False, break_on_hyphens=False)
        if len(even) == len(lines) and max(map(len, even)) <= width:
            return "\n".join(even)
    return "\n".join(lines)


def add_footnote(ax: Axes, note: str) -> None:
    """Small print under the x label, which outlasts a caller's own label."""
    if note:
        place: dict[str, Any] = {"xycoords": ("axes fraction", ax.xaxis.label), "textcoords": "offset points"}
        place |= LITERAL
        ax.annotate(note, (1, 0), (0, -3), ha="right", va="top", fontsize="x-small", color="0.35", **place)


def add_legend(
    ax: Axes, handles: Sequence[Any], labels: Sequence[str], title: str = "", **options: Any
) -> None:
    """A legend whose labels are set afterwards, since matplotlib hides those that start with "_"."""
    legend = ax.legend(handles, ["-"] * len(handles), **{"frameon": False, "fontsize": "small", **options})
    for text, label in zip(legend.get_texts(), labels, strict=True):
        text.set(text=shorten(label), **LITERAL)
    if title:
        legend.set_title(shorten(title))
        legend.get_title().set(fontsize="small", **LITERAL)


def shorten(name: str, most: int = 48) -> str:
    """Cut the middle out of a name that would crowd out the figure. Its end often tells it from others."""
    if len(name) <= most:
        return name
    # Whole words go, unless one word is most of what is kept.
    start = re.sub(r"(?<=.{8}[\W_])[^\W_]+$", "", name[: most // 2])
    end = re.sub(r"^[^\W_]+(?=[\W_].{8})", "", name[1 - most // 2 :])
    return f"{start}…{end}"
