"""Whether fixed effects add to the mean or multiply it, when the user names no family."""

import numpy as np

from e2bstat.curves.scoring import FisherScoring
from e2bstat.outcome.builtin.settings import SETTINGS
from e2bstat.rows.blocks import Array, Block, Rows
from e2bstat.rows.keys import draw
from e2bstat.rows.projection import FixedEffects
from e2bstat.rows.ranks import RankTransform, waves

_STEPS = 8  # of Gauss-Newton
_WAVES = 3  # cosines of each variable's rank


def effects_multiply(rows: Rows) -> bool:
    """Whether an additive model with the effects is likelier under the log link than under the identity.

    Each link is fitted under variances that go with the powers 0, 1 and 2 of the level that the effects alone
    give, and judged by its normal pseudo-likelihood. The prior favours the identity where the noise is even.
    Where it is not, the odds follow the outcome's coefficient of variation, as in the built-in outcome model.
    """
    sample = draw(rows, SETTINGS.tuning_rows)
    assert sample.absorbed is not None
    effects = FixedEffects.among(sample.absorbed)
    eventless = effects.totals(sample.sample_weights) @ sample.outcome == 0
    kept = effects.accompanied(effects.indicators @ eventless == 0)
    if (residual_df := kept.sum() - effects.parameters(kept)) < 2:
        return False
    effects, sample = FixedEffects.among(sample.absorbed[kept]), sample.take(kept)
    weights = sample.sample_weights / sample.sample_weights.sum()
    outcome, design = sample.outcome / (weights @ sample.outcome), _design(sample)
    levels = effects.indicators @ effects.fit_on("log", outcome, np.zeros(len(sample)), weights)

    def residuals(response: Array, precision: Array) -> Array:
        within = effects.demeaned(np.column_stack([design, response]), precision)
        products = (within.T * precision) @ within
        ridge = 1e-8 * precision.sum() * np.eye(design.shape[1])  # the effects may determine a column
        return within @ np.r_[-np.linalg.solve(products[:-1, :-1] + ridge, products[:-1, -1]), 1]

    variation = min(np.sqrt(weights @ (outcome - 1) ** 2), 1.0)
    adding: list[float] = []
    multiplying: list[float] = []
    for power in range(3):
        precision = weights * np.exp(-power * levels)
        for _ in (linked := FisherScoring(levels, 2.0, _STEPS)):
            working = outcome * np.exp(-linked.values) - 1
            step = working - residuals(working, precision * np.exp(2 * linked.values))
            linked.advance(step, np.abs(step).max())
        for found, errors, prior in (
            (adding, residuals(outcome, precision), power == 0),
            (multiplying, outcome - np.exp(linked.values), (power > 0) * (2 * variation - 1)),
        ):
            misfit = np.log(precision @ errors**2 + 1e-300) + power * weights @ levels
            found.append(SETTINGS.log_odds * prior - residual_df / 2 * misfit)
    return bool(max(multiplying) > max(adding))


def _design(sample: Block) -> Array:
    """(n, k): the dose and each confounder, standardised; and curves in the leading ones."""
    values = np.column_stack([sample.dose, sample.confounders])
    values = (values - values.mean(axis=0)) / (values.std(axis=0) + 1e-300)
    curved = [column for column in values.T if len(np.unique(column)) > 2][: SETTINGS.leading]
    return np.vstack([values.T, *(waves(RankTransform.fit(column)(column), _WAVES) for column in curved)]).T
