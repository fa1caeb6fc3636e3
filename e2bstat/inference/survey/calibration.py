"""Weights that were calibrated to known totals, which then cannot vary from sample to sample."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from e2bstat.inference.survey.strata import Stratified
from e2bstat.rows.blocks import Array, Block, MemoryRows, Rows
from e2bstat.rows.design import Totals

_RAKING_ROUNDS = 10  # as in R's survey


@dataclass(frozen=True)
class Projection:
    """What the known totals explain of some values is `left @ right.T @ values`. Each is (rows, totals)."""

    left: Any
    right: Any


def projections(step: Mapping[str, Any]) -> list[Projection]:
    """Of one calibration by R's survey: on an orthonormal `basis`, on `cells`, or on `margins` in turn."""
    if "margins" in step:
        return [each for margin in step["margins"] for each in projections(margin)] * _RAKING_ROUNDS
    weights = step["weights"]
    inverse = np.divide(1, weights, out=np.zeros(len(weights)), where=weights != 0)
    if "basis" in step:
        return [Projection(step["basis"] * weights[:, None], step["basis"] * inverse[:, None])]
    cells, before = np.unique(step["cells"], return_inverse=True)[1], step["before"]
    shares = before / np.maximum(np.bincount(cells, before), 1e-300)[cells]
    places = (np.arange(len(cells)), cells)
    return [Projection(sparse.csr_array((weights, places)), sparse.csr_array((shares * inverse, places)))]


@dataclass(frozen=True)
class Calibrated:
    whole: Stratified  # of all the survey's rows, since calibration ties each to the others
    kept: Array  # where the analysed rows lie among them
    steps: tuple[Projection, ...]
    df: float
    wording: str

    def covariance(self, rows: Rows, influence: Callable[[Block], Array]) -> Array:
        return self.totals(rows, influence).covariance

    def totals(self, rows: Rows, influence: Callable[[Block], Array]) -> Totals:
        size, own = len(self.whole.spreads[0].strata), np.vstack(rows.map(influence))
        values = np.zeros((size, own.shape[1]))
        np.add.at(values, self.kept, own)
        for step in self.steps:
            values -= step.left @ (step.right.T @ values)
        everyone = MemoryRows(Block(np.zeros(size), np.zeros((size, 0)), places=np.arange(size)))
        return self.whole.totals(everyone, lambda block: values[block.places])
