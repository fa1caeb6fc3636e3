"""The change in the mean outcome when each row's own dose is shifted.

The estimate is the mean of μ(d(a), x) − μ(a, x) over the rows, for a move d. By default

    μ(a, x) = m(a, x) + r(a, x) (curve(a) − m̄(a)),

where m is the outcome model, m̄ is its mean over the rows, and r is the derivative of its inverse link at the
row, over its mean. So μ averages to the doubly robust curve. on_link.py has the other choice of μ.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from e2bstat.curves.matrices import positive_part
from e2bstat.estimands.shifts.moves import Move
from e2bstat.inference.bands import square_root
from e2bstat.inference.estimate import CurveEstimate
from e2bstat.outcome.adjustment import Adjustment, error_sample
from e2bstat.records.fit import Fit
from e2bstat.rows.blocks import Array, Block, Rows
from e2bstat.rows.design import SamplingDesign
from e2bstat.rows.threads import threads_for_passes

# One term of a sum over the rows: the estimate that it adds to, each row's dose, and each row's factor.
Term = tuple[int, Array, Array | float]


@dataclass(frozen=True)
class Changes:
    """The effects of k moves on the mean outcome. Errors are `loadings` times independent N(0, 1)."""

    mean: float  # the mean outcome at the observed doses
    mean_loadings: Array  # (r,)
    values: Array  # (k,)
    loadings: Array  # (k, r)
    df: Array  # (k,)
    clipped: Array  # (k,): the share of rows whose dose was clipped to the observed range


@dataclass(frozen=True)
class ShiftEstimator(ABC):
    """Estimates 1 + k means over the rows: of the outcome, and then of its change under each move."""

    curve: CurveEstimate
    moves: Sequence[Move]

    @abstractmethod
    def row_changes(self, block: Block) -> tuple[Array, list[Term]]:
        """Each row's values, (n, 1 + k), and their derivatives in the curve's linear predictor."""

    @abstractmethod
    def averaging_influence(self, block: Block, gradients: Array) -> Array:
        """Each row's influence on the curve as one of the rows that the outcome model is averaged over."""

    @abstractmethod
    def model_covariance(self, sample: Block, gradients: Array, averaging: Array) -> Array:
        """The covariance due to the outcome model and the curve, given that of `averaging_influence`."""

    def endpoints(self, doses: Array) -> Iterator[Term]:
        """The two terms of each move's difference: plus its end, and minus its start."""
        for column, move in enumerate(self.moves, 1):
            start, end, factor = move.step(doses, self.curve.basis)
            yield from ((column, end, factor), (column, start, -factor))

    def estimate(self, rows: Rows, sample: Block, design: SamplingDesign) -> Changes:
        """The means and their joint covariance. The model's error is evaluated on `sample`."""
        basis, k = self.curve.basis, len(self.moves)

        def sums(block: Block) -> tuple[Array, ...]:
            (values, terms), weights = self.row_changes(block), block.sample_weights
            gradients = np.zeros((1 + k, basis.size))
            for column, doses, factors in terms:
                gradients[column] += (weights * factors) @ basis.banded(Block(doses, block.confounders))
            clipped = np.array([move.clipped(block.dose) for move in self.moves])
            return weights @ values, gradients, clipped @ weights

        means, gradients, clipped = (total / len(rows) for total in rows.sum(sums))

        def influence(block: Block) -> Array:
            both = np.hstack([self.row_changes(block)[0] - means, self.averaging_influence(block, gradients)])
            return both * (block.sample_weights / len(rows))[:, None]

        sampling, gap = design.covariance(rows, influence), np.r_[0.0, self._gap_errors(sample)]
        model = self.model_covariance(sample, gradients, sampling[1 + k :, 1 + k :])
        loadings = square_root(sampling[: 1 + k, : 1 + k] + model + np.outer(gap, gap))
        df = np.broadcast_to(self.curve.df_of(gradients[1:]), k)
        return Changes(means[0], loadings[0], means[1:], loadings[1:], df, clipped)

    def _gap_errors(self, sample: Block) -> Array:
        """(k,): the root mean square error from moves into the gap between a point mass and other doses.

        The curve is constant there. The truth is taken as uniform between it and a line across the gap.
        """
        curve, mass = self.curve, self.curve.basis.point_mass
        if mass is None or (nearest := np.clip(mass, *curve.basis.knots[[0, -1]])) == mass:
            return np.zeros(len(self.moves))
        ends = np.array([move.step(sample.dose, curve.basis)[1] for move in self.moves])
        depth = np.maximum((ends - nearest) / (mass - nearest), 0) * (ends != mass)
        jump = np.diff(curve.scale.mean(curve.basis(np.array([nearest, mass])) @ curve.params))
        return jump * np.average(depth, axis=1, weights=sample.sample_weights) / np.sqrt(3)


