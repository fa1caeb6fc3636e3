"""The change in the mean outcome: the outcome model's own answer, corrected by its weighted residuals."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from e2bstat.data.design import SamplingDesign, group_totals, sum_by_group
from e2bstat.data.keys import draw
from e2bstat.data.rows import Array, Block, Rows
from e2bstat.data.threads import threads_for_passes
from e2bstat.estimands.shifts.moves import Move
from e2bstat.estimands.shifts.settings import SETTINGS
from e2bstat.estimands.shifts.weights import MoveWeights, balance_moves
from e2bstat.inference.bands import square_root
from e2bstat.inference.covariance import MOST_TAKEN
from e2bstat.outcome.adjustment import Adjustment
from e2bstat.outcome.builtin import Posterior
from e2bstat.outcome.interface import OutcomeModel


@dataclass(frozen=True)
class Changes:
    """Of k moves. The errors are the loadings times independent standard normals."""

    mean: float  # of the outcome as it is
    mean_loadings: Array  # (r,)
    values: Array  # (k,)
    loadings: Array  # (k, r)
    df: Array  # (k,)
    clipped: Array  # (k,): the share of rows that stopped at an edge


class _Terms(NamedTuple):
    modelled: Array  # (k, n): each row's change, by the outcome model
    excess: Array  # (k, n): its weight less one
    fitted: Array  # (n,): its mean outcome at its own dose


class _Totals(NamedTuple):
    weight: float
    mean: float
    values: Array
    corrections: Array  # the part of them that the weighted residuals give
    clipped: Array
    unseen: Array  # how far the residuals' own squares fall short of what the model of the noise expects


@dataclass(frozen=True)
class _Estimator:
    moves: Sequence[Move]
    weights: MoveWeights
    model: OutcomeModel
    posterior: Posterior

    def terms(self, block: Block) -> _Terms:
        basis = self.posterior.basis
        doses = basis.doses_of(block)
        fitted, modelled = self.model.at(block, doses), np.empty((len(self.moves), len(block)))
        for out, move in zip(modelled, self.moves, strict=True):
            start, end, factor = move.step(doses, basis)
            before = fitted if start is doses else self.model.at(block, start)
            out[:] = factor * (self.model.at(block, end) - before)
        return _Terms(modelled, self.weights(block), fitted)

    def totals(self, rows: Rows, typical: Array) -> _Totals:
        """`typical`, (1,), is an outcome against which the rows' noise is sized."""

        def sums(block: Block) -> tuple[Array | float, ...]:
            (modelled, excess, fitted), weights = self.terms(block), block.sample_weights
            residuals = block.outcome - fitted
            noises = np.column_stack([residuals**2, self.posterior.noise(fitted, typical)])
            return (
                weights.sum(),
                weights @ block.outcome,
                modelled @ weights,
                excess @ (residuals * weights),
                np.array([move.clipped(block.dose) for move in self.moves]) @ weights,
                weights @ noises,
                (excess * weights) ** 2 @ noises,
            )

        weight, outcome, modelled, corrections, clipped, (seen, expected), squares = rows.sum(sums)
        unseen = np.maximum(squares @ [-1, seen / expected], 0.0) / weight**2
        values = (modelled + corrections) / weight
        return _Totals(weight, outcome / weight, values, corrections / weight, clipped / weight, unseen)


@threads_for_passes()
def estimate_changes(
    rows: Rows, adjustment: Adjustment, design: SamplingDesign, moves: Sequence[Move]
) -> Changes:
    """The `rows` have their own curves. A user's model gives the estimate, and the built-in one judges it."""
    posterior = adjustment.posterior
    builtin = rows if adjustment.model is posterior.model else rows.assign(posterior.with_own_curves)
    sample = draw(builtin, SETTINGS.rows)
    estimator = _Estimator(
        moves, balance_moves(sample, posterior, moves, len(rows)), posterior.model, posterior
    )
    typical = sample.outcome.mean(keepdims=True)
    totals = estimator.totals(builtin, typical)
    values = totals.values
    if builtin is not rows:
        values = replace(estimator, model=adjustment.model).totals(rows, typical).values

    covariance, unsteadiness = _sampling(estimator, builtin, design, totals)
    sampling = covariance.diagonal()[1:].copy()
    left, cancelled = _model_errors(estimator, sample)
    # A model that needs a large correction is likely to be wrong in ways that the weights do not see.
    most = np.sqrt(SETTINGS.most_correction * sampling)
    errors = np.vstack([left, np.clip(totals.corrections, -most, most), values - totals.values])
    covariance[1:, 1:] += errors.T @ errors
    # The model's error and the weighted residuals come from the same noise, and so go together.
    together = 2 * np.maximum(np.sum(left * cancelled, axis=0), 0.0)
    variances = covariance.diagonal()[1:] + together + totals.unseen
    # These last parts are taken to be correlated between the moves as the others are.
    growth = np.sqrt(np.r_[1.0, _ratio(variances, covariance.diagonal()[1:])])
    loadings = square_root(covariance) * growth[:, None]
    with np.errstate(divide="ignore"):
        df = np.minimum(1 / (unsteadiness * _ratio(sampling, variances)), design.df)
    return Changes(totals.mean, loadings[0], values, loadings[1:], df, totals.clipped)


def _ratio(above: Array, below: Array) -> Array:
    """Zero for a move that changes no dose."""
    return above / np.where(below > 0, below, np.inf)


def _sampling(
    estimator: _Estimator, rows: Rows, design: SamplingDesign, totals: _Totals
) -> tuple[Array, Array]:
    """The covariance of the mean and the changes; and one over the degrees of freedom that clusters leave.

    Residuals get back what fitting took from them, and so does a cluster that decides much of an estimate.
    """
    inflation = (1 - min(estimator.posterior.used, MOST_TAKEN)) ** -0.5
    shares = _cluster_shares(estimator.weights, rows) if design.clusters and design.survey is None else None

    def influence(block: Block) -> Array:
        modelled, excess, fitted = estimator.terms(block)
        changes = (modelled + excess * (block.outcome - fitted) * inflation).T - totals.values
        if shares is not None:
            taken = np.minimum(shares[block.clusters], MOST_TAKEN)
            changes *= np.sqrt((1 - 1 / len(shares)) / (1 - taken))
        both = np.column_stack([block.outcome - totals.mean, changes])
        return both * (block.sample_weights / totals.weight)[:, None]

    unsteadiness = np.zeros(len(totals.values)) if shares is None else np.sum(shares**2, axis=0)
    return design.covariance(rows, influence), unsteadiness


def _cluster_shares(weights: MoveWeights, rows: Rows) -> Array:
    """(clusters, k): of each estimate's variance, were the noise even and independent."""

    def squares(block: Block) -> tuple[Array, Array]:
        return sum_by_group((weights(block) * block.sample_weights).T ** 2, block.clusters)

    totals = group_totals(rows.map(squares))
    return _ratio(totals, totals.sum(axis=0))


def _model_errors(estimator: _Estimator, sample: Block) -> tuple[Array, Array]:
    """Of the outcome model's posterior error, what the weights leave and what they cancel; each (r, k)."""
    shares, posterior = sample.sample_weights / sample.sample_weights.sum(), estimator.posterior
    error_of = posterior.sum_errors(sample)
    steps = (move.step(sample.dose, posterior.basis) for move in estimator.moves)
    whole = [
        error_of(end, factor * shares) - error_of(start, factor * shares) for start, end, factor in steps
    ]
    cancelled = np.column_stack([error_of(sample.dose, each * shares) for each in estimator.weights(sample)])
    return np.column_stack(whole) - cancelled, cancelled
