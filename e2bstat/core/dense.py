"""The dual for constraints held as a matrix, and the implicit derivative of its solution."""

import math
from dataclasses import dataclass

import numpy as np

from e2bstat.core.newton import Point, covariance
from e2bstat.core.rows import Array
from e2bstat.core.step import solve_positive


@dataclass(frozen=True)
class DenseDual:
    columns: Array  # (m, n): one constraint in each row
    single: Array | None  # the same in float32, when rough Hessians are worth having
    log_base_weights: Array
    floor: float

    def evaluate(self, multipliers: Array) -> Point:
        weights = self.log_base_weights - multipliers @ self.columns
        shift = weights.max()  # so that exp cannot overflow
        weights -= shift
        total = np.exp(weights, out=weights).sum()
        weights /= total
        return Point(multipliers, shift + math.log(total), -(self.columns @ weights), self.floor, weights)

    def hessian(self, point: Point, precise: bool) -> Array:
        assert point.weights is not None
        source = self.columns if precise or self.single is None else self.single
        # The least weight keeps products clear of subnormal numbers, which are slow.
        scaled = source * np.sqrt(point.weights + 1e-30).astype(source.dtype)
        return covariance(scaled @ scaled.T, point.gradient, source is self.columns)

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
