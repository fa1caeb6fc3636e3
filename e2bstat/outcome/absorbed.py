"""The built-in outcome model beside fixed effects, whose confounding is on the link's scale."""

from dataclasses import replace

import numpy as np

from e2bstat.curves.absorbed import AbsorbedRows
from e2bstat.curves.family import Family
from e2bstat.data.dose import Dose
from e2bstat.data.fixed_effects import FixedEffects
from e2bstat.data.keys import draw
from e2bstat.data.rows import Block, MemoryRows, Rows
from e2bstat.data.within import Panel, whole_of
from e2bstat.outcome.adjustment import Adjustment
from e2bstat.outcome.builtin import fit_builtin
from e2bstat.outcome.builtin.settings import SETTINGS


def adjust_within(rows: Rows, panel: Panel, dose: Dose, family: Family) -> tuple[Rows, Adjustment]:
    """A row's own curve includes its fixed effects, since under a link they scale what confounders do."""
    whole, informative = whole_of(rows), panel.to_model(rows)
    if family.link_name == "log":
        # Only with Poisson's variance do many effects, each from a few counts, leave other terms unbiased.
        family = replace(family, variance=np.abs)
        informative = replace(informative, dispersion=whole.per_time(np.ones(len(whole))))
    fitted, posterior = fit_builtin(MemoryRows(informative), dose, family)
    plain, basis = posterior.model, posterior.model.basis
    rows = MemoryRows(replace(whole, own_curves=whole_of(fitted).own_curves))
    known = rows.collect(lambda block: plain.linked(block, basis.doses_of(block)))
    table = panel.effects.fit_on(family.link_name, whole.outcome, known, whole.sample_weights)
    own_curves = np.column_stack([whole_of(rows).own_curves, panel.effects.indicators @ table])
    rows = MemoryRows(replace(whole, own_curves=own_curves))
    mixing = np.vstack([plain.mixing, np.ones(basis.size)])
    model = replace(plain, mixing=mixing, ceiling=plain.ceiling + max(own_curves[:, -1].max(), 0.0))
    average = model.average(rows)
    typical = basis.interpolation @ family.link(average)

    def with_confounding(block: Block) -> Block:
        doses = basis.doses_of(block)
        found = model.linked(block, doses) - basis.mixed(typical, doses)
        return replace(block, confounding=found, subtracted=found)

    found = Adjustment(
        model, average, posterior, removes=True, curve=typical, doubt=posterior.unresolved.doubt
    )
    return rows.assign(with_confounding), found


def with_uncertainty(data: AbsorbedRows, adjustment: Adjustment) -> AbsorbedRows:
    """With how wrong the confounding's moment may be."""
    model, posterior = adjustment.model, adjustment.posterior
    sample = draw(data.panel.net(data.rows), SETTINGS.checking_rows)
    family, basis, scale = model.family, model.basis, len(data.rows) / sample.sample_weights.sum()
    assert sample.absorbed is not None
    effects, design = FixedEffects.among(sample.absorbed), data.basis.at_rows(sample)
    precision = sample.sample_weights * family.slope(model.linked(sample, sample.dose))
    # The effects follow any error in the other terms, so only what they leave of these weights carries it.
    tilted = effects.demeaned(design, precision) * (sample.weights / sample.sample_weights)[:, None]
    weights = effects.demeaned(tilted, precision) * precision[:, None]
    shares = sample.sample_weights * family.slope(sample.subtracted)
    level = data.panel.level_mass(precision, shares) * np.average(design, axis=0, weights=shares)
    weights += np.outer(shares, level)

    features, at_rows = posterior.read(sample), basis.at_rows(sample)
    shares = family.slope(model.linked_across(sample, basis.places)) * sample.sample_weights[:, None]
    average = posterior.design.averaged(features, basis(basis.places), shares / shares.sum(axis=0))
    moved = posterior.design.matrix(features, at_rows) @ weights
    moved -= average @ basis.interpolation.T @ (at_rows.T @ weights)
    errors = scale * posterior.evidence.root @ moved
    unresolved = scale * (at_rows @ adjustment.doubt) @ weights
    return replace(
        data, used=posterior.used, posterior=errors.T @ errors, removed=True, unresolved=unresolved
    )
