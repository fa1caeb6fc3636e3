"""A user's scikit-learn model of the outcome, cross-fitted."""

from dataclasses import replace
from typing import Any

import numpy as np

from e2bstat.curves.family import FAMILIES
from e2bstat.curves.knots import splines
from e2bstat.outcome.interface import OutcomeModel
from e2bstat.rows.blocks import Array, Block, MemoryRows, Rows
from e2bstat.rows.design import cluster_codes
from e2bstat.rows.dose import Dose
from e2bstat.rows.keys import keys_of

FOLDS = 5


def cross_fit(rows: Rows, dose: Dose, estimator: Any, seed: int) -> tuple[Rows, OutcomeModel]:
    """Each row's own curve, from a copy of the estimator that did not see it. The rows must be in memory."""
    from e2bstat.outcome.scikit_fit import fitted_mean  # scikit-learn is slow to import

    whole, basis = rows.sample(len(rows)), splines(dose, 6, 3)
    keys = keys_of(whole)
    order, folds = np.argsort(keys), _folds(whole, keys, seed)
    curves, level = np.empty((len(whole), basis.size)), np.zeros(basis.size)
    for fold in np.unique(folds):
        held = whole.take(np.flatnonzero(folds == fold))
        seen = whole.take(order[folds[order] != fold]).complete_cases()
        inputs = np.column_stack([seen.dose, seen.confounders])
        predict = fitted_mean(estimator, inputs, seen.outcome, seen.survey_weights, seed)
        at_sites = (np.column_stack([np.full(len(held), a), held.confounders]) for a in basis.sites)
        own = np.column_stack([predict(inputs) for inputs in at_sites])
        if not np.isfinite(own).all():
            count = np.sum(~np.isfinite(own))
            raise ValueError(f"outcome_model made {count} predictions that are not finite.")
        # The folds' fits differ in their average curves, which would only add noise.
        average = np.average(own, axis=0, weights=held.sample_weights + 1e-300)
        curves[folds == fold] = own - average
        level += average * held.sample_weights.sum() / len(whole)
    model = OutcomeModel(basis, basis.interpolation.T, FAMILIES["gaussian"])
    return MemoryRows(replace(whole, row_curves=curves + level)), model


def _folds(block: Block, keys: Array, seed: int) -> Array:
    """Rows of one cluster share a fold. The folds follow the rows' values, and not their order."""
    units = cluster_codes(block)
    units = np.arange(len(block)) if units is None else units
    totals = np.zeros(units.max() + 1, np.uint64)
    np.add.at(totals, units, keys)
    folds = np.empty(len(totals), int)
    folds[np.argsort(totals)] = np.random.default_rng(seed).permutation(len(totals)) % FOLDS
    return folds[units]
