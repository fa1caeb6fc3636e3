"""Relaxation, step 1: slack for a level whose doses lie too far from the mean dose.

Balance gives each level the mean dose. A level of m rows need only move as far as leaves it an effective
sample size of √m. So the slack is zero for most levels, and grows from zero as a level's doses move away.
"""

from collections.abc import Sequence

import numpy as np

from e2bstat.balance.levels import Level
from e2bstat.balance.settings import SETTINGS
from e2bstat.rows.blocks import Array

_BISECTIONS = 45  # enough to find the tilt to within rounding
_LOG_SLOPES = 8.0  # the tilts tried are from exp(−8) to exp(8), for each standard deviation of the dose


def level_slack(
    levels: Sequence[Level], factors: Sequence[Sequence[int]], n_crossed: int
) -> tuple[Array, Array]:
    """(n_crossed, features) each: the slack for a feature's own levels, and that which offsets its factor's.

    `factors` lists the features of each. The first row is for the dose, and any second for a point mass.
    """
    direct, offsets = np.zeros((2, n_crossed, 1 + max((level.feature for level in levels), default=-1)))
    if not levels:
        return direct, offsets
    weights = np.array([level.doses.weight for level in levels])  # (levels, bins)
    squares = np.array([level.doses.squared_weight for level in levels])
    dose_sums = np.array([level.doses.weighted_dose for level in levels])
    bin_means = [dose_sums / np.where(weights > 0, weights, 1.0)]
    if n_crossed > 1:
        share = weights[:, -1].sum() / weights.sum()
        indicator = np.arange(weights.shape[1]) == weights.shape[1] - 1
        bin_means.append((indicator - share) / np.sqrt(share * (1 - share)))
    features, upper = np.array([level.feature for level in levels]), [level.upper for level in levels]
    shares = np.array([level.share for level in levels])
    per_difference = np.sqrt(shares / (1 - shares))  # the constraint's mean, if the level's is off by one
    for row, values in enumerate(bin_means):
        means = (weights * values).sum(axis=1) / weights.sum(axis=1)
        slack = SETTINGS.slack_factor * _shortfall(weights, squares, values * np.sign(means)[:, None])
        imbalances = np.clip(means, -slack, slack) * shares
        for factor in factors if slack.any() else ():
            members = np.flatnonzero(np.isin(features, factor) & upper)
            differences = _offsets(shares[members], imbalances[members]) / shares[members]
            offsets[row, features[members]] = differences * per_difference[members]
        np.maximum.at(direct[row], features, slack * per_difference)
    return direct, offsets


def _shortfall(weights: Array, squares: Array, values: Array) -> Array:
    """How near to zero an exponential tilt brings each level's positive mean, at an ESS of at least √m."""
    min_ess = np.sqrt(weights.sum(axis=1) ** 2 / squares.sum(axis=1))
    above_lowest = np.maximum(values - values.min(axis=1, where=weights > 0, initial=np.inf)[:, None], 0.0)
    means = (weights * values).sum(axis=1) / weights.sum(axis=1)
    log_slope, step = np.zeros(len(weights)), _LOG_SLOPES / 2
    for _ in range(_BISECTIONS):
        tilt = np.exp(-np.exp(log_slope)[:, None] * above_lowest)
        totals = (weights * tilt).sum(axis=1)
        enough = totals**2 >= min_ess * (squares * tilt**2).sum(axis=1)
        means = np.where(enough, (weights * tilt * values).sum(axis=1) / totals, means)
        if (means <= 0).all():
            break
        log_slope, step = log_slope + np.where(enough, step, -step), step / 2
    return np.where(means > 1e-9, means, 0.0)


def _offsets(shares: Array, imbalances: Array) -> Array:
    """What each level of a factor takes on, since the levels' `imbalances` (times shares) must sum to zero.

    By water-filling, each takes what its share has above a common threshold. So the largest levels offset the
    rest, and levels of about one size do so equally.
    """
    needed = SETTINGS.offset_factor * abs(imbalances.sum())
    capacity = np.maximum(shares - np.abs(imbalances), 0.0)
    if needed == 0 or not capacity.any():
        return np.zeros(len(shares))
    if needed >= capacity.sum():
        return capacity * needed / capacity.sum()
    threshold = ((np.cumsum(np.sort(capacity)[::-1]) - needed) / np.arange(1, len(capacity) + 1)).max()
    return np.maximum(capacity - threshold, 0.0)
