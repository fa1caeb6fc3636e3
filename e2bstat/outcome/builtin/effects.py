"""What fixed effects change in a regression on some rows. Without any, each function changes nothing."""

from dataclasses import replace

import numpy as np

from e2bstat.curves.family import Family
from e2bstat.outcome.builtin.loops import level_totals, subtract_levels
from e2bstat.outcome.builtin.terms import Design
from e2bstat.rows.blocks import Array, Block
from e2bstat.rows.projection import FixedEffects


def with_effects(block: Block, family: Family, level: float, scores: Array) -> Array:
    """The sum of the terms, plus the effects that fit best beside them."""
    if block.absorbed is None:
        return scores
    effects = FixedEffects.among(block.absorbed)
    table = effects.fit_on(family.link_name, block.outcome, level + scores, block.sample_weights)
    return scores + effects.indicators @ table


def without_effects(block: Block, matrix: Array, weights: Array) -> Array:
    """The rows of `matrix`, (columns, n), in place, less what the effects fit of them."""
    if block.absorbed is not None:
        effects = FixedEffects.among(block.absorbed)
        columns, places = np.atleast_2d(matrix), (effects.codes + effects.levels.starts[:-1]).T.ravel()
        totals, squares = level_totals(columns, places, weights, effects.levels.starts[-1])
        subtract_levels(columns, places, effects.solve(totals, weights, squares))
    return matrix


def residual_df_share(block: Block) -> float:
    """The share of the rows' degrees of freedom that the effects leave."""
    if block.absorbed is None:
        return 1.0
    everyone = np.ones(len(block), bool)
    return max(len(block) - FixedEffects.among(block.absorbed).parameters(everyone), 1) / len(block)


def widened(design: Design, block: Block, weights: Array) -> Design:
    """Prior variances scale with the sampling variance, which fixed effects raise for the dose's terms."""
    if block.absorbed is None:
        return design
    dose = block.dose - np.average(block.dose, weights=weights)
    share = (weights @ without_effects(block, dose.copy(), weights) ** 2 + 1e-300) / (
        weights @ dose**2 + 1e-300
    )
    scales = (
        scale / np.sqrt(max(share, 1e-8)) if kind.features == "one" and kind.dose != "one" else scale
        for kind, scale in zip(design.kinds, design.scales, strict=True)
    )
    return replace(design, scales=tuple(scales))
