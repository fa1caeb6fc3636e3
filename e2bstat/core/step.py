"""The Newton step: a linear solve, or a small lasso problem when some constraints have slack."""

import numpy as np
from scipy.linalg.lapack import dposv

from e2bstat.core.rows import Array

RIDGES = (1e-12, 1e-9, 1e-6, 1e-3, 1.0)


def solve_positive(matrix: Array, right: Array) -> Array:
    """Solve a symmetric system that is positive definite but for rounding, with a ridge if need be."""
    if not len(right):
        return right
    _, solution, failed = dposv(matrix.T, right, True)
    for ridge in RIDGES:
        if not failed:
            return solution
        _, solution, failed = dposv(
            (matrix + np.diag(ridge * np.abs(matrix.diagonal()) + 1e-30)).T, right, True
        )
    return np.zeros_like(right) if failed else solution


def lasso_step(hessian: Array, gradient: Array, multipliers: Array, slack: Array) -> Array:
    """The d that minimises gradient·d + d·hessian·d / 2 + slack·|multipliers + d|, by active sets."""
    exact = slack == 0
    point, signs = multipliers.copy(), np.sign(multipliers)
    slope, settled = gradient, False

    def model(candidate: Array) -> float:
        step = candidate - multipliers
        return step @ (gradient + hessian @ step / 2) + slack @ np.abs(candidate)

    for _ in range(20 + 4 * len(slack)):
        if settled:
            entering = ~exact & (signs == 0) & (np.abs(slope) > slack * (1 + 1e-9) + 1e-13)
            if not entering.any():
                break
            signs[entering] = -np.sign(slope[entering])
        free = np.flatnonzero(exact | (signs != 0))
        move = np.zeros_like(point)
        move[free] = -solve_positive(hessian.take(free, 0).take(free, 1), (slope + slack * signs)[free])
        crossing = ~exact & ((point + move) * signs < 0)
        settled = not crossing.any()
        if settled:
            point = point + move
        else:
            # Stopping at the first change of sign always descends; zeroing them all often descends further.
            reach = np.where(crossing, -point / np.where(crossing, move, 1.0), np.inf)
            first = reach == reach.min()
            cautious = np.where(first, 0.0, point + reach.min() * move)
            bold = np.where(crossing, 0.0, point + move)
            point, leaving = (bold, crossing) if model(bold) < model(cautious) else (cautious, first)
            signs[leaving] = 0
        slope = gradient + hessian @ (point - multipliers)
    return point - multipliers
