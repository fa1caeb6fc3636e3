"""Refitting a least-squares curve under each set of replicate weights, all at once."""

import numpy as np

from e2bstat.curves.basis import Basis
from e2bstat.curves.family import FAMILIES, Family
from e2bstat.curves.interface import Curve, Regression
from e2bstat.curves.scoring import FisherScoring
from e2bstat.curves.weighted_rows import WeightedRows
from e2bstat.inference.covariance import Covariance
from e2bstat.inference.estimate import VariancePart
from e2bstat.inference.survey.replicates import Replicates
from e2bstat.rows.blocks import Array, Block, Rows
from e2bstat.rows.design import SamplingDesign
from e2bstat.weights.interface import Weighting

_MOST_STEPS = 25
_SETTLED = 1e-4  # Newton's error is about the square of its last step
_CELLS = 2**16  # of a (replicates, rows) array that stays in the processor's cache


def refitted(
    weighting: Weighting, design: SamplingDesign, curve: Curve, data: WeightedRows, fitted: Regression
) -> Covariance | None:
    """None unless there are replicate weights, and the curve is all that they would fit again.

    Weights, outcome models and smoothers are costly to refit, so the sandwich carries those replicates.
    """
    replicates, plain = design.survey, weighting.equations is None and weighting.adjustment is None
    if not (isinstance(replicates, Replicates) and plain and data.local and curve.tune is None):
        return None
    moves = _moves(weighting.rows, replicates, curve.basis, fitted.family, fitted.coefficients)
    spread = replicates.spread(moves)
    part = VariancePart("sampling", "refit of the curve under each replicate", spread.covariance)
    return Covariance((part,), (part.mapped(fitted.gram),), totals=spread.mapped)


def _moves(rows: Rows, replicates: Replicates, basis: Basis, family: Family, coefficients: Array) -> Array:
    """(replicates, k): each replicate's coefficients less these, with the rows' weights otherwise fixed.

    A replicate whose curve has no finite value keeps its first step, which is the linear approximation.
    """
    first = _newton_step(rows, replicates, basis, family, coefficients[None])
    if family is FAMILIES["gaussian"]:
        return first
    for step in (moves := FisherScoring(np.zeros_like(first), family.longest_step, _MOST_STEPS, _SETTLED)):
        change = _newton_step(rows, replicates, basis, family, coefficients + moves.values) if step else first
        moves.advance(change, lengths := np.abs(change).max(axis=1, keepdims=True))
    return np.where(lengths < _SETTLED, moves.values, first)


def _newton_step(rows: Rows, replicates: Replicates, basis: Basis, family: Family, starts: Array) -> Array:
    """From `starts`, which has one row for each replicate, or one for all."""
    count, size = len(replicates.scales), basis.size
    upper = np.triu_indices(size)
    length = max(_CELLS // len(starts), 64)

    def sums(block: Block) -> tuple[Array, Array]:
        # A negative weight counts as zero, as in svyglm, which keeps each refit's problem convex.
        whole, weights = basis.at_rows(block), np.maximum(replicates.at(block), 0.0)
        rest = block.weights * replicates.inverse[block.places]
        scores, products = np.zeros((count, size)), np.zeros((count, len(upper[0])))
        for part in (slice(start, start + length) for start in range(0, len(block), length)):
            design = whole[part]
            weighted, means = design * rest[part, None], family.mean(starts @ design.T)
            pairs = weighted[:, upper[0]] * design[:, upper[1]]
            scores += _summed(weights[:, part], block.outcome[part] - means, weighted)
            products += _summed(weights[:, part], _variance(family, means), pairs)
        return scores, products

    scores, products = rows.sum(sums)
    grams = np.empty((count, size, size))
    grams[:, upper[0], upper[1]] = grams[:, upper[1], upper[0]] = products
    # What a replicate's rows leave undetermined stays where it was.
    return np.einsum("rij,rj->ri", np.linalg.pinv(grams, 1e-13, hermitian=True), scores)


def _summed(weights: Array, factors: Array, columns: Array) -> Array:
    """`(weights * factors) @ columns`, by the cheaper route when all replicates share their factors."""
    return weights @ (factors.T * columns) if len(factors) == 1 else (weights * factors) @ columns


def _variance(family: Family, means: Array) -> Array:
    """The link's slope from the means, which saves two exponentials for each row of each replicate."""
    if not np.isfinite(family.lower):
        return np.ones_like(means)
    return means * (1 - means) if np.isfinite(family.upper) else means
