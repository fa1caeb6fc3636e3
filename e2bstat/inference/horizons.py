"""The curves of several horizons: making them monotone in time, and the covariance between them."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np
from scipy.optimize import isotonic_regression

from e2bstat.inference.estimate import CurveEstimate
from e2bstat.inference.links import change_link, widest_link
from e2bstat.rows.blocks import Array
from e2bstat.rows.design import Totals


def isotonic_in_time(curves: Sequence[CurveEstimate], to_params: Array) -> list[CurveEstimate]:
    """The curves, with each B-spline coefficient made non-decreasing in the horizon by isotonic regression.

    B-splines are never negative, so the curves then rise at every dose in range. So does the truth, so the
    projection moves no farther from it, and the covariance is kept. `to_params` maps the coefficients to
    the parameters.
    """
    link, to_splines = widest_link(curve.link for curve in curves), np.linalg.inv(to_params)
    values, variances = [], []
    for curve in curves:
        heights, slopes = change_link(to_splines @ curve.params, curve.link, link)
        values.append(heights)
        variances.append(slopes**2 * np.sum(to_splines @ curve.covariance * to_splines, axis=1))
    fitted, weights = np.array(values), 1 / np.maximum(variances, 1e-12 * np.max(variances) + 1e-300)
    isotonic = [isotonic_regression(y, weights=w).x for y, w in zip(fitted.T, weights.T, strict=True)]
    return [
        curve
        if np.array_equal(new, old)
        else replace(curve, params=to_params @ change_link(new, link, curve.link)[0])
        for curve, new, old in zip(curves, np.transpose(isotonic), fitted, strict=True)
    ]


def horizon_covariances(curves: Sequence[CurveEstimate], totals: Sequence[Totals], to_params: Array) -> Array:
    """The covariance of all the curves' stacked parameters, with the diagonal blocks set to zero.

    The sampling part is exact. The other parts come from the same noise and from similar curves, so between
    two horizons they are given the average correlation of the sampling parts.
    """
    size, to_splines, roots = len(to_params), np.linalg.inv(to_params), []
    for curve in curves:
        rest = to_splines @ (curve.covariance - curve.parts[0].covariance) @ to_splines.T
        eigenvalues, axes = np.linalg.eigh(rest)
        roots.append(to_params @ (axes * np.sqrt(np.maximum(eigenvalues, 0)) @ axes.T))
    # One metric serves all the pairs, so that the matrix of their correlations is positive semidefinite.
    variances = np.diag(to_splines @ np.sum([curve.covariance for curve in curves], axis=0) @ to_splines.T)
    metric = to_splines.T @ (to_splines / variances[:, None])
    norms = [np.sqrt(np.sum(metric * curve.parts[0].covariance) + 1e-300) for curve in curves]
    crossed = np.zeros((len(curves), size) * 2)
    for first, second in combinations(range(len(curves)), 2):
        sampling = (totals[first].values.T * totals[first].signs) @ totals[second].values
        correlation = np.clip(np.sum(metric * sampling) / norms[first] / norms[second], -1, 1)
        crossed[first, :, second] = sampling + correlation * roots[first] @ roots[second].T
        crossed[second, :, first] = crossed[first, :, second].T
    return crossed.reshape(len(curves) * size, -1)
