"""How much imbalance to allow a level whose doses lie too far from the mean dose.

Balance gives each level the mean dose. A level of m rows is asked to go only as far as it can while it keeps
√m effective rows, so the slack is zero for most levels, and grows from zero as a level's doses move away.
"""

from collections.abc import Sequence

import numpy as np

from e2bstat.balance.levels import Level
from e2bstat.balance.settings import SETTINGS
from e2bstat.rows.blocks import Array

_HALVINGS = 45  # enough to find the tilt to within rounding
_LOG_SLOPES = 8.0  # the tilts tried are from exp(−8) to exp(8), for each standard deviation of the dose


def level_slack(
    levels: Sequence[Level], factors: Sequence[Sequence[int]], crossings: int
) -> tuple[Array, Array]:
    """(crossings, features) each: the slack for a feature's own levels, and that which offsets its factor's.

    `factors` lists the features of each. The crossings are the dose, and then any point mass.
    """
    own, offsets = np.zeros((2, crossings, 1 + max((level.feature for level in levels), default=-1)))
    if not levels:
        return own, offsets
    weights = np.array([level.doses.weight for level in levels])
    squares = np.array([level.doses.squared_weight for level in levels])
    functions = [np.array([level.doses.mean for level in levels])]
    if crossings > 1:
        share = weights[:, -1].sum() / weights.sum()
        indicator = np.arange(weights.shape[1]) == weights.shape[1] - 1
        functions.append(np.broadcast_to((indicator - share) / np.sqrt(share * (1 - share)), weights.shape))
    features, shares = np.array([each.feature for each in levels]), np.array([each.share for each in levels])
    upper = np.array([level.upper for level in levels])
    per_gap = np.sqrt(shares / (1 - shares))  # the constraint's mean, for a gap of one in the level's mean
    for crossing, values in enumerate(functions):
        gaps = (weights * values).sum(axis=1) / weights.sum(axis=1)
        slack = SETTINGS.generosity * _shortfall(weights, squares, values * np.sign(gaps)[:, None])
        left = np.clip(gaps, -slack, slack) * shares
        for factor in factors if slack.any() else ():
            members = np.flatnonzero(upper & np.isin(features, factor))
            taken = _offsets(shares[members], left[members]) / shares[members]
            offsets[crossing, features[members]] = taken * per_gap[members]
        np.maximum.at(own[crossing], features, slack * per_gap)
    return own, offsets


def _shortfall(weights: Array, squares: Array, values: Array) -> Array:
    """How near to zero an exponential tilt can bring each level's positive mean of `values`."""
    least = np.sqrt(weights.sum(axis=1) ** 2 / squares.sum(axis=1))
    above_lowest = np.maximum(values - values.min(axis=1, where=weights > 0, initial=np.inf)[:, None], 0.0)
    reached = (weights * values).sum(axis=1) / weights.sum(axis=1)
    log_slope, step = np.zeros(len(weights)), _LOG_SLOPES / 2
    for _ in range(_HALVINGS):
        tilt = np.exp(-np.exp(log_slope)[:, None] * above_lowest)
        totals = (weights * tilt).sum(axis=1)
        enough = totals**2 >= least * (squares * tilt**2).sum(axis=1)
        reached = np.where(enough, (weights * tilt * values).sum(axis=1) / totals, reached)
        if (reached <= 0).all():
            break
        log_slope, step = log_slope + np.where(enough, step, -step), step / 2
    return np.where(reached > 1e-9, reached, 0.0)


def _offsets(shares: Array, left: Array) -> Array:
    """The levels' imbalances, times their shares, sum to zero. So the largest levels offset what is `left`.

    Each takes what its share has above a common line, so that levels of about one size share the burden.
    """
    needed, spare = SETTINGS.room * abs(left.sum()), np.maximum(shares - np.abs(left), 0.0)
    if needed == 0 or not spare.any():
        return np.zeros(len(shares))
    if needed >= spare.sum():
        return spare * needed / spare.sum()
    line = ((np.cumsum(np.sort(spare)[::-1]) - needed) / np.arange(1, len(spare) + 1)).max()
    return np.maximum(spare - line, 0.0)
