"""Whether exact balance pays beside an outcome model: its cost in variance, and the bias at stake."""

import numpy as np

from e2bstat.balance.constraints import Candidates
from e2bstat.balance.settings import SETTINGS
from e2bstat.data.rows import Array, Block, MemoryRows


def cost(weighted: Block, candidates: Candidates) -> float:
    """The standard error of the dose's slope under these weights, over that of least squares."""
    given, weights, width = weighted.sample_weights, weighted.weights, candidates.width
    features, doses = candidates.read(weighted)
    gram = candidates.gram(MemoryRows(weighted))
    slopes = np.zeros(candidates.size)
    slopes[:width] = _inverse(gram[:width, :width]) @ gram[width, :width]
    own = doses[0] - candidates.scores(features, doses, slopes)
    balanced, regressed = (
        np.linalg.norm(shares * dose) / (shares @ dose**2)
        for shares, dose in ((weights, doses[0]), (given, own))
    )
    return float(balanced / regressed)


def idle_imbalances(sample: Block, residuals: Array, candidates: Candidates) -> Array:
    """(crossings, P): the part of each constraint's imbalance that costs more to remove than to leave.

    Removing u of an imbalance d adds about u² v to the variance, where v is that of the feature's slope. What
    is left adds (d − u)² b² to the squared bias, where b is its slope in the model's error. The sum is least
    for a share v / (v + b²) left, and the square of its slope in the `residuals` estimates v + b².
    """
    rows, weights, marginals = MemoryRows(sample), sample.sample_weights, candidates.marginals
    shares, read = weights / weights.sum(), candidates.read(sample)
    inverse = _inverse(candidates.gram(rows) / weights.mean())
    residuals = residuals - shares @ residuals
    slopes = inverse @ candidates.sums(*read, shares * residuals)[:marginals]
    variances = inverse.diagonal() * np.sum((shares * residuals) ** 2) + 1e-300
    imbalances = np.abs(candidates.sums(*read, shares)[marginals:]).reshape(candidates.crossings, -1)
    # One of the size that chance gives costs about a row to remove, so it is removed.
    beyond = np.clip(imbalances / np.linalg.norm(shares) - SETTINGS.chance, 0.0, 1.0)
    return beyond * imbalances / np.maximum(slopes**2 / variances, 1.0)[: candidates.width]


def _inverse(gram: Array) -> Array:
    """With every level of a factor among the features, none is special."""
    return np.linalg.pinv(gram, 1e-9, hermitian=True)
