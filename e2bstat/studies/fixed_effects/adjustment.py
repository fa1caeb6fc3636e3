"""The built-in outcome model beside fixed effects, whose confounding is on the link's scale."""

from dataclasses import replace

import numpy as np

from e2bstat.curves.family import Family
from e2bstat.outcome.adjustment import Adjustment, error_sample
from e2bstat.outcome.on_link import adjust_on_link, error_on_link
from e2bstat.rows.blocks import Rows
from e2bstat.rows.dose import Dose
from e2bstat.rows.projection import FixedEffects
from e2bstat.studies.fixed_effects.curve import AbsorbedRows
from e2bstat.studies.fixed_effects.panel import Panel, whole_of


def adjust_within(rows: Rows, panel: Panel, dose: Dose, family: Family) -> tuple[Rows, Adjustment]:
    """The model is fitted to the informative rows, and the effects then to all of them."""
    whole, informative = whole_of(rows), panel.to_model(rows)
    if family.link_name == "log":
        # Only with Poisson's variance do many effects, each from a few counts, leave other terms unbiased.
        family = replace(family, variance=np.abs)
        informative = replace(informative, dispersion=whole.per_time(np.ones(len(whole))))
    return adjust_on_link(whole, informative, panel.effects, dose, family)


def with_uncertainty(data: AbsorbedRows, adjustment: Adjustment) -> AbsorbedRows:
    """With how wrong the confounding's moment may be."""
    model, sample = adjustment.model, error_sample(data.panel.net(data.rows))
    family = model.family
    assert sample.absorbed is not None
    effects, design = FixedEffects.among(sample.absorbed), data.basis.at_rows(sample)
    precision = sample.sample_weights * family.slope(model.linked(sample, sample.dose))
    # The effects follow any error in the other terms, so only what they leave of these weights carries it.
    tilted = effects.demeaned(design, precision) * (sample.weights / sample.sample_weights)[:, None]
    weights = effects.demeaned(tilted, precision) * precision[:, None]
    shares = sample.sample_weights * family.slope(sample.subtracted)
    level = data.panel.level_mass(precision, shares) * np.average(design, axis=0, weights=shares)
    weights += np.outer(shares, level)

    error = error_on_link(adjustment, sample, weights, data.rows)
    return replace(data, used=adjustment.posterior.used, model_error=error, removed=True)
