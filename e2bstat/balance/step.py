"""The Newton step: a linear solve, or a small lasso problem when some constraints have slack."""

import numpy as np
from scipy.linalg.lapack import dposv

from e2bstat.rows.blocks import Array

RIDGES = (0.0, 1e-12, 1e-9, 1e-6, 1e-3, 1.0)  # shares of the diagonal, tried in turn until Cholesky succeeds
CORRELATION_RIDGE = 1e-6  # far below any variance that matters, and far above rounding error
MAX_ACTIVE_SET_STEPS = 50  # each one descends, so stopping early still gives a descent direction


def solve_positive(matrix: Array, right: Array) -> Array:
    """Solve a symmetric system that is positive definite but for rounding, with a ridge if need be."""
    if not len(right):
        return right
    for ridge in RIDGES:
        ridged = matrix + np.diag(ridge * np.abs(matrix.diagonal()) + 1e-30) if ridge else matrix
        _, solution, failed = dposv(ridged.T, right, True)
        if not failed:
            return solution
    return np.zeros_like(right)


def with_ridge(gram: Array) -> Array:
    """The Gram matrix of standardised columns, made positive definite even if some are redundant."""
    return gram + CORRELATION_RIDGE * np.eye(len(gram))


def lasso_step(hessian: Array, gradient: Array, multipliers: Array, slack: Array) -> Array:
    """The proximal Newton step: the d minimising gradient·d + d·hessian·d / 2 + slack·|multipliers + d|."""
    exact, loose = np.flatnonzero(slack == 0), np.flatnonzero(slack)
    # The equality constraints are unpenalised, so a Schur complement eliminates them.
    cross, inner = hessian.take(exact, 0).take(loose, 1), hessian.take(loose, 0).take(loose, 1)
    solved = solve_positive(hessian.take(exact, 0).take(exact, 1), np.column_stack([gradient[exact], cross]))
    schur = inner - cross.T @ solved[:, 1:]
    schur.ravel()[:: len(loose) + 1] += 1e-13 * inner.diagonal()
    step = np.empty_like(gradient)
    step[loose] = _lasso(schur, gradient[loose] - solved[:, 0] @ cross, multipliers[loose], slack[loose])
    step[exact] = -solved[:, 0] - solved[:, 1:] @ step[loose]
    return step


def _lasso(hessian: Array, gradient: Array, multipliers: Array, slack: Array) -> Array:
    """`lasso_step` when every constraint has slack, by an active-set method on the multipliers' signs."""
    point, signs = multipliers.copy(), np.sign(multipliers)
    slope, stationary = gradient, False

    def objective(candidate: Array) -> float:
        step = candidate - multipliers
        return step @ (gradient + hessian @ step / 2) + slack @ np.abs(candidate)

    for _ in range(MAX_ACTIVE_SET_STEPS):
        if stationary:  # on the active set, so add the constraints that violate the KKT conditions
            entering = (signs == 0) & (np.abs(slope) > slack * (1 + 1e-9) + 1e-13)
            if not entering.any():
                break
            signs[entering] = -np.sign(slope[entering])
        active = np.flatnonzero(signs)
        reduced, move = hessian.take(active, 0).take(active, 1), np.zeros_like(point)
        move[active] = -solve_positive(reduced, (slope + slack * signs)[active])
        flips = (point + move) * signs < 0
        stationary = not flips.any()
        if stationary:
            point = point + move
        else:
            # Stopping at the first change of sign always descends; zeroing them all often descends further.
            lengths = np.where(flips, -point / np.where(flips, move, 1.0), np.inf)
            first = lengths == lengths.min()
            truncated = np.where(first, 0.0, point + lengths.min() * move)
            projected = np.where(flips, 0.0, point + move)
            project = objective(projected) < objective(truncated)
            point, leaving = (projected, flips) if project else (truncated, first)
            signs[leaving] = 0
        slope = gradient + hessian @ (point - multipliers)
    return point - multipliers
