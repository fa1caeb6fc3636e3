"""The Newton step: a linear solve, or a small lasso problem when some constraints have slack."""

import numpy as np
from scipy.linalg.lapack import dposv

from e2bstat.rows.blocks import Array

RIDGES = (1e-12, 1e-9, 1e-6, 1e-3, 1.0)  # shares of the diagonal, tried in turn until Cholesky succeeds
STEADYING = 1e-6  # far below any variance that counts, and far above rounding
MAX_EXCHANGES = 50  # each one descends, and the next Newton step goes on from the last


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


def lifted(correlations: Array) -> Array:
    """Of standardised columns, made positive definite even if some are redundant."""
    return correlations + STEADYING * np.eye(len(correlations))


def lasso_step(hessian: Array, gradient: Array, multipliers: Array, slack: Array) -> Array:
    """The d that minimises gradient·d + d·hessian·d / 2 + slack·|multipliers + d|."""
    exact, loose = np.flatnonzero(slack == 0), np.flatnonzero(slack)
    # The exact constraints' step is linear in the others', so one solve takes them out of the search.
    shared, own = hessian.take(exact, 0).take(loose, 1), hessian.take(loose, 0).take(loose, 1)
    follow = solve_positive(hessian.take(exact, 0).take(exact, 1), np.column_stack([gradient[exact], shared]))
    reduced = own - shared.T @ follow[:, 1:]
    reduced.ravel()[:: len(loose) + 1] += 1e-13 * own.diagonal()
    step = np.empty_like(gradient)
    step[loose] = _lasso(reduced, gradient[loose] - follow[:, 0] @ shared, multipliers[loose], slack[loose])
    step[exact] = -follow[:, 0] - follow[:, 1:] @ step[loose]
    return step


def _lasso(hessian: Array, gradient: Array, multipliers: Array, slack: Array) -> Array:
    """The same where all have slack, by exchanges in the set of non-zero multipliers."""
    point, signs = multipliers.copy(), np.sign(multipliers)
    slope, settled = gradient, False

    def model(candidate: Array) -> float:
        step = candidate - multipliers
        return step @ (gradient + hessian @ step / 2) + slack @ np.abs(candidate)

    for _ in range(MAX_EXCHANGES):
        if settled:
            entering = (signs == 0) & (np.abs(slope) > slack * (1 + 1e-9) + 1e-13)
            if not entering.any():
                break
            signs[entering] = -np.sign(slope[entering])
        free = np.flatnonzero(signs)
        move = np.zeros_like(point)
        move[free] = -solve_positive(hessian.take(free, 0).take(free, 1), (slope + slack * signs)[free])
        crossing = (point + move) * signs < 0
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
