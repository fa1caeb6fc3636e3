"""`compare` and `robustness` for the R package. R holds the latter as JSON, so that it can be saved."""

import json
from typing import Any

import numpy as np

from e2bstat.r.tables import columns, summary_of
from e2bstat.results.robustness import Robustness
from e2bstat.results.storage.plain import from_plain, to_plain


def compare(results: Any, dose: Any, reference: Any, scale: str) -> dict[str, Any]:
    from e2bstat.plots.checks import wrapped_label

    comparison = results.compare(dose, reference, scale)
    label = wrapped_label(comparison._label)
    return {
        "summary": summary_of(comparison.summary()),
        "table": columns(comparison.table()),
        "failures": comparison.failures,
        "figure": {"xlab": label, "ylab": None, "note": "", "log": scale != "difference"},
    }


def robustness(results: Any, dose: Any, reference: Any, alpha: float) -> dict[str, Any]:
    analysis = results.robustness(dose, reference, alpha)
    return {
        "estimate": analysis.estimate,
        "limit": analysis.limit,
        "summary": summary_of(analysis.summary()),
        "record": json.dumps(to_plain(analysis), default=np.ndarray.tolist),
    }


def bounds(record: str, r2_dose: Any, r2_outcome: Any) -> dict[str, Any]:
    return columns(_restored(record).bounds(r2_dose, r2_outcome), index=False)


def benchmark(record: str, name: Any, times: Any) -> dict[str, Any]:
    return columns(_restored(record).benchmark(name, times))


def contours(record: str, benchmark: Any, times: Any) -> dict[str, Any]:
    """The numbers and labels of the contour plot, with the grid in long format."""
    from e2bstat.plots.checks import wrapped_label

    figure = _restored(record)._contours(benchmark, times)
    x, y = np.meshgrid(figure.r2_dose, figure.r2_outcome)
    grid = {"r2_dose": x, "r2_outcome": y, "bound": figure.bound, "limit": figure.limit}
    xlab, ylab, title = (wrapped_label((label,)) for label in figure.labels[:3])
    return {
        "grid": {name: values.flatten() for name, values in grid.items()},
        "levels": columns(figure.levels, index=False),
        "marks": columns(figure.marks, index=False),
        "legend": figure.legend,
    } | {"xlab": xlab, "ylab": ylab, "title": title, "note": ""}


def _restored(record: str) -> Robustness:
    return from_plain(Robustness, json.loads(record))
