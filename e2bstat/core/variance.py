"""The sandwich: stacked estimating equations in, a covariance out."""

from collections.abc import Callable
from typing import Protocol

import numpy as np

from e2bstat.core.rows import Array, Block, Rows


class WeightEquations(Protocol):
    """The q estimating equations that a weighting method solved, centring included."""

    @property
    def jacobian(self) -> Array:
        """(q, q): the derivative of the summed scores with respect to the method's parameters."""

    def scores(self, block: Block) -> Array:
        """(n, q): each row's part of the equations. They sum to zero over all rows."""

    def log_weight_gradient(self, block: Block) -> Array:
        """(n, q): the derivative of each row's log weight with respect to the method's parameters."""


def score_covariance(
    rows: Rows,
    scores: Callable[[Block], Array],
    equations: WeightEquations | None = None,
    clusters: int | None = None,
    direct: Callable[[Block], Array] | None = None,
) -> Array:
    """Covariance of the sum of `scores`, (n, k), each row of which is proportional to its weight.

    With `equations` it allows for the weights having been estimated. With a number of `clusters`, rows
    that share a code in the column "groups" are summed first. `direct`, (n, k), is any further influence
    that a row has other than through its weight.
    """
    if equations is not None:
        (slope,) = rows.sum(lambda block: (equations.log_weight_gradient(block).T @ scores(block),))
        carried = np.linalg.solve(equations.jacobian.T, slope)

    def influence(block: Block) -> Array:
        total = scores(block) if equations is None else scores(block) - equations.scores(block) @ carried
        return total if direct is None else total + direct(block)

    if clusters is None:
        return rows.sum(lambda block: (_gram(influence(block)),))[0]
    return clustered_gram(rows, influence) * clusters / (clusters - 1)


def clustered_gram(rows: Rows, scores: Callable[[Block], Array]) -> Array:
    """The sum over clusters of the outer product of their total `scores`."""
    parts = rows.map(lambda block: _sum_by_group(scores(block), block["groups"]))
    _, totals = _sum_by_group(
        np.vstack([sums for _, sums in parts]), np.hstack([codes for codes, _ in parts])
    )
    return _gram(totals)


def _sum_by_group(values: Array, groups: Array) -> tuple[Array, Array]:
    """The distinct groups, and the sum of the rows of `values` in each."""
    order = np.argsort(groups, kind="stable")
    codes, starts = np.unique(groups[order], return_index=True)
    return codes, np.add.reduceat(values[order], starts)


def _gram(matrix: Array) -> Array:
    return matrix.T @ matrix