@dataclass(frozen=True)
class _OnOutcomeScale(ShiftEstimator):
    """The estimator whose μ stands at the top of this file."""

    adjustment: Adjustment
    averages: Array  # (basis.size, 2): the coefficients of m̄, and of the log of r's denominator
    curve_loadings: Array  # (r, basis.size): the curve's error, in the normals of the model's posterior

    def _at(self, block: Block, doses: Array) -> tuple[Array, Array, Array]:
        """At each row's entry of `doses`: μ, r, and the derivative of μ in the curve's linear predictor."""
        model, scale = self.adjustment.posterior.model, self.curve.scale
        predictor = model.linear_predictor(block, doses)
        curve = self.curve.basis.mixed(self.curve.params, doses)
        average, log_slope = model.basis.mixed(self.averages, doses).T
        r = model.family.slope(predictor) / np.exp(log_slope)
        return model.family.mean(predictor) + r * (scale.mean(curve) - average), r, r * scale.slope(curve)

    def row_changes(self, block: Block) -> tuple[Array, list[Term]]:
        observed, values = self.curve.basis.doses_of(block), np.zeros((len(block), 1 + len(self.moves)))
        values[:, 0], at_observed = block.outcome, self._at(block, observed)
        terms: list[Term] = []
        for column, doses, factor in self.endpoints(observed):
            means, _, slopes = at_observed if doses is observed else self._at(block, doses)
            values[:, column] += factor * means
            terms.append((column, doses, factor * slopes))
        return values, terms

    def averaging_influence(self, block: Block, gradients: Array) -> Array:
        """(n, basis.size): on the curve's parameters."""
        curve, model, nodes = self.curve, self.adjustment.posterior.model, self.curve.basis.sites
        deviations = model.across(block, nodes) - model.basis.mixed(self.averages, nodes)[:, 0]
        slopes = curve.scale.slope(curve.basis.mixed(curve.params, nodes))
        return deviations / slopes @ curve.basis.interpolation.T

    def model_covariance(self, sample: Block, gradients: Array, averaging: Array) -> Array:
        shares = sample.sample_weights / sample.sample_weights.sum()
        errors, loadings = self.adjustment.posterior.sum_errors(sample), self.curve_loadings @ gradients.T
        loadings[:, :1] = errors(sample.dose, shares[:, None])[0]
        for column, doses, factor in self.endpoints(sample.dose):
            of_rows, of_average = errors(doses, (factor * shares)[:, None], self._at(sample, doses)[1])
            loadings[:, [column]] += of_rows - of_average
        posterior = loadings.T @ loadings
        posterior[0, 0] = 0.0  # the sampling variance of the mean outcome already includes it
        # The curve's covariance includes the posterior's and the averaging's, which must not count twice.
        counted = self.curve_loadings.T @ self.curve_loadings + self.adjustment.removes * averaging
        remainder = positive_part(self.curve.covariance - counted, self.curve.covariance)
        return posterior + gradients @ remainder @ gradients.T


@threads_for_passes()
def estimate_changes(fit: Fit, moves: Sequence[Move]) -> Changes:
    """The effects of the moves, from a default spline with `curve_loadings` on the posterior's normals.

    A user's outcome model acts only through the curve: m is the built-in model, whose error is known.
    """
    adjustment, loadings = fit.weighting.adjustment, fit.curve_loadings
    assert adjustment is not None and loadings is not None
    rows, model = adjustment.built_in(fit.weighting.rows)
    sample = error_sample(rows)
    slopes = model.family.slope(model.linear_predictors(sample, model.basis.sites))
    log_slopes = np.log(np.average(slopes, axis=0, weights=sample.sample_weights) + 1e-300)
    averages = np.column_stack([adjustment.curve, model.basis.interpolation @ log_slopes])
    estimator = _OnOutcomeScale(fit.curve, moves, adjustment, averages, loadings)
    return estimator.estimate(rows, sample, fit.study.design)
