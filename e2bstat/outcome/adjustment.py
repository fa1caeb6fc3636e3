"""Regression adjustment. A row's confounding is its fitted mean, less the population's at the same dose."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np

from e2bstat.curves.basis import Basis
from e2bstat.curves.family import Family
from e2bstat.curves.interface import Regression
from e2bstat.curves.noise import ModelError
from e2bstat.curves.weighted_rows import Influence, WeightedRows
from e2bstat.outcome.builtin import Posterior, fit_builtin
from e2bstat.outcome.builtin.refit import fit_again
from e2bstat.outcome.builtin.settings import SETTINGS
from e2bstat.outcome.interface import OutcomeModel
from e2bstat.outcome.scikit import cross_fit
from e2bstat.rows.blocks import Array, Block, MemoryRows, Rows
from e2bstat.rows.dose import Dose
from e2bstat.rows.keys import draw

Data = TypeVar("Data", bound=WeightedRows)


@dataclass(frozen=True)
class Adjustment:
    """Goes with rows that have their `row_curves`, `confounding`, `subtracted` and `noise`."""

    model: OutcomeModel  # the user's, or else the built-in one
    average: Array  # its mean outcome at each of its basis's places
    posterior: Posterior  # the built-in model's, which also measures what a user's model leaves
    removes: bool  # whether what is subtracted is the built-in model's confounding
    curve: Array  # that model's mean outcome on its `average_scale`, as coefficients on its basis

    def to_fit(self, rows: Rows, basis: Basis) -> WeightedRows:
        """The rows under their final weights, with the model's error and its averaging."""
        data, sample, splines = WeightedRows.of(rows, basis), error_sample(rows), self.model.basis
        errors, weights = self.posterior.sum_errors(sample), sum_weights(rows, sample, basis(sample.dose))
        # Only the rows that have an outcome correct the model.
        fitted = errors.own(sample.dose, weights * sample.observation_weights[:, None])

        def averaging(_: Regression) -> Influence:
            (overlap,) = data.rows.sum(
                lambda block: (splines.banded(block).gram(block.weights, basis.banded(block)),)
            )
            return self.averaging(splines.interpolation.T @ overlap / len(rows))

        confounding = fitted - errors.average(sample.dose, weights)
        return self.with_unweighted(replace(data, averaging=averaging), confounding, fitted)

    def with_error(self, data: Data, confounding: Array, fitted: Array) -> Data:
        """From the model's errors in the moment of the confounding, and in that of the fitted means."""
        share = min(SETTINGS.fitting_rows / len(data.rows), 1.0)  # of the rows, that the model was fitted to
        error = ModelError(confounding, fitted * (self.removes * share))
        return replace(data, model_df_share=self.posterior.df_share, model_error=error, removed=self.removes)

    def with_unweighted(self, data: Data, confounding: Array, fitted: Array) -> Data:
        """As `with_error`, under `sum_weights`. The rows without balancing weights come too."""
        both = data, replace(data, rows=data.rows.derive(Block.unweighted), wide=None)
        weighted, plain = map(self.with_error, both, np.hsplit(confounding, 2), np.hsplit(fitted, 2))
        return replace(weighted, unweighted=plain)

    def averaging(self, gradient: Array) -> Influence:
        """The curve is an average of the rows' own curves, and other rows would have given another.

        `gradient`, (places, k), is the moment's derivative in the total of those curves at each place.
        """
        model, centre = self.model, self.average @ gradient

        def influence(block: Block) -> Array:
            values = model.mixed_across(block, model.basis.sites, gradient)
            values -= centre
            if block.survey_weights is not None:
                values *= block.survey_weights[:, None]
            return values

        return influence

    def residuals(self, rows: Rows) -> tuple[Block, Array]:
        """The rows that the built-in model was fitted to, and the subtracted model's residuals on them."""
        sample = draw(rows, SETTINGS.fitting_rows)
        return sample, self.subtracted_residuals(sample)

    # What balance and training read. A projection of the rows overrides the next five.

    def subtracted_residuals(self, sample: Block) -> Array:
        return sample.outcome - self.model.at(sample, self.model.basis.doses_of(sample))

    def builtin_residuals(self, sample: Block) -> Array:
        return sample.outcome - self.posterior.model.at(self.posterior.with_row_curves(sample), sample.dose)

    def errors(self, sample: Block) -> Array:
        """(r, n): the error in the rows' confounding is these times r independent standard normals."""
        return self.posterior.errors(sample)

    def standardised(self, sample: Block) -> Array:
        """(p, n): the confounders."""
        return self.posterior.read.confounders.standardised(sample)

    @property
    def residual_and_log_ratio(self) -> Callable[[Block], Array]:
        """(2, n): each dose's standardised residual, and its log conditional over marginal density."""
        return self.posterior.read.dose_model.residual_and_log_ratio

    def subtracting(self, rows: Rows) -> tuple[Rows, "Adjustment"]:
        """The rows less the built-in model's confounding, where it was found and left in."""
        rows = rows.derive(lambda block: replace(block, subtracted=block.confounding))
        return rows, replace(self, removes=True)

    def built_in(self, rows: Rows) -> tuple[Rows, OutcomeModel]:
        """The rows with that model's curves, and the model, even if a user's has taken its place."""
        model = self.posterior.model
        return rows if self.model is model else rows.assign(self.posterior.with_row_curves), model

    @property
    def flexibility(self) -> Array:
        """For the outcome and the dose, the share of the degrees of freedom spent beyond the slopes."""
        posterior = self.posterior
        slopes = len(posterior.loadings["slope"][0]) / posterior.rows
        return np.array([posterior.df_share - slopes, posterior.read.dose_model.error])


