"""Linear functionals that compare the curves of several groups, over the doses that all of them cover."""

from collections.abc import Sequence
from functools import reduce

import numpy as np
from scipy.linalg import block_diag

from e2bstat.inference.estimate import Contrasts, CurveEstimate
from e2bstat.inference.links import on_link
from e2bstat.rows.blocks import Array
from e2bstat.rows.profile import DoseProfile

# Higher components are shrunk almost to zero by the smoother, so their standard errors say little.
COMPONENTS = 4
TREND = 2  # the level and the slope


def shared_functionals(
    curves: Sequence[CurveEstimate], profiles: Sequence[DoseProfile], low: float, high: float
) -> tuple[Array, Array]:
    """Doses (n,), and a matrix (q, n) of functionals of a curve at them. If q > 0, the first is the level.

    They are orthogonal polynomials in the dose's rank, weighted by the effective sample size of the sparsest
    group, and the height at a point mass that all groups have. For a discrete dose they are the heights.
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
    ess = np.min([profile.ess_near(grid) for profile in profiles], axis=0) * (low < high)
    count = min(COMPONENTS, int(np.count_nonzero(ess)), *(curve.basis.transform.shape[1] for curve in curves))
    if count == 0:
        return points, np.eye(len(points))
    shares = ess / ess.sum()
    ranks = np.cumsum(shares) - shares / 2
    polynomials, _ = np.linalg.qr(np.sqrt(shares)[:, None] * ranks[:, None] ** np.arange(count))
    return np.r_[grid, points], block_diag(polynomials.T * np.sqrt(shares), np.eye(len(points)))


def summarised(curve: CurveEstimate, doses: Array, functionals: Array, link: str) -> Contrasts:
    """Those functionals of one curve on the scale of `link`, with their covariance."""
    heights, gradient = on_link(curve, doses, link)
    return Contrasts.of(functionals @ heights, functionals @ gradient, curve.parts)


def without_level(functionals: Array) -> Array:
    """The contrasts among the functionals that adding a constant to the curve leaves unchanged."""
    level = functionals.sum(axis=1)
    return functionals[1:] - np.outer(level[1:] / level[0], functionals[0])
