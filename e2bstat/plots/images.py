"""Figures as SVG images for the HTML report."""

import base64
import io
import warnings
from collections.abc import Callable
from threading import Lock
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from e2bstat.plots.canvas import SIZE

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
