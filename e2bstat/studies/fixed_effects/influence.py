"""The errors in a panel's moment that its residuals do not show: the outcome model's, and averaging."""

import numpy as np

from e2bstat.curves.basis import Basis
from e2bstat.curves.intercepts import Intercepts
from e2bstat.curves.interface import Regression
from e2bstat.curves.projection import FixedEffects
from e2bstat.curves.weighted_rows import Influence
from e2bstat.outcome.adjustment import Adjustment, error_sample
from e2bstat.outcome.fixed_effects import PanelPosterior
from e2bstat.rows.blocks import Array, Block, MemoryRows, Rows
from e2bstat.studies.fixed_effects.profile import Profile


def offsets(rows: Rows, adjustment: Adjustment) -> Array:
    """The confounding on the link's scale: each row's linear predictor, less that of the average curve."""
    model, basis = adjustment.model, adjustment.model.basis

    def offset(block: Block) -> Array:
        doses = basis.doses_of(block)
        return model.linear_predictor(block, doses) - basis.mixed(adjustment.curve, doses)

    return rows.collect(offset)


def model_errors(rows: Rows, basis: Basis, adjustment: Adjustment) -> tuple[Array, Array]:
    """(r + 1, k + 1) each, as in `ModelError`. The last column is for the design's `constant`."""
    posterior, sample = adjustment.posterior, error_sample(rows)
    assert isinstance(posterior, PanelPosterior) and sample.absorbed is not None
    effects, model, sampling = FixedEffects.among(sample.absorbed), adjustment.model, sample.sample_weights
    precision = sampling * model.family.slope(model.linear_predictor(sample, sample.dose))
    shares = sampling * model.family.slope(offsets(MemoryRows(sample), adjustment))
    # The effects follow any error in the offset, so only what they leave of the weights carries it.
    weighted = effects.demeaned(basis.at_rows(sample), precision) * (sample.weights / sampling)[:, None]
    within = effects.demeaned(weighted, precision) * precision[:, None]
    weights = np.c_[within, shares * precision.sum() / shares.sum()] * len(rows) / sampling.sum()
    own, average = posterior.link_errors(sample)(model.basis(sample.dose), weights)
    bias = posterior.product_bias * posterior.read.dose_model.score(sample.dose) @ weights
    confounding, fitted = np.vstack([own - average, bias]), np.vstack([own, 0 * bias])
    fitted[:, -1] = 0.0  # it is the effects that fit the noise in the level
    return confounding, fitted


def averaging(profile: Profile, adjustment: Adjustment | None, fitted: Regression) -> Influence:
    """Each row's influence on ᾱ; and on the average curve of an outcome model that is subtracted."""
    curve, family, whole = profile.at(fitted.coefficients), fitted.family, profile.whole
    level, total = fitted.gram.sum(axis=0), whole.sample_weights @ family.slope(whole.offset)
    # A residual moves ᾱ through the effects of its own levels.
    gradient = profile.mean_gradient(curve.effects(whole) - curve.mean_effect)
    precision = whole.sample_weights * family.slope(curve.linear_predictor(whole))
    table = profile.effects.solve(gradient, precision)
    per_residual = Intercepts(np.zeros(()), profile.effects.levels, table)

    def on_level(block: Block) -> Array:
        with_effects = family.mean(block.offset + curve.effects(block) - curve.mean_effect)
        residuals = block.outcome - family.mean(curve.linear_predictor(block))
        moves = (with_effects - family.mean(block.offset)) / total + per_residual(block) * residuals
        return np.outer(block.sample_weights * moves, level)

    if adjustment is None:
        return on_level
    splines = adjustment.model.basis

    def sums(block: Block) -> tuple[Array, Array]:
        at, own = curve(block), splines.banded(block)
        slopes = family.slope(at.eta)
        constant = (block.sample_weights * slopes * per_residual(block)) @ own
        return own.gram(block.weights * slopes, at.design) @ curve.within.T, constant

    # The effects absorb a constant, so that moves the curve's level alone.
    within, constant = MemoryRows(whole).sum(sums)
    overlap = splines.interpolation.T @ (within + np.outer(constant, level - within.sum(axis=0))) / len(whole)
    on_average = adjustment.averaging(overlap / family.slope(family.link(adjustment.average))[:, None])
    return lambda block: on_level(block) + on_average(block)