def error_sample(rows: Rows) -> Block:
    """The subsample on which the built-in model's posterior is propagated to an estimate."""
    return draw(rows, SETTINGS.error_rows)


def sum_weights(rows: Rows, sample: Block, design: Array) -> Array:
    """(n, 2k): the sample's weights in all the rows' moment, with balancing weights and then without."""
    design = design * len(rows) / sample.sample_weights.sum()
    return np.hstack([design * weights[:, None] for weights in (sample.weights, sample.sample_weights)])


def builtin_model(rows: Rows, dose: Dose, family: Family | None) -> tuple[Rows, OutcomeModel]:
    """The rows with their own curves, and the model alone. It learns from those that have an outcome."""
    rows, posterior = fit_builtin(rows, dose, family)
    return rows, posterior.model


def adjust(
    rows: Rows,
    *,
    dose: Dose,
    family: Family | None,
    estimator: Any,
    subtract: bool,
    seed: int,
    posterior: Posterior | None = None,
) -> tuple[Rows, Adjustment]:
    """Fit the built-in model, and a scikit-learn `estimator` if there is one.

    Without a `family`, the built-in model chooses its link. Given a `posterior`, the rows have its curves.
    """
    if posterior is None:
        rows, posterior = fit_builtin(rows, dose, family)
    builtin = posterior.model
    average, scale = builtin.average(rows), posterior.average_scale
    curve = posterior.basis.interpolation @ scale.link(average)

    def with_confounding(block: Block) -> Block:
        own, typical = _means(builtin, curve, block)
        typical = scale.mean(typical)
        confounding, noise = own - typical, posterior.noise(own, typical)
        return replace(block, confounding=confounding, subtracted=confounding * subtract, noise=noise)

    rows = rows.derive(with_confounding)
    if estimator is None:
        return rows, Adjustment(builtin, average, posterior, subtract, curve)
    rows, model = cross_fit(rows, dose, estimator, seed)
    theirs = model.average(rows)

    def with_theirs(block: Block) -> Block:
        own, typical = _means(model, model.basis.interpolation @ theirs, block)
        return replace(block, subtracted=own - typical)

    return rows.assign(with_theirs), Adjustment(model, theirs, posterior, removes=False, curve=curve)


def adjust_like(
    first: Adjustment, each: Sequence[MemoryRows], adjusting: Callable[..., tuple[Rows, Adjustment]]
) -> list[tuple[Rows, Adjustment]]:
    """As `adjusting` would several outcomes of the same rows, on the terms of the `first` model.

    On few rows those terms are less certain, and fitting is quick, so each outcome then selects its own.
    """
    if len(each[0]) <= SETTINGS.tuning_rows:
        return [adjusting(rows) for rows in each]
    return [adjusting(rows, posterior=posterior) for rows, posterior in fit_again(each, first.posterior)]


def _means(model: OutcomeModel, curve: Array, block: Block) -> tuple[Array, Array]:
    """At each row's dose, the row's own mean outcome and the value of the population's `curve`."""
    doses = model.basis.doses_of(block)
    return model.at(block, doses), model.basis.mixed(curve, doses)


def with_tilt(rows: Rows, adjustment: Adjustment, steps: Basis, subtract: bool) -> Rows:
    """A step is the curve's mean over the doses in its interval, and balancing weights tilt those doses.

    So the confounding gains what the weights add to the mean of the model's own curve in each interval.
    """
    own, curve = adjustment.posterior.basis, adjustment.curve

    def sums(block: Block) -> tuple[Array, Array]:
        design, weights = steps.banded(block), np.array([block.weights, block.sample_weights])
        return (weights * own.mixed(curve, own.doses_of(block))) @ design, weights @ design

    tilt = np.subtract(*np.divide(*rows.sum(sums)))

    def tilted(block: Block) -> Block:
        added = steps.banded(block) @ tilt
        confounding, subtracted = block.confounding + added, block.subtracted + added * subtract
        return replace(block, confounding=confounding, subtracted=subtracted)

    return rows.derive(tilted)
