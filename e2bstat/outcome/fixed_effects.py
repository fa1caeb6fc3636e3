"""The outcome model beside fixed effects, and whether those add to the mean or multiply it."""

from dataclasses import replace

import numpy as np

from e2bstat.curves.family import Family
from e2bstat.curves.intercepts import effects_beside
from e2bstat.curves.projection import FixedEffects
from e2bstat.curves.scoring import FisherScoring
from e2bstat.outcome.builtin import Posterior, fit_builtin
from e2bstat.outcome.builtin.expected_dose import normal_residual_and_log_ratio
from e2bstat.outcome.builtin.panel_posterior import PanelPosterior
from e2bstat.outcome.builtin.settings import SETTINGS
from e2bstat.rows.blocks import Array, Block, MemoryRows, Rows
from e2bstat.rows.dose import Dose
from e2bstat.rows.keys import draw
from e2bstat.rows.ranks import RankTransform, cosine_basis

_STEPS = 8  # of Gauss-Newton
_WAVES = 3  # cosines of each variable's rank, in the additive model


def fit_with_effects(
    rows: MemoryRows, informative: Block, dose: Dose, family: Family
) -> tuple[Rows, Posterior]:
    """As `fit_builtin`, with the effects then fitted to all the rows.

    The terms are fitted to `informative`: the same rows, with the outcome and weights that they are to see.
    """
    fitted, posterior = fit_builtin(MemoryRows(informative), dose, family)
    assert isinstance(fitted, MemoryRows)
    model, likelihood, curves = posterior.model, posterior.likelihood, fitted.whole.row_curves
    rows = rows.with_columns(row_curves=curves, expected_dose=fitted.whole.expected_dose)
    terms = rows.collect(lambda block: model.linear_predictor(block, model.basis.doses_of(block)))
    effects = effects_beside(rows, family.link_name, lambda whole: terms)
    # The variance function was fitted to values without the effects, so it no longer applies.
    ceiling = likelihood.ceiling + max(effects(rows.whole).max(), 0.0)
    likelihood = replace(likelihood, noise=replace(likelihood.noise, spread=None), ceiling=ceiling)
    panel = PanelPosterior(**vars(replace(posterior, likelihood=likelihood)), effects=effects)
    panel.with_effects(rows.whole)
    return rows, panel


def within_residual_and_log_ratio(spread: float, correlation: float, block: Block) -> Array:
    """As the dose's model gives them, for a projected dose that is normal with this standard deviation."""
    mean, noise = correlation * block.expected_dose, np.sqrt(1 - correlation**2)
    return normal_residual_and_log_ratio(block.dose / spread, mean, noise)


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
    kept = effects.without_singletons(effects.indicators @ eventless == 0)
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
        for _ in (eta := FisherScoring(levels, 2.0, _STEPS)):
            working = outcome * np.exp(-eta.values) - 1
            step = working - residuals(working, precision * np.exp(2 * eta.values))
            eta.advance(step, np.abs(step).max())
        for found, errors, prior in (
            (adding, residuals(outcome, precision), power == 0),
            (multiplying, outcome - np.exp(eta.values), (power > 0) * (2 * variation - 1)),
        ):
            misfit = np.log(precision @ errors**2 + 1e-300) + power * weights @ levels
            found.append(SETTINGS.log_odds * prior - residual_df / 2 * misfit)
    return bool(max(multiplying) > max(adding))


def _design(sample: Block) -> Array:
    """(n, k): the dose and each confounder, standardised; and curves in the leading ones."""
    values = np.column_stack([sample.dose, sample.confounders])
    values = (values - values.mean(axis=0)) / (values.std(axis=0) + 1e-300)
    curved = [column for column in values.T if len(np.unique(column)) > 2][: SETTINGS.leading]
    cosines = (cosine_basis(RankTransform.fit(column)(column), _WAVES) for column in curved)
    return np.vstack([values.T, *cosines]).T
