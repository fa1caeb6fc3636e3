"""`compare` and `robustness` for the R package, which holds the latter as text and so can save it."""

import json
from typing import Any

import numpy as np

from e2bstat.r.answers import summary_of
from e2bstat.r.tables import columns
from e2bstat.results.robustness import Robustness
from e2bstat.results.storage.plain import from_plain, to_plain


def compare(results: Any, dose: Any, reference: Any, scale: str) -> dict[str, Any]:
    from e2bstat.plots.checks import in_lines

    found = results.compare(dose, reference, scale)
    return {
        "summary": summary_of(found.summary()),
        "table": columns(found.table()),
        "failures": found.failures,
        "figure": {"xlab": in_lines(found._label), "ylab": None, "note": "", "log": scale != "difference"},
    }


def robustness(results: Any, dose: Any, reference: Any, alpha: float) -> dict[str, Any]:
    found = results.robustness(dose, reference, alpha)
    return {
        "estimate": found.estimate,
        "limit": found.limit,
        "summary": summary_of(found.summary()),
        "record": json.dumps(to_plain(found), default=np.ndarray.tolist),
    }


def bounds(record: str, r2_dose: Any, r2_outcome: Any) -> dict[str, Any]:
    return columns(_restored(record).bounds(r2_dose, r2_outcome), index=False)


def benchmark(record: str, name: Any, times: Any) -> dict[str, Any]:
    return columns(_restored(record).benchmark(name, times))


def contours(record: str, benchmark: Any, times: Any) -> dict[str, Any]:
    from e2bstat.plots.checks import in_lines

    found = _restored(record)._contours(benchmark, times)
    across, up = np.meshgrid(found.r2_dose, found.r2_outcome)
    grid = {"r2_dose": across, "r2_outcome": up, "bound": found.bound, "limit": found.limit}
    xlab, ylab, title = (in_lines((label,)) for label in found.labels[:3])
    return {
        "grid": {name: values.flatten() for name, values in grid.items()},
        "levels": columns(found.levels, index=False),
        "marks": columns(found.marks, index=False),
        "legend": found.legend,
    } | {"xlab": xlab, "ylab": ylab, "title": title, "note": ""}


def _restored(record: str) -> Robustness:
    return from_plain(Robustness, json.loads(record))
