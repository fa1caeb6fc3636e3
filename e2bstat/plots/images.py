"""Figures as SVG images for the HTML report."""

import base64
import io
import warnings
from collections.abc import Callable
from threading import Lock
from typing import Any

import matplotlib
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from e2bstat.plots.canvas import SIZE
from e2bstat.plots.weights import HISTOGRAM_SIZE, draw_weight_counts, love, love_size
from e2bstat.rows.blocks import Array

# matplotlib's settings and the warning filters are global, so two threads would undo each other's changes.
_DRAWING = Lock()


def as_image(draw: Callable[[Axes], Any], size: tuple[float, float] = SIZE) -> str:
    """The data URI of an SVG figure, which is drawn without pyplot."""
    svg = io.BytesIO()
    # The browser sets the text, so names need no glyphs in matplotlib's fonts. The salt fixes the ids.
    settings = matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "e2bstat"})
    with _DRAWING, settings, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support")
        figure = Figure(size, layout="constrained")
        draw(figure.subplots())
        figure.savefig(svg, format="svg", metadata=dict.fromkeys(["Date", "Creator", "Format", "Type"]))
    return "data:image/svg+xml;base64," + base64.b64encode(svg.getvalue()).decode()


def love_image(table: pd.DataFrame, dose: str) -> str:
    """The data URI of a Love plot."""
    return as_image(lambda ax: love(table, ax, dose=dose), love_size(table))


def weights_image(counts: Array) -> str:
    """The data URI of a histogram of the weights."""
    return as_image(lambda ax: draw_weight_counts(counts, ax), HISTOGRAM_SIZE)
