"""The dual for constraints held as a matrix, and the implicit derivative of its solution."""

import math
from typing import NamedTuple

import numpy as np

from e2bstat.balance import kernels
from e2bstat.balance.newton import LIFT, Point, covariance
from e2bstat.balance.step import solve_positive
from e2bstat.rows.blocks import Array
from e2bstat.rows.compiling import compiled

FEW_CONSTRAINTS = 24  # up to here, a plain loop makes the Hessian faster than BLAS does


class DenseDual(NamedTuple):
    columns: Array  # (m, n), C-contiguous: one constraint in each row
    log_base_weights: Array
    floor: float  # their least finite value

    @property
    def hessian_cost(self) -> float:
        return 1.0 if len(self.columns) <= FEW_CONSTRAINTS else len(self.columns) / 20

    def evaluate(self, multipliers: Array) -> Point:
        weights, gradient = self.log_base_weights.copy(), np.empty(len(multipliers))
        shift = compiled(_scores, "matrix vector out_vector")(self.columns, multipliers, weights)
        np.exp(weights, weights)
        total = compiled(_means, "matrix out_vector out_vector")(self.columns, weights, gradient)
        return Point(multipliers, shift + math.log(total), gradient, shift - self.floor, weights)

    def hessian(self, point: Point, precise: bool) -> Array:
        assert point.weights is not None
        if len(self.columns) <= FEW_CONSTRAINTS:
            hessian = np.empty((len(self.columns), len(self.columns)))
            kernel = compiled(_covariance, "matrix vector vector float out_matrix")
            kernel(self.columns, point.weights, point.gradient, LIFT[True], hessian)
            return hessian
        # The least weight keeps products clear of subnormal numbers, which are slow.
        roots = np.sqrt(point.weights + (1e-90 if precise else 1e-26))
        matrix, ones = self.columns.T, np.ones(len(self.columns))
        scaled = kernels.empty_like(matrix, len(ones), np.float64 if precise else np.float32)
        kernels.fill(matrix, 0 * ones, ones, roots, scaled, 0)
        return covariance(scaled.T @ scaled, point.gradient, precise)

    def pull_back(
        self, point: Point, hessian: Array, slack: Array, on_weights: Array, on_multipliers: Array
    ) -> tuple[Array, Array]:
        """Carry gradients on the weights (summing to one) and multipliers back to the log base weights.

        Also returns the adjoint y. The gradient on the (n, m) constraints is w y′ − (that on ℓ) λ′.
        """
        assert point.weights is not None
        on_scores = point.weights * (on_weights - point.weights @ on_weights)
        right = on_multipliers - self.columns @ on_scores
        if slack.any():
            # A constraint strictly inside its range keeps a multiplier of zero.
            active = np.flatnonzero((slack == 0) | (point.multipliers != 0))
            adjoint = np.zeros_like(right)
            adjoint[active] = solve_positive(hessian[active][:, active], right[active])
        else:
            adjoint = solve_positive(hessian, right)
        return on_scores + point.weights * (adjoint @ self.columns + adjoint @ point.gradient), adjoint


def _scores(columns: Array, multipliers: Array, out: Array) -> float:
    """Take G λ off `out`, and then its maximum, so that exp cannot overflow."""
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


def _means(columns: Array, weights: Array, gradient: Array) -> float:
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


def _covariance(columns: Array, weights: Array, gradient: Array, lift: float, out: Array) -> None:
    weighted = np.empty(len(weights))
    for j in range(len(columns)):
        for i in range(len(weights)):
            weighted[i] = weights[i] * columns[j, i]
        for k in range(j + 1):
            other, moment = columns[k], 0.0
            for i in range(len(weights)):
                moment += weighted[i] * other[i]
            out[j, k] = out[k, j] = moment - gradient[j] * gradient[k]
        out[j, j] += lift * moment + 1e-30
