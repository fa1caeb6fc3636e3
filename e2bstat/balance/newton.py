"""Damped Newton on the dual of entropy balancing, with BFGS updates where Hessians are dear.

The dual is log Σ exp(ℓ − Gλ) + slack·|λ|. Its minimum gives the weights w ∝ exp(ℓ − Gλ).

- Passes centre each block as they read it, so the matrix G of constraints is formed only when it is small.
- The start on large data is a subsample's solution and Hessian.
- A step is one Cholesky solve, or with slack a small lasso problem. It backtracks until φ falls, and if it
  was cut short the next ones get a ridge. BFGS updates the Hessian until that is slower than making a new
  one.
- Success is every constraint within 10⁻⁷ of its range, on all the rows, and a next step that would move the
  log weights by under 10⁻⁶. On large data the last step is not evaluated, when the rate of convergence puts
  it well within both.
- Failure is proved by a λ with maxᵢ(−gᵢ′λ) + Σ δⱼ|λⱼ| < 0, or assumed after 300 steps. Bisection then finds
  the smallest tolerance, on a subsample to which it adds the rows that contradict each proof. The terms at
  fault are those with the largest multipliers in the last proof.
"""

import math
from typing import NamedTuple, Protocol

import numpy as np
from scipy.linalg.blas import dasum, dger, idamax

from e2bstat.balance.step import lasso_step, solve_positive
from e2bstat.rows.blocks import Array

MAX_STEPS = 300  # after which a problem that was not proved impossible still counts as failed
MAX_BACKTRACKS = 30  # each at least halves the step
ENOUGH_DESCENT = 1e-4  # Armijo's share of the fall that the gradient promises
CUT_SHORT = 0.3  # a step length below which the next steps are damped
ROUGH_HESSIANS = 4  # a problem that needs more is ill-conditioned, and gets double precision
LIFT = {True: 1e-13, False: 1e-6}  # of a precise or rough Hessian's diagonal, to above its rounding error


class Point(NamedTuple):
    """The smooth part of the dual at some multipliers."""

    multipliers: Array
    value: float  # log Σ exp(ℓ − Gλ)
    gradient: Array  # minus the weighted means of the constraints
    peak: float  # at least the largest −gλ of any row; below −slack·|λ|, it proves that no weights balance
    weights: Array | None = None  # summing to one, from a dual that holds its rows
    second_moments: Array | None = None  # of the constraints, from a dual that sums them in the same pass


class Dual(Protocol):
    @property
    def hessian_cost(self) -> float:
        """About how many evaluations a Hessian takes as long as."""

    def evaluate(self, multipliers: Array) -> Point: ...

    def hessian(self, point: Point, precise: bool) -> Array:
        """The weighted covariance of the constraints; in single precision will do unless `precise`."""


class Solution(NamedTuple):
    point: Point
    hessian: Array | None  # the last approximation, to start a similar problem
    converged: bool


def minimise(
    dual: Dual, point: Point, slack: Array, *, hessian: Array | None = None, accuracy: float
) -> Solution:
    """Descend from `point` until every constraint is within `accuracy` of its allowed range."""
    if not len(slack):
        return Solution(point, None, converged=True)
    penalty = slack if dasum(slack) else None
    cost, hessians, fresh, damping = dual.hessian_cost, 0, False, 0.0
    errors = [_error(point, penalty)]  # since the last Hessian
    rates: list[float] = []  # by which the error fell, in the latest run of whole steps
    for _ in range(MAX_STEPS):
        if hessian is None:
            hessian = dual.hessian(point, precise=hessians >= ROUGH_HESSIANS)
            hessians, fresh, errors = hessians + 1, True, errors[-1:]
        model = hessian + damping * np.eye(len(slack)) if damping else hessian
        if penalty is None:
            step = solve_positive(model, -point.gradient)
        else:
            step = lasso_step(model, point.gradient, point.multipliers, penalty)
        # Weights that are still to be made get the step in hand free, which often saves a pass.
        gain = 1.0 if point.weights is not None or damping else _next_rate(rates, exact=cost <= 1)
        curvature = float(step.dot(hessian.dot(step)))
        # Nearly collinear constraints can all be close to zero while the weights still have far to move.
        if gain * errors[-1] <= accuracy and gain**2 * curvature <= 100 * accuracy**2:
            if point.weights is None and gain * dasum(step) <= 100 * accuracy:
                value = point.value + float(point.gradient.dot(step)) + curvature / 2
                point = point._replace(multipliers=point.multipliers + step, value=value)
                return Solution(point, hessian, converged=True)
            if errors[-1] <= accuracy:
                break
        trial, length = _search(dual, point, step, penalty)
        if trial is None:
            if fresh and hessians > ROUGH_HESSIANS:
                break
            hessian, hessians = None, ROUGH_HESSIANS if fresh else hessians
            continue
        if trial.peak + objective(trial, penalty) - trial.value < -1e-6:
            return Solution(trial, None, converged=False)
        errors.append(_error(trial, penalty))
        rates = [*rates[-1:], errors[-1] / max(errors[-2], 1e-300)] if length == 1 else []
        if errors[-1] > accuracy or errors[-2] <= accuracy:
            stale = cost <= 1 or length < 0.1 or _steps_left(errors, accuracy) > cost + 7
            hessian = None if stale else _bfgs(hessian, length * step, trial.gradient - point.gradient)
        point, fresh = trial, False
        # A step that was cut short ran along a flat direction. Damping reins in that direction alone.
        if length < CUT_SHORT:
            damping += (1 / length - 1) * float(step.dot(model.dot(step)) / step.dot(step))
        elif damping:
            damping *= 0.25 if errors[-1] > accuracy else 0.0
    return Solution(point, hessian, converged=errors[-1] <= accuracy)


