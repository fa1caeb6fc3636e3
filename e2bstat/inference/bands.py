"""Critical values for pointwise intervals and simultaneous bands."""

from collections.abc import Callable

import numpy as np
from scipy.optimize import brentq
from scipy.special import chdtrc, fdtrc, ndtri, stdtr, stdtrit

from e2bstat.rows.blocks import Array

DIRECTIONS = 16384  # simulated, for a band
MOST_POINTS = 512  # of a curve, that enter the maximum


def pointwise_critical(alpha: float, df: float | Array) -> Array:
    """The two-sided critical value of t, or of the normal where `df` is infinite."""
    return -np.where(np.isinf(df), ndtri(alpha / 2), stdtrit(df, alpha / 2))


def band_critical(alpha: float, df: float | Array, loadings: Array) -> Array:
    """The critical values of a simultaneous band, whose estimates may differ in `df`.

    Each then gets its own t quantile, at the pointwise level that the harmonic mean of `df` would need.
    """
    if np.ndim(df) == 0 or np.isinf(df).all():
        return np.asarray(simultaneous_critical(alpha, float(np.append(df, np.inf).min()), loadings))
    typical = float(1 / np.mean(1 / df))
    return pointwise_critical(2 * stdtr(typical, -simultaneous_critical(alpha, typical, loadings)), df)


def simultaneous_critical(alpha: float, df: float, loadings: Array) -> float:
    """The 1 - alpha quantile of the largest |t| among estimates whose errors are `loadings` @ N(0, I).

    `loadings` is (n, k), best in order along the curve. Only the direction of the normal vector is
    simulated, from a fixed seed; its length is integrated exactly.
    """
    pointwise, points = float(pointwise_critical(alpha, df)), _unit_loadings(loadings)
    if points.shape[1] < 2:
        return pointwise
    tail = _max_t_tail(points, df, np.abs, DIRECTIONS)
    bonferroni = float(pointwise_critical(alpha / len(points), df))
    if tail(pointwise) <= alpha:
        return pointwise
    if tail(bonferroni) >= alpha:
        return bonferroni
    return brentq(lambda t: tail(t) - alpha, pointwise, bonferroni, xtol=1e-8)


def largest_t_tail(size: float, df: float, loadings: Array) -> float:
    """The probability that the largest signed t exceeds a positive `size`. See `simultaneous_critical`."""
    return _max_t_tail(_unit_loadings(loadings), df, np.asarray, DIRECTIONS // 4)(size)


def square_root(covariance: Array) -> Array:
    """A factor L with L L' = covariance, accurate also when the parameters differ in scale."""
    errors, variances, axes = correlation_eigh(covariance)
    return errors[:, None] * axes * np.sqrt(np.maximum(variances, 0.0))


def correlation_eigh(covariance: Array) -> tuple[Array, Array, Array]:
    """The standard deviations, and the eigenvalues and eigenvectors of the correlation matrix."""
    errors = np.sqrt(np.maximum(np.diag(covariance), 0.0))
    divisor = np.where(errors > 0, errors, 1.0)
    return errors, *np.linalg.eigh(covariance / np.outer(divisor, divisor))


def _unit_loadings(loadings: Array) -> Array:
    """(points, rank): the loadings of the t statistics, on their principal components."""
    lengths = np.linalg.norm(loadings, axis=1)
    points = _thinned(loadings[lengths > 0] / lengths[lengths > 0, None])
    if not len(points):
        return np.zeros((0, 0))
    left, singular, _ = np.linalg.svd(points, full_matrices=False)
    rank = int(np.sum(singular > 1e-4 * singular[0]))
    points = left[:, :rank] * singular[:rank]
    return points * np.sign(np.arange(1.0, len(points) + 1) ** -0.5 @ points + 1e-12)  # LAPACK's signs vary


def _max_t_tail(points: Array, df: float, fold: Callable, count: int) -> Callable[[float], float]:
    """The survival function of the largest t statistic, or with `fold=np.abs` of the largest |t|.

    Along each of `count` random directions, the maximum is a constant times the root of a chi-squared or F.
    """
    rank = points.shape[1]
    directions = np.random.default_rng(0).standard_normal((count, rank))
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    maxima = np.hstack([fold(batch @ points.T).max(axis=1) for batch in np.split(directions, 16)])

    def tail(t: float) -> float:
        chi2 = (t / maxima[maxima > 0]) ** 2
        return float(np.sum(chdtrc(rank, chi2) if np.isinf(df) else fdtrc(rank, df, chi2 / rank)) / count)

    return tail


def _thinned(points: Array) -> Array:
    """Unit vectors evenly spaced along the path of `points`. Close neighbours add nothing to a maximum."""
    if len(points) <= MOST_POINTS:
        return points
    cosines = np.abs(np.einsum("ij,ij->i", points[1:], points[:-1]))
    arc_length = np.r_[0.0, np.cumsum(np.arccos(np.minimum(cosines, 1.0)))]
    return points[np.unique(np.searchsorted(arc_length, np.linspace(0, arc_length[-1], MOST_POINTS)))]
