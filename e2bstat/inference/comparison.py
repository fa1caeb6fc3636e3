"""Summaries for comparing the curves of several groups, over the doses that all of them cover."""

from collections.abc import Sequence
from functools import reduce

import numpy as np
from scipy.linalg import block_diag

from e2bstat.inference.estimate import Contrasts, CurveEstimate
from e2bstat.inference.links import on_link
from e2bstat.rows.blocks import Array
from e2bstat.rows.profile import DoseProfile

# A smoother all but fixes a curve's finer detail, whose standard error then says little.
COMPONENTS = 4
TREND = 2  # the level and the slope


def shared_summaries(
    curves: Sequence[CurveEstimate], profiles: Sequence[DoseProfile], low: float, high: float
) -> tuple[Array, Array]:
    """Doses (n,) and a matrix (q, n) that sums a curve at them up. Its first row is a level, if q > 0.

    The rows are the level, slope and first bends of the curve, weighted by the effective rows of the
    sparsest group, and its height at a point mass that all have. For a discrete dose they are its heights.
    """
    discrete = [curve.support for curve in curves if curve.support is not None]
    if discrete:
        points = reduce(np.intersect1d, discrete)
        covered = np.all([profile.ess_near(points) > 0 for profile in profiles], axis=0)
        points = points[covered & (low <= points) & (points <= high)]
        return points, np.eye(len(points))
    points = reduce(np.intersect1d, [profile.points for profile in profiles])
    low = max(low, *(profile.edges[0] for profile in profiles))
    high = min(high, *(profile.edges[-1] for profile in profiles))
    grid = low + (high - low) * (np.arange(100) + 0.5) / 100
    support = np.min([profile.ess_near(grid) for profile in profiles], axis=0) * (low < high)
    count = min(
        COMPONENTS, int(np.count_nonzero(support)), *(curve.basis.transform.shape[1] for curve in curves)
    )
    if count == 0:
        return points, np.eye(len(points))
    shares = support / support.sum()
    ranks = np.cumsum(shares) - shares / 2
    axes, _ = np.linalg.qr(np.sqrt(shares)[:, None] * ranks[:, None] ** np.arange(count))
    return np.r_[grid, points], block_diag(axes.T * np.sqrt(shares), np.eye(len(points)))


def summarised(curve: CurveEstimate, doses: Array, summaries: Array, link: str) -> Contrasts:
    """The summaries of one curve on the scale of `link`, with the degrees of freedom of their covariance."""
    heights, gradient = on_link(curve, doses, link)
    return Contrasts.of(summaries @ heights, summaries @ gradient, curve.parts)


def without_level(summaries: Array) -> Array:
    """Summaries that ignore a shift of the whole curve."""
    level = summaries.sum(axis=1)
    return summaries[1:] - np.outer(level[1:] / level[0], summaries[0])