def objective(point: Point, slack: Array | None) -> float:
    return point.value if slack is None else point.value + float(slack.dot(np.abs(point.multipliers)))


def covariance(second_moments: Array, gradient: Array, precise: bool) -> Array:
    """Centre the constraints' second moments, and keep the result positive definite."""
    hessian = second_moments - gradient[:, None] * gradient
    hessian.ravel()[:: len(hessian) + 1] += LIFT[precise] * second_moments.diagonal() + 1e-30
    return hessian


def _error(point: Point, slack: Array | None) -> float:
    """The largest violation of the conditions for a minimum."""
    if slack is None:
        return abs(point.gradient.item(idamax(point.gradient)))
    at_bound = np.abs(point.gradient + slack * np.sign(point.multipliers))
    return float((at_bound - slack * (point.multipliers == 0)).max(initial=0.0))


def _next_rate(rates: list[float], exact: bool) -> float:
    """A cautious guess at the share of the error that the next step leaves. Exact Hessians square it."""
    if exact and rates:
        return min(max(10 * rates[-1] ** 2, 1e-3), 1.0)
    return min(max(3 * max(rates), 0.05), 1.0) if len(rates) == 2 else 1.0


def _steps_left(errors: list[float], accuracy: float) -> float:
    """At the rate of the last three steps; zero until there are three."""
    if len(errors) < 4:
        return 0.0
    if not accuracy < errors[-1] < errors[-4]:
        return math.inf
    return 3 * math.log(accuracy / errors[-1]) / math.log(errors[-1] / errors[-4])


def _search(dual: Dual, point: Point, step: Array, slack: Array | None) -> tuple[Point | None, float]:
    """Shorten the step until the dual falls enough."""
    start, size = objective(point, slack), 1 + dasum(point.multipliers)
    descent = -float(point.gradient.dot(step))
    if slack is not None:
        descent -= slack.dot(np.abs(point.multipliers + step) - np.abs(point.multipliers))
    if not math.isfinite(descent):
        return None, 0.0
    rounding = 1e-14 * (abs(start) + size)
    # A step along a flat direction can be of any size, and the scores must keep their digits.
    length = 1e3 * size / max(dasum(step), 1e3 * size)
    for _ in range(MAX_BACKTRACKS):
        trial = dual.evaluate(point.multipliers + (step if length == 1 else length * step))
        rise = objective(trial, slack) - start
        if rise <= rounding - ENOUGH_DESCENT * length * descent:
            return trial, length
        parabola = length * descent / (2 * (rise + length * descent)) if descent > 0 else 0.0
        length *= min(0.5, parabola) if parabola > 0.1 else 0.1
    return None, 0.0


def _bfgs(hessian: Array, step: Array, change: Array) -> Array | None:
    """The Hessian, corrected to agree with the change in the gradient over the last step."""
    expected = hessian.dot(step)
    seen, assumed = float(change.dot(step)), float(expected.dot(step))
    if seen <= 0 or assumed <= 0:
        return None
    updated = dger(1 / seen, change, change, a=hessian.T)
    return dger(-1 / assumed, expected, expected, a=updated, overwrite_a=True).T
