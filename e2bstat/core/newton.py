"""Damped Newton on the dual of entropy balancing, with BFGS updates between Hessians.

The dual is log Σ exp(ℓ − Gλ) + slack·|λ|. Its minimum gives the weights w ∝ exp(ℓ − Gλ).
"""

import math
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from scipy.linalg.blas import dger

from e2bstat.core.rows import Array
from e2bstat.core.step import lasso_step, solve_positive

ACCURACY = 1e-8  # of the weighted means of standardised constraints
MAX_STEPS = 300
ROUGH_HESSIANS = 6  # a problem that needs more is ill-conditioned, and gets double precision


@dataclass(frozen=True)
class Point:
    """The smooth part of the dual at some multipliers."""

    multipliers: Array
    value: float  # log Σ exp(ℓ − Gλ)
    gradient: Array  # minus the weighted means of the constraints
    floor: float  # the least finite ℓ: the dual goes below it only if no weights meet the constraints
    weights: Array | None = None  # summing to one, from a dual that holds its rows


class Dual(Protocol):
    def evaluate(self, multipliers: Array) -> Point: ...

    def hessian(self, point: Point, precise: bool) -> Array:
        """The weighted covariance of the constraints; in single precision unless `precise`."""


@dataclass(frozen=True)
class Solution:
    point: Point
    hessian: Array | None  # the last approximation, to start a similar problem
    converged: bool


def minimise(
    dual: Dual, point: Point, slack: Array, *, hessian: Array | None = None, accuracy: float = ACCURACY
) -> Solution:
    """Descend from `point` until every constraint is within `accuracy` of its allowed range."""
    relaxed = bool(slack.any())
    patience = 1 + len(slack) // 50  # a Hessian costs more passes' worth of time as it grows
    hessians, age = 0, 0
    error = _error(point, slack, relaxed)
    for _ in range(MAX_STEPS):
        if hessian is None:
            hessian = dual.hessian(point, precise=hessians >= ROUGH_HESSIANS)
            hessians, age = hessians + 1, 0
        if relaxed:
            step = lasso_step(hessian, point.gradient, point.multipliers, slack)
            penalty = slack @ (np.abs(point.multipliers + step) - np.abs(point.multipliers))
        else:
            step, penalty = solve_positive(hessian, -point.gradient), 0.0
        descent = -float(point.gradient @ step + penalty)
        # Nearly collinear constraints can all be close to zero while the weights still have far to move.
        if error <= accuracy and step @ hessian @ step <= 100 * accuracy**2:
            break
        trial, length = _search(dual, point, step, descent, slack)
        if trial is None:
            if age == 0 and hessians > ROUGH_HESSIANS:
                break
            hessian, hessians = None, max(hessians, ROUGH_HESSIANS * (age == 0 and hessians > 0))
            continue
        if objective(trial, slack) < trial.floor - 1e-6:
            return Solution(trial, None, converged=False)
        previous, error, age = error, _error(trial, slack, relaxed), age + 1
        slow = error > accuracy and age >= patience and error > 0.3 * previous
        stale = slow or length < 0.3 or age > 8 * patience
        hessian = None if stale else _bfgs(hessian, length * step, trial.gradient - point.gradient)
        point = trial
    return Solution(point, hessian, converged=bool(error <= accuracy))


def objective(point: Point, slack: Array) -> float:
    return point.value + float(slack @ np.abs(point.multipliers))


def _error(point: Point, slack: Array, relaxed: bool) -> float:
    """The largest violation of the conditions for a minimum."""
    if not relaxed:
        return float(np.abs(point.gradient).max(initial=0.0))
    at_bound = np.abs(point.gradient + slack * np.sign(point.multipliers))
    return float((at_bound - slack * (point.multipliers == 0)).max(initial=0.0))


def _search(
    dual: Dual, point: Point, step: Array, descent: float, slack: Array
) -> tuple[Point | None, float]:
    """Shorten the step until the dual falls enough."""
    start = objective(point, slack)
    size = float(np.abs(point.multipliers).sum())
    rounding = 1e-14 * (1 + abs(start) + size)
    # A step along a flat direction can be of any size, and the scores must keep their digits.
    length = min(1.0, 1e3 * (1 + size) / (float(np.abs(step).sum()) + 1e-300))
    if not math.isfinite(descent):
        return None, 0.0
    for _ in range(30):
        trial = dual.evaluate(point.multipliers + length * step)
        rise = objective(trial, slack) - start
        if rise <= rounding - 1e-4 * length * descent:
            return trial, length
        parabola = length * descent / (2 * (rise + length * descent)) if descent > 0 else 0.0
        length *= min(0.5, parabola) if parabola > 0.1 else 0.1
    return None, 0.0


def _bfgs(hessian: Array, step: Array, change: Array) -> Array | None:
    """The Hessian, corrected to agree with the change in the gradient over the last step."""
    expected = hessian @ step
    seen, assumed = float(change @ step), float(expected @ step)
    if seen <= 0 or assumed <= 0:
        return None
    updated = dger(1 / seen, change, change, a=hessian.T)
    return dger(-1 / assumed, expected, expected, a=updated, overwrite_a=True).T


def covariance(second_moments: Array, gradient: Array, precise: bool) -> Array:
    """Centre the constraints' second moments, and lift the diagonal above their rounding error."""
    hessian = second_moments - gradient[:, None] * gradient
    hessian.ravel()[:: len(hessian) + 1] += (1e-15 if precise else 1e-6) * second_moments.diagonal()
    return hessian
