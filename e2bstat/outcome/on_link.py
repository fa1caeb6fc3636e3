"""The built-in model's confounding on the link's scale, where fixed effects add to it."""

from dataclasses import replace

import numpy as np

from e2bstat.curves.family import Family
from e2bstat.curves.model_error import ModelError
from e2bstat.outcome.adjustment import Adjustment
from e2bstat.outcome.builtin import fit_builtin
from e2bstat.rows.blocks import Array, Block, MemoryRows, Rows
from e2bstat.rows.dose import Dose
from e2bstat.rows.projection import FixedEffects


def adjust_on_link(
    whole: Block, informative: Block, effects: FixedEffects, dose: Dose, family: Family
) -> tuple[Rows, Adjustment]:
    """A row's own curve includes its fixed effects, since under a link they scale what confounders do.

    The model is fitted to `informative`: the rows of `whole`, with the outcome and weights that it is to see.
    """
    fitted, posterior = fit_builtin(MemoryRows(informative), dose, family)
    assert isinstance(fitted, MemoryRows)
    plain, basis = posterior.model, posterior.model.basis
    rows = MemoryRows(replace(whole, own_curves=fitted.whole.own_curves))
    known = rows.collect(lambda block: plain.linked(block, basis.doses_of(block)))
    table = effects.fit_on(family.link_name, whole.outcome, known, whole.sample_weights)
    own_curves = np.column_stack([rows.whole.own_curves, effects.indicators @ table])
    rows = MemoryRows(replace(whole, own_curves=own_curves))
    mixing = np.vstack([plain.mixing, np.ones(basis.size)])
    model = replace(plain, mixing=mixing, ceiling=plain.ceiling + max(own_curves[:, -1].max(), 0.0))
    average = model.average(rows)
    typical = basis.interpolation @ family.link(average)

    def with_confounding(block: Block) -> Block:
        doses = basis.doses_of(block)
        found = model.linked(block, doses) - basis.mixed(typical, doses)
        return replace(block, confounding=found, subtracted=found)

    found = Adjustment(model, average, posterior, removes=True, curve=typical)
    return rows.assign(with_confounding), found


def error_on_link(adjustment: Adjustment, sample: Block, weights: Array, rows: Rows) -> ModelError:
    """In k sums of the confounding over the `rows`, from a `sample` of them with its `weights`, (n, k)."""
    model, posterior = adjustment.model, adjustment.posterior
    family, basis, scale = model.family, model.basis, len(rows) / sample.sample_weights.sum()
    features, at_rows = posterior.read(sample), basis.at_rows(sample)
    shares = family.slope(model.linked_across(sample, basis.places)) * sample.sample_weights[:, None]
    average = posterior.design.averaged(features, basis(basis.places), shares / shares.sum(axis=0))
    fitted = posterior.design.matrix(features, at_rows) @ weights
    moved = fitted - average @ basis.interpolation.T @ (at_rows.T @ weights)
    root = posterior.evidence.root
    biased = posterior.product_bias * posterior.read.dose_model.score(sample.dose)
    fitted = np.vstack([root @ fitted, 0 * fitted[0]]) * adjustment.share_fitted(rows)
    return ModelError(scale * np.vstack([root @ moved, biased @ weights]), scale * fitted)
