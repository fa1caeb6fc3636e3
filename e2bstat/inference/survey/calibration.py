"""The linearised variance under calibrated weights: that of the residuals on the calibration variables."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from e2bstat.inference.survey.strata import Stratified
from e2bstat.rows.blocks import Array, Block, MemoryRows, Rows
from e2bstat.rows.design import Totals

_RAKING_ROUNDS = 10  # as in R's survey

# The fit of some values on the calibration variables is `left @ right.T @ values`. Both are (rows, totals).
Projection = tuple[Any, Any]


def projections(step: Mapping[str, Any]) -> list[Projection]:
    """The projections of one step in R's survey: calibration, post-stratification (`cells`) or raking."""
    if "margins" in step:
        return [pair for margin in step["margins"] for pair in projections(margin)] * _RAKING_ROUNDS
    weights = step["weights"]
    inverse = np.divide(1, weights, out=np.zeros(len(weights)), where=weights != 0)
    if "basis" in step:
        return [(step["basis"] * weights[:, None], step["basis"] * inverse[:, None])]
    cells, before = np.unique(step["cells"], return_inverse=True)[1], step["before"]
    shares = before / np.maximum(np.bincount(cells, before), 1e-300)[cells]
    entries = (np.arange(len(cells)), cells)
    return [(sparse.csr_array((weights, entries)), sparse.csr_array((shares * inverse, entries)))]


@dataclass(frozen=True)
class Calibrated:
    """A `Survey` whose weights were calibrated."""

    whole: Stratified  # of all the survey's rows, since calibration ties each to the others
    kept: Array  # the positions of the analysed rows among them
    steps: tuple[Projection, ...]
    df: float
    wording: str

    def covariance(self, rows: Rows, influence: Callable[[Block], Array]) -> Array:
        return self.totals(rows, influence).covariance

    def totals(self, rows: Rows, influence: Callable[[Block], Array]) -> Totals:
        size, analysed = len(self.whole.stages[0].strata), np.vstack(rows.map(influence))
        values = np.zeros((size, analysed.shape[1]))
        np.add.at(values, self.kept, analysed)
        for left, right in self.steps:
            values -= left @ (right.T @ values)
        everyone = MemoryRows(Block(np.zeros(size), np.zeros((size, 0)), places=np.arange(size)))
        return self.whole.totals(everyone, lambda block: values[block.places])
