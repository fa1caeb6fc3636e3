"""The built-in model's confounding on the link's scale, where fixed effects add to it."""

from collections.abc import Callable, Iterable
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
    posterior, scale = adjustment.posterior, len(rows) / sample.sample_weights.sum()
    fitted, average = _gradients(adjustment, sample)(adjustment.model.basis.at_rows(sample), weights)
    moved = fitted - average
    root = posterior.evidence.root
    biased = posterior.product_bias * posterior.read.dose_model.score(sample.dose)
    fitted = np.vstack([root @ fitted, 0 * fitted[0]]) * adjustment.share_fitted(rows)
    return ModelError(scale * np.vstack([root @ moved, biased @ weights]), scale * fitted)


def mean_errors(adjustment: Adjustment, sample: Block, designs: Iterable[Array]) -> tuple[Array, Array]:
    """(r, k) each: the posterior's errors in k means over the rows, of their own links and of the curve's.

    Each design, (n, size), mixes the model's basis at the doses where a row is read.
    """
    gradients, shares = _gradients(adjustment, sample), sample.sample_weights / sample.sample_weights.sum()
    own, average = np.transpose([gradients(design, shares) for design in designs], (1, 2, 0))
    root = adjustment.posterior.evidence.root
    return root @ own, root @ average


def _gradients(adjustment: Adjustment, sample: Block) -> Callable[[Array, Array], tuple[Array, Array]]:
    """In the model's coefficients, of weighted sums of the rows' own links and of the population's."""
    model, design, features = adjustment.model, adjustment.posterior.design, adjustment.posterior.read(sample)
    basis = model.basis
    shares = model.family.slope(model.linked_across(sample, basis.places)) * sample.sample_weights[:, None]
    average = (
        design.averaged(features, basis(basis.places), shares / shares.sum(axis=0)) @ basis.interpolation.T
    )
    return lambda at_rows, weights: (
        design.matrix(features, at_rows) @ weights,
        average @ (at_rows.T @ weights),
    )
