"""Relaxation, step 2: the variance that exact balance adds, against the bias that an outcome model leaves."""

import numpy as np

from e2bstat.balance.constraints import Candidates
from e2bstat.balance.settings import SETTINGS
from e2bstat.rows.blocks import Array, Block, MemoryRows


def se_inflation(weighted: Block, candidates: Candidates) -> float:
    """The standard error of the dose's slope under these weights, over that from regression adjustment."""
    features, doses = candidates.read(weighted)
    gram, count = candidates.gram(MemoryRows(weighted)), candidates.n_features
    slopes = np.zeros(candidates.size)
    slopes[:count] = _inverse(gram[:count, :count]) @ gram[count, :count]
    residual_dose = doses[0] - candidates.linear_predictor(features, doses, slopes)
    return _slope_se(weighted.weights, doses[0]) / _slope_se(weighted.sample_weights, residual_dose)


def optimal_imbalances(sample: Block, residuals: Array, candidates: Candidates) -> Array:
    """(n_crossed, P): the imbalance to leave in each constraint, for the least mean squared error.

    Removing u of an imbalance d adds about u² v to the variance, where v is that of the feature's slope. What
    is left adds (d − u)² b² to the squared bias, where b is its slope in the model's error. The sum is least
    for a share v / (v + b²) left, and the square of its slope in the `residuals` estimates v + b².
    """
    weights, n_marginal = sample.sample_weights, candidates.n_marginal
    shares, columns = weights / weights.sum(), candidates.read(sample)
    inverse = _inverse(candidates.gram(MemoryRows(sample)) / weights.mean())
    residuals = residuals - shares @ residuals
    slopes = inverse @ candidates.sums(*columns, shares * residuals)[:n_marginal]
    variances = inverse.diagonal() * np.sum((shares * residuals) ** 2) + 1e-300
    imbalances = np.abs(candidates.sums(*columns, shares)[n_marginal:]).reshape(candidates.n_crossed, -1)
    # An imbalance of the size that chance gives costs about one effective row to remove, so it is removed.
    beyond_chance = np.clip(imbalances / np.linalg.norm(shares) - SETTINGS.chance_imbalance, 0.0, 1.0)
    return beyond_chance * imbalances / np.maximum(slopes**2 / variances, 1.0)[: candidates.n_features]


def _slope_se(weights: Array, regressor: Array) -> float:
    """The standard error of a weighted slope on a centred regressor, under noise of variance one."""
    return float(np.linalg.norm(weights * regressor) / (weights @ regressor**2))


def _inverse(gram: Array) -> Array:
    """The pseudo-inverse, which treats all the levels of a factor alike when all are features."""
    return np.linalg.pinv(gram, 1e-9, hermitian=True)
