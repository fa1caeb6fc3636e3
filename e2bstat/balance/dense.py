"""The dual for constraints held as a matrix, and the implicit derivative of its solution."""

import math
from typing import NamedTuple

import numpy as np

from e2bstat.balance import kernels
from e2bstat.balance.newton import JITTER, Point, covariance
from e2bstat.balance.step import solve_positive
from e2bstat.rows.blocks import Array
from e2bstat.rows.compiling import compiled

FEW_CONSTRAINTS = 24  # up to here, a plain loop makes the Hessian faster than BLAS does


class DenseDual(NamedTuple):
    """The `Dual` of a problem that is small enough for G to be formed once."""

    columns: Array  # G′, (m, n) and C-contiguous
    log_base_weights: Array
    least_log_base: float  # see `finite_minimum`

    @property
    def hessian_cost(self) -> float:
        return 1.0 if len(self.columns) <= FEW_CONSTRAINTS else len(self.columns) / 20

    def evaluate(self, multipliers: Array) -> Point:
        weights, gradient = self.log_base_weights.copy(), np.empty(len(multipliers))
        shift = compiled(_log_weights, "matrix vector out_vector")(self.columns, multipliers, weights)
        np.exp(weights, weights)
        total = compiled(_gradient, "matrix out_vector out_vector")(self.columns, weights, gradient)
        return Point(multipliers, shift + math.log(total), gradient, shift - self.least_log_base, weights)

    def hessian(self, point: Point, precise: bool) -> Array:
        assert point.weights is not None
        if len(self.columns) <= FEW_CONSTRAINTS:
            hessian = np.empty((len(self.columns), len(self.columns)))
            kernel = compiled(_covariance, "matrix vector vector float out_matrix")
            kernel(self.columns, point.weights, point.gradient, JITTER[True], hessian)
            return hessian
        # A floor on the weights keeps products clear of subnormal numbers, which are slow.
        roots = np.sqrt(point.weights + (1e-90 if precise else 1e-26))
        matrix, ones = self.columns.T, np.ones(len(self.columns))
        scaled = kernels.empty_like(matrix, len(ones), np.float64 if precise else np.float32)
        kernels.fill(matrix, 0 * ones, ones, roots, scaled, 0)
        return covariance(scaled.T @ scaled, point.gradient, precise)

    def backward(self, point: Point, hessian: Array, slack: Array, on_weights: Array) -> Array:
        """A loss's gradient in the log base weights, from that in the weights, which sum to one.

        This is the implicit derivative of docs/solver.md: one linear solve, on the active constraints.
        """
        assert point.weights is not None
        on_logs = point.weights * (on_weights - point.weights @ on_weights)
        right = -(self.columns @ on_logs)
        if slack.any():
            active = np.flatnonzero((slack == 0) | (point.multipliers != 0))
            adjoint = np.zeros_like(right)
            adjoint[active] = solve_positive(hessian[active][:, active], right[active])
        else:
            adjoint = solve_positive(hessian, right)
        return on_logs + point.weights * (adjoint @ self.columns + adjoint @ point.gradient)


def finite_minimum(log_base_weights: Array) -> float:
    """The least log base weight among the rows that have weight, which bounds `Point.max_exponent`."""
    return log_base_weights.min(where=log_base_weights > -np.inf, initial=np.inf)


def _log_weights(columns: Array, multipliers: Array, out: Array) -> float:
    """Take Gλ off `out`, and then its maximum, which is returned, so that exp cannot overflow."""
    for j in range(len(columns)):
        column, multiplier = columns[j], multipliers[j]
        for i in range(len(out)):
            out[i] -= multiplier * column[i]
    shift = out[0]
    for i in range(len(out)):
        if out[i] > shift:
            shift = out[i]
    for i in range(len(out)):
        out[i] -= shift
    return shift


def _gradient(columns: Array, weights: Array, gradient: Array) -> float:
    """Divide the weights by their total, which is returned, and write minus the weighted means."""
    total = 0.0
    for i in range(len(weights)):
        total += weights[i]
    for i in range(len(weights)):
        weights[i] *= 1 / total
    for j in range(len(columns)):
        column, mean = columns[j], 0.0
        for i in range(len(weights)):
            mean += weights[i] * column[i]
        gradient[j] = -mean
    return total


def _covariance(columns: Array, weights: Array, gradient: Array, jitter: float, out: Array) -> None:
    """Write the constraints' weighted covariance, with the jitter of `newton.covariance`."""
    weighted = np.empty(len(weights))
    for j in range(len(columns)):
        for i in range(len(weights)):
            weighted[i] = weights[i] * columns[j, i]
        for k in range(j + 1):
            other, moment = columns[k], 0.0
            for i in range(len(weights)):
                moment += weighted[i] * other[i]
            out[j, k] = out[k, j] = moment - gradient[j] * gradient[k]
        out[j, j] += jitter * moment + 1e-30
