"""The outcome model as balance and training see it: less the fixed effects, on the Pearson scale."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from e2bstat.curves.knots import cubic_splines
from e2bstat.curves.matrices import whitening
from e2bstat.outcome.adjustment import Adjustment
from e2bstat.outcome.fixed_effects import within_residual_and_log_ratio
from e2bstat.rows.blocks import Array, Block, MemoryRows, Rows
from e2bstat.rows.dose import Dose
from e2bstat.studies.fixed_effects.panel import Panel, in_memory, whole_of


@dataclass(frozen=True, kw_only=True)
class Projected(Adjustment):
    """Goes with rows whose outcome is their residual plus any confounding left, and so has no curve."""

    original: Block  # a projected row's `auxiliary` is its place here
    dose_spread: float
    correlation: float  # of the dose and the expected dose

    def subtracted_residuals(self, sample: Block) -> Array:
        return sample.unconfounded

    def builtin_residuals(self, sample: Block) -> Array:
        return sample.unconfounded

    def errors(self, sample: Block) -> Array:
        assert sample.auxiliary is not None
        return self.posterior.errors(MemoryRows(self.original.take(sample.auxiliary)).sample(len(sample)))

    def standardised(self, sample: Block) -> Array:
        return (sample.confounders / (sample.confounders.std(axis=0) + 1e-300)).T

    @property
    def residual_and_log_ratio(self) -> Callable[[Block], Array]:
        return partial(within_residual_and_log_ratio, self.dose_spread, self.correlation)


def project(
    within: Rows, modelled: Rows, adjustment: Adjustment, panel: Panel, dose: Dose
) -> tuple[Rows, Projected]:
    """The rows `within` the effects, with the model's columns from the `modelled` rows."""
    whole, projected, model = whole_of(modelled), whole_of(within), adjustment.model
    eta = modelled.collect(lambda block: model.linear_predictor(block, model.basis.doses_of(block)))
    pearson = panel.informative / np.sqrt(model.family.slope(eta) + 1e-300)
    left = (whole.confounding - whole.subtracted) * pearson
    if adjustment.removes:
        # All that is left to learn is a cheaper way to the balance, which tilts along the dose's linear fit.
        weighted = projected.confounders.T * whole.sample_weights
        root = whitening(weighted @ projected.confounders)
        expected = root @ (weighted @ projected.dose) @ root @ projected.confounders.T
    else:
        expected = panel.effects.demeaned(whole.expected_dose, whole.sample_weights)
    covariance = np.cov(projected.dose, expected, aweights=whole.sample_weights)
    spreads = np.sqrt(covariance.diagonal() + 1e-300)
    columns = {
        "outcome": (whole.outcome - model.family.mean(eta)) * pearson + left,
        "confounding": left,
        "subtracted": np.zeros(len(whole)),
        "expected_dose": expected / spreads[1],
        "auxiliary": np.arange(len(whole)),
    }
    view = Projected(
        **vars(replace(adjustment, curve=np.zeros(cubic_splines(dose).size))),
        original=whole,
        dose_spread=spreads[0],
        correlation=np.clip(covariance[0, 1] / spreads.prod(), -0.999, 0.999),
    )
    return replace(in_memory(within), whole=replace(projected, **columns)), view
