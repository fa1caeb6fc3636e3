"""What fixed effects change in a regression on some rows. Without any, each function changes nothing."""

from dataclasses import replace

import numpy as np

from e2bstat.curves.family import Family
from e2bstat.curves.projection import FixedEffects, without_effects
from e2bstat.outcome.builtin.terms import Design
from e2bstat.rows.blocks import Array, Block


def plus_effects(block: Block, family: Family, level: float, scores: Array) -> Array:
    """The sum of the terms, plus the effects that fit best beside them."""
    if block.absorbed is None:
        return scores
    effects = FixedEffects.among(block.absorbed)
    table = effects.fit_on(family.link_name, block.outcome, level + scores, block.sample_weights)
    return scores + effects.indicators @ table


def residual_df_share(block: Block) -> float:
    """The share of the rows' degrees of freedom that the effects leave."""
    if block.absorbed is None:
        return 1.0
    everyone = np.ones(len(block), bool)
    return max(len(block) - FixedEffects.among(block.absorbed).parameters(everyone), 1) / len(block)


def bounded_influence(block: Block, weights: Array, variances: Array) -> Array:
    """Weights for a dispersion that is a ratio of sums, which make it Pearson's where the variance is large.

    Effects spread the means widely, and the rows with the largest have a leverage near one. If they ruled the
    sums, the dispersion would vanish and the model would interpolate.
    """
    if block.absorbed is None:
        return weights
    return weights / (variances + np.average(variances, weights=weights))


def with_within_scales(design: Design, block: Block, weights: Array) -> Design:
    """Prior variances scale with the sampling variance, which fixed effects raise for the dose's terms."""
    if block.absorbed is None:
        return design
    dose = block.dose - np.average(block.dose, weights=weights)
    within = without_effects(block, dose.copy(), weights)
    share = (weights @ within**2 + 1e-300) / (weights @ dose**2 + 1e-300)
    scales = (
        scale / np.sqrt(max(share, 1e-8)) if kind.features == "one" and kind.dose != "one" else scale
        for kind, scale in zip(design.kinds, design.scales, strict=True)
    )
    return replace(design, scales=tuple(scales))
