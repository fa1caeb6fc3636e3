"""The Newton step: a linear solve, or a small lasso problem when some constraints have slack."""

import numpy as np
from scipy.linalg.lapack import dposv

from e2bstat.core.rows import Array

RIDGES = (1e-12, 1e-9, 1e-6, 1e-3, 1.0)


def solve_positive(matrix: Array, right: Array) -> Array:
    """Solve a positive semi-definite system, with the least ridge that lets Cholesky through."""
    if not len(right):
        return right
    diagonal = np.abs(matrix.diagonal()) + 1e-30
    for ridge in RIDGES:
        damped = matrix.copy()
        damped.ravel()[:: len(matrix) + 1] += ridge * diagonal
        _, solution, failed = dposv(damped.T, right, lower=True, overwrite_a=True)
        if not failed:
            return solution
    return right / diagonal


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
        move[free] = -solve_positive(hessian[free][:, free], (slope + slack * signs)[free])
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
