"""Confounding, as an outcome model sees it: how far each row's own curve lies from the average curve."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from e2bstat.curves.basis import Basis
from e2bstat.curves.family import Family
from e2bstat.curves.model_error import ModelError
from e2bstat.curves.regression import WeightedRows
from e2bstat.outcome.builtin import Posterior, fit_builtin
from e2bstat.outcome.builtin.again import fit_again
from e2bstat.outcome.builtin.settings import SETTINGS
from e2bstat.outcome.interface import OutcomeModel
from e2bstat.outcome.scikit import cross_fit
from e2bstat.rows.blocks import Array, Block, MemoryRows, Rows
from e2bstat.rows.dose import Dose
from e2bstat.rows.keys import draw


@dataclass(frozen=True)
class Adjustment:
    """Goes with rows that have their `own_curves`, `confounding`, `subtracted` and `noise`."""

    model: OutcomeModel  # the user's, or else the built-in one
    average: Array  # its mean outcome at each of its basis's places
    posterior: Posterior  # the built-in model's, which judges what any other leaves
    removes: bool  # whether what is subtracted is the built-in model's confounding
    curve: Array  # that model's mean outcome, as coefficients on its basis

    def to_fit(self, rows: Rows, basis: Basis) -> WeightedRows:
        """The rows under their final weights, with how wrong the confounding's moment may be."""
        posterior, sample, narrow = self.posterior, error_sample(rows), rows.narrow()
        design = basis(sample.dose) * len(rows) / sample.sample_weights.sum()
        both = np.hstack([design * weights[:, None] for weights in (sample.weights, sample.sample_weights)])
        errors = posterior.sum_errors(sample)
        fitted, average = errors(sample.dose, both)
        if sample.response_weights is not None:  # only the rows that have an outcome correct the model
            fitted = errors(sample.dose, both * sample.stands_for[:, None])[0]
        halves = (np.hsplit(each, 2) for each in (fitted - average, fitted * self.share_fitted(rows)))
        weighted, plain = map(ModelError, *halves)
        unweighted = WeightedRows(narrow.derive(Block.unweighted), basis, posterior.used, plain, self.removes)
        return WeightedRows(narrow, basis, posterior.used, weighted, self.removes, unweighted)

    def residuals(self, rows: Rows) -> tuple[Block, Array]:
        """The rows that the built-in model was fitted to, and what the subtracted model leaves of them."""
        sample = draw(rows, SETTINGS.fitting_rows)
        return sample, sample.outcome - self.model.at(sample, self.model.basis.doses_of(sample))

    def subtracting(self, rows: Rows) -> tuple[Rows, "Adjustment"]:
        """The rows less the built-in model's confounding, where it was found and left in."""
        rows = rows.derive(lambda block: replace(block, subtracted=block.confounding))
        return rows, replace(self, removes=True)

    def built_in(self, rows: Rows, *, replaced: bool) -> tuple[Rows, OutcomeModel]:
        """That model, and the rows with its curves and `expected_dose`, even if a user's `replaced` it."""
        own = self.posterior.with_own_curves
        if replaced:
            return rows.assign(own), self.posterior.model
        if not len(rows.sample(1).expected_dose):
            rows = rows.assign(lambda block: replace(block, expected_dose=own(block).expected_dose))
        return rows, self.model

    @property
    def flexibility(self) -> Array:
        """For the outcome and the dose, the share of the degrees of freedom spent beyond the slopes."""
        posterior = self.posterior
        slopes = len(posterior.loadings["slope"][0]) / posterior.rows
        return np.array([posterior.used - slopes, posterior.read.dose_model.error])

    def share_fitted(self, rows: Rows) -> float:
        """Of the rows, those whose noise went into what is subtracted."""
        return self.removes * min(SETTINGS.fitting_rows / len(rows), 1.0)


def error_sample(rows: Rows) -> Block:
    """The draw on which the built-in model's uncertainty is carried into an estimate."""
    return draw(rows, SETTINGS.checking_rows)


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
    pilot: bool = False,
    posterior: Posterior | None = None,
) -> tuple[Rows, Adjustment]:
    """Fit the built-in model, and a scikit-learn `estimator` if there is one.

    Without a `family`, the built-in model chooses its own link. A `pilot` only steers the weights, so the
    rows that choose its terms are all that it needs. Given a `posterior`, the rows have its curves.
    """
    if posterior is None:
        rows, posterior = fit_builtin(rows, dose, family, pilot)
    builtin = posterior.model
    average = builtin.average(rows)
    curve = posterior.basis.interpolation @ average

    def with_confounding(block: Block) -> Block:
        own, typical = _means(builtin, average, block)
        found = own - typical
        return replace(
            block, confounding=found, subtracted=found * subtract, noise=posterior.noise(own, typical)
        )

    rows = rows.derive(with_confounding)
    if estimator is None:
        return rows, Adjustment(builtin, average, posterior, subtract, curve)
    rows, model = cross_fit(rows, dose, estimator, seed)
    theirs = model.average(rows)

    def with_theirs(block: Block) -> Block:
        own, typical = _means(model, theirs, block)
        return replace(block, subtracted=own - typical)

    return rows.assign(with_theirs), Adjustment(model, theirs, posterior, removes=False, curve=curve)


def adjust_like(
    first: Adjustment, each: Sequence[MemoryRows], adjusting: Callable[..., tuple[Rows, Adjustment]]
) -> list[tuple[Rows, Adjustment]]:
    """As `adjusting` would several outcomes of the same rows, on the terms of the `first` model.

    Few rows show those terms less surely, and are quickly fitted, so each outcome then chooses its own.
    """
    if len(each[0]) <= SETTINGS.tuning_rows:
        return [adjusting(rows) for rows in each]
    return [adjusting(rows, posterior=posterior) for rows, posterior in fit_again(each, first.posterior)]


def _means(model: OutcomeModel, average: Array, block: Block) -> tuple[Array, Array]:
    """At each row's dose, the row's own mean outcome and the population's."""
    doses = model.basis.doses_of(block)
    return model.at(block, doses), model.basis.mixed(model.basis.interpolation @ average, doses)
