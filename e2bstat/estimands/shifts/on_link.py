"""Shifts in which rows differ from the curve only on the link's scale: under fixed effects, and in a trial.

A row's linear predictor is the curve's, plus the outcome model's for that row, less the model's average.
Its fixed effects do not change with the dose, and its outcome already includes them, so none is estimated.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from e2bstat.curves.matrices import positive_part
from e2bstat.estimands.shifts.estimate import Changes, ShiftEstimator, Term
from e2bstat.estimands.shifts.moves import Move
from e2bstat.outcome.adjustment import Adjustment, error_sample
from e2bstat.outcome.fixed_effects import PanelPosterior
from e2bstat.records.fit import Fit
from e2bstat.rows.blocks import Array, Block
from e2bstat.rows.threads import threads_for_passes


@dataclass(frozen=True)
class _OnLinkScale(ShiftEstimator):
    adjustment: Adjustment | None  # None in a trial
    from_outcome: bool  # whether a row starts from its observed outcome, and not from its fitted mean

    def _predictor(self, block: Block, doses: Array) -> Array:
        """Each row's linear predictor at its entry of `doses`."""
        curve = self.curve.basis.mixed(self.curve.params, doses)
        if self.adjustment is None:
            return curve
        model = self.adjustment.model
        return curve + model.linear_predictor(block, doses) - model.basis.mixed(self.adjustment.curve, doses)

    def row_changes(self, block: Block) -> tuple[Array, list[Term]]:
        scale, observed = self.curve.scale, self.curve.basis.doses_of(block)
        at_observed, values = self._predictor(block, observed), np.zeros((len(block), 1 + len(self.moves)))
        values[:, 0] = block.outcome if self.from_outcome else scale.mean(at_observed)
        terms: list[Term] = [] if self.from_outcome else [(0, observed, scale.slope(at_observed))]
        for column, doses, factor in self.endpoints(observed):
            predictor = self._predictor(block, doses)
            if self.from_outcome and scale.link_name == "log":
                means = slopes = block.outcome * np.exp(predictor - at_observed)
                terms.append((column, observed, -factor * slopes))
            else:  # additive effects cancel in a difference
                means, slopes = scale.mean(predictor), scale.slope(predictor)
            values[:, column] += factor * means
            terms.append((column, doses, factor * slopes))
        return values, terms

    def averaging_influence(self, block: Block, gradients: Array) -> Array:
        """(n, 1 + k): on the estimates, through the curve. It has no columns without an outcome model."""
        if self.adjustment is None:
            return np.empty((len(block), 0))
        model, basis = self.adjustment.model, self.curve.basis
        average = model.basis.mixed(self.adjustment.curve, basis.sites)
        deviations = model.across(block, basis.sites) - model.family.mean(average)
        return deviations / model.family.slope(average) @ (gradients @ basis.interpolation).T

    def model_covariance(self, sample: Block, gradients: Array, averaging: Array) -> Array:
        of_curve = gradients @ self.curve.covariance @ gradients.T
        if self.adjustment is None:
            return of_curve
        basis, terms = self.adjustment.model.basis, self.row_changes(sample)[1]

        def jacobian(estimate: int) -> Array:
            """(n, basis.size): of one estimate, in the coefficients of each row's curve under the model."""
            parts = (np.c_[factors] * basis(doses) for column, doses, factors in terms if column == estimate)
            return sum(parts, np.zeros((len(sample), basis.size)))

        assert isinstance(posterior := self.adjustment.posterior, PanelPosterior)
        errors, shares = posterior.link_errors(sample), sample.sample_weights / sample.sample_weights.sum()
        loadings = np.array([errors(jacobian(estimate), shares) for estimate in range(len(gradients))])
        of_rows, of_average = (factor @ factor.T for factor in loadings.swapaxes(0, 1))
        # The curve's covariance includes the posterior's and the averaging's, which must not count twice.
        return of_rows + positive_part(of_curve - of_average - averaging, of_curve)


@threads_for_passes()
def changes_on_link(fit: Fit, moves: Sequence[Move]) -> Changes:
    """The effects of the moves, from a default spline that has fixed effects or no outcome model."""
    weighting = fit.weighting
    estimator = _OnLinkScale(fit.curve, moves, weighting.adjustment, weighting.absorbed is not None)
    return estimator.estimate(weighting.rows, error_sample(weighting.rows), fit.study.design)
