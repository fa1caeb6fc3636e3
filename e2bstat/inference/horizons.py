"""What ties the curves of several horizons together: their order, and their covariance."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np
from scipy.optimize import isotonic_regression

from e2bstat.inference.estimate import CurveEstimate
from e2bstat.inference.links import carry, widest_link
from e2bstat.rows.blocks import Array
from e2bstat.rows.design import Totals


def never_falling(curves: Sequence[CurveEstimate], shown: Array) -> list[CurveEstimate]:
    """With each B-spline's coefficient made to rise with the horizon, by isotonic regression.

    B-splines are never negative, so the curves then rise at every dose in range. The truth rises, so the
    projection moves no farther from it, and the covariance is kept. `shown` takes coefficients to parameters.
    """
    link, matrix = widest_link(curve.link for curve in curves), np.linalg.inv(shown)
    values, variances = [], []
    for curve in curves:
        heights, slopes = carry(matrix @ curve.params, curve.link, link)
        values.append(heights)
        variances.append(slopes**2 * np.sum(matrix @ curve.covariance * matrix, axis=1))
    given, weights = np.array(values), 1 / np.maximum(variances, 1e-12 * np.max(variances) + 1e-300)
    rising = np.array(
        [isotonic_regression(y, weights=w).x for y, w in zip(given.T, weights.T, strict=True)]
    ).T
    return [
        curve if np.array_equal(new, old) else replace(curve, params=shown @ carry(new, link, curve.link)[0])
        for curve, new, old in zip(curves, rising, given, strict=True)
    ]


def crossed_horizons(curves: Sequence[CurveEstimate], totals: Sequence[Totals], shown: Array) -> Array:
    """The covariance of all the parameters, end to end, but zero within each curve.

    The sampling part is exact. The other parts come from the same noise and from alike curves, so between two
    horizons they are taken to be as correlated as the sampling parts are on average.
    """
    size, matrix, roots = len(shown), np.linalg.inv(shown), []
    for curve in curves:
        rest = matrix @ (curve.covariance - curve.parts[0].covariance) @ matrix.T
        sizes, axes = np.linalg.eigh(rest)
        roots.append(shown @ (axes * np.sqrt(np.maximum(sizes, 0)) @ axes.T))
    # One metric serves all the pairs, so that their correlations are those of some vectors.
    metric = matrix.T @ (
        matrix / np.diag(matrix @ np.sum([each.covariance for each in curves], axis=0) @ matrix.T)[:, None]
    )
    spreads = [np.sqrt(np.sum(metric * curve.parts[0].covariance) + 1e-300) for curve in curves]
    crossed = np.zeros((len(curves), size) * 2)
    for first, second in combinations(range(len(curves)), 2):
        sampling = (totals[first].values.T * totals[first].signs) @ totals[second].values
        correlation = np.clip(np.sum(metric * sampling) / spreads[first] / spreads[second], -1, 1)
        crossed[first, :, second] = sampling + correlation * roots[first] @ roots[second].T
        crossed[second, :, first] = crossed[first, :, second].T
    return crossed.reshape(len(curves) * size, -1)
