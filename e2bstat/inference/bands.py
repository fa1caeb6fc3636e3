"""Critical values for pointwise intervals and simultaneous bands."""

from collections.abc import Callable

import numpy as np
from scipy.optimize import brentq
from scipy.special import chdtrc, fdtrc, ndtri, stdtr, stdtrit

from e2bstat.data.rows import Array

DIRECTIONS = 16384
MOST_POINTS = 512


def pointwise_critical(alpha: float, df: float | Array) -> Array:
    """The two-sided critical value of t, or of the normal where `df` is infinite."""
    return -np.where(np.isinf(df), ndtri(alpha / 2), stdtrit(df, alpha / 2))


def band_critical(alpha: float, df: float | Array, loadings: Array) -> Array:
    """For a band whose estimates may differ in `df`: each gets its own t, at a typical one's level."""
    if np.ndim(df) == 0 or np.isinf(df).all():
        return np.asarray(simultaneous_critical(alpha, float(np.append(df, np.inf).min()), loadings))
    typical = float(1 / np.mean(1 / df))
    return pointwise_critical(2 * stdtr(typical, -simultaneous_critical(alpha, typical, loadings)), df)


def simultaneous_critical(alpha: float, df: float, loadings: Array) -> float:
    """The 1 - alpha quantile of the largest |t| among estimates whose errors are `loadings` @ N(0, I).

    `loadings` is (n, k), best in order along the curve. Only the direction of the normal vector is
    simulated, from a fixed seed; its length is integrated exactly.
    """
    single = float(pointwise_critical(alpha, df))
    points = _axes(loadings)
    if points.shape[1] < 2:
        return single
    reach = _reach(points, np.abs, DIRECTIONS)

    def excess(critical: float) -> float:
        return _tail(critical, df, reach, points.shape[1]) - alpha

    bonferroni = float(pointwise_critical(alpha / len(points), df))
    if excess(single) <= 0:
        return single
    return bonferroni if excess(bonferroni) >= 0 else brentq(excess, single, bonferroni, xtol=1e-8)


def largest_t_tail(size: float, df: float, loadings: Array) -> float:
    """The chance that the largest signed t exceeds a positive `size`. See `simultaneous_critical`."""
    points = _axes(loadings)
    return _tail(size, df, _reach(points, np.asarray, DIRECTIONS // 4), points.shape[1])


def square_root(covariance: Array) -> Array:
    """A factor L with L L' = covariance, accurate also when the parameters differ in scale."""
    scale = np.sqrt(np.maximum(np.diag(covariance), 0.0))
    divisor = np.where(scale > 0, scale, 1.0)
    variances, axes = np.linalg.eigh(covariance / np.outer(divisor, divisor))
    return scale[:, None] * axes * np.sqrt(np.maximum(variances, 0.0))


def _axes(loadings: Array) -> Array:
    """(points, rank): the estimates' errors as unit vectors, in as few dimensions as hold them."""
    lengths = np.linalg.norm(loadings, axis=1)
    points = _thinned(loadings[lengths > 0] / lengths[lengths > 0, None])
    if not len(points):
        return np.zeros((0, 0))
    left, sizes, _ = np.linalg.svd(points, full_matrices=False)
    rank = int(np.sum(sizes > 1e-4 * sizes[0]))
    points = left[:, :rank] * sizes[:rank]
    return points * np.sign(np.arange(1.0, len(points) + 1) ** -0.5 @ points + 1e-12)  # LAPACK's signs vary


def _reach(points: Array, measure: Callable[[Array], Array], count: int) -> Array:
    """For each of `count` random directions, the largest `measure` of a point along it."""
    directions = np.random.default_rng(0).standard_normal((count, points.shape[1]))
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    return np.hstack([measure(part @ points.T).max(axis=1) for part in np.split(directions, 16)])


def _tail(size: float, df: float, reach: Array, rank: int) -> float:
    radius2 = (size / reach[reach > 0]) ** 2
    tails = chdtrc(rank, radius2) if np.isinf(df) else fdtrc(rank, df, radius2 / rank)
    return float(tails.sum() / len(reach))


def _thinned(points: Array) -> Array:
    """Unit vectors evenly spaced along the path of `points`. Close neighbours add nothing to a maximum."""
    if len(points) <= MOST_POINTS:
        return points
    cosines = np.abs(np.einsum("ij,ij->i", points[1:], points[:-1]))
    travelled = np.r_[0.0, np.cumsum(np.arccos(np.minimum(cosines, 1.0)))]
    return points[np.unique(np.searchsorted(travelled, np.linspace(0, travelled[-1], MOST_POINTS)))]
