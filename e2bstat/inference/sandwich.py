"""The sandwich's filling: what each row moves a sum by, itself and through the weights."""

from collections.abc import Callable

import numpy as np

from e2bstat.rows.blocks import Array, Block, Rows
from e2bstat.weights.equations import WeightEquations

Influence = Callable[[Block], Array]  # (n, k): each row's part of an estimate's error


def through_weights(rows: Rows, scores: Influence, equations: WeightEquations | None) -> Influence:
    """The influence on the sum of `scores`, each of which is in proportion to its row's weight.

    With `equations` it allows for the weights having been estimated. Without, they count as fixed.
    """
    if equations is None:
        return scores
    (slope,) = rows.sum(lambda block: (equations.log_weight_gradient(block).T @ scores(block),))
    carried = np.linalg.solve(equations.jacobian.T, slope)
    return lambda block: scores(block) - equations.scores(block) @ carried
