"""Damped Newton on the dual of entropy balancing, with BFGS updates where Hessians are expensive.

The dual is φ(λ) = log Σ exp(ℓ − Gλ) + slack·|λ|, for Lagrange multipliers λ. Its minimum gives the weights
w ∝ exp(ℓ − Gλ).

- A step is one Cholesky solve, or with slack a small lasso problem (`step.py`). A backtracking line search
  follows, and after a short step the next ones get Levenberg damping.
- BFGS updates the Hessian until that is slower than computing a new one.
- It has converged when every constraint is within `accuracy` of its range, and the next step would move the
  log weights by under ten times that. On large data the last step is not evaluated, when the rate of
  convergence puts it well within both.
- A λ with maxᵢ(−gᵢ′λ) + slack·|λ| < 0 is a certificate of infeasibility: the dual is unbounded along it.
  Infeasibility is also assumed after 300 steps. `feasibility.py` then finds the smallest tolerance.
"""

import math
from typing import NamedTuple, Protocol

import numpy as np
from scipy.linalg.blas import dasum, dger, idamax

from e2bstat.balance.step import lasso_step, solve_positive
from e2bstat.rows.blocks import Array

MAX_STEPS = 300  # after which a problem counts as infeasible, even without a certificate
MAX_BACKTRACKS = 30  # each at least halves the step
ARMIJO = 1e-4  # the share of the predicted decrease that a step must achieve
SHORT_STEP = 0.3  # a step length below which the next steps are damped
SINGLE_HESSIANS = 4  # in single precision. A problem that needs more is ill-conditioned, and gets double.
JITTER = {True: 1e-13, False: 1e-6}  # added to the Hessian, relative to its diagonal, by whether `precise`


class Point(NamedTuple):
    """The smooth part of the dual, evaluated at some multipliers."""

    multipliers: Array
    value: float  # log Σ exp(ℓ − Gλ)
    gradient: Array  # minus the weighted means of the constraints
    max_exponent: float  # an upper bound on maxᵢ(−gᵢ′λ), for the certificate of infeasibility
    weights: Array | None = None  # summing to one, from a dual that holds its rows
    second_moments: Array | None = None  # of the constraints, from a dual that sums them in the same pass


class Dual(Protocol):
    """The smooth part of the dual, as `minimise` sees it."""

    @property
    def hessian_cost(self) -> float:
        """About how many evaluations take as long as one Hessian."""

    def evaluate(self, multipliers: Array) -> Point:
        """The value and the gradient."""

    def hessian(self, point: Point, precise: bool) -> Array:
        """The weighted covariance of the constraints. Single precision will do unless `precise`."""


class Solution(NamedTuple):
    """The last iterate of `minimise`, and whether it is the minimum."""

    point: Point
    hessian: Array | None  # the last approximation, to warm-start a similar problem
    converged: bool


def minimise(
    dual: Dual, point: Point, slack: Array, *, hessian: Array | None = None, accuracy: float
) -> Solution:
    """Descend from `point` until every constraint is within `accuracy` of its allowed range."""
    if not len(slack):
        return Solution(point, None, converged=True)
    penalty = slack if dasum(slack) else None
    cost, hessians, fresh, damping = dual.hessian_cost, 0, False, 0.0
    errors = [_kkt_error(point, penalty)]  # since the last Hessian
    rates: list[float] = []  # ratios of successive errors, in the latest run of full steps
    for _ in range(MAX_STEPS):
        if hessian is None:
            hessian = dual.hessian(point, precise=hessians >= SINGLE_HESSIANS)
            hessians, fresh, errors = hessians + 1, True, errors[-1:]
        damped = hessian + damping * np.eye(len(slack)) if damping else hessian
        if penalty is None:
            step = solve_positive(damped, -point.gradient)
        else:
            step = lasso_step(damped, point.gradient, point.multipliers, penalty)
        # If the weights need a pass of their own, the last step can be taken without evaluating it.
        rate = 1.0 if point.weights is not None or damping else _next_rate(rates, exact=cost <= 1)
        decrement = float(step.dot(hessian.dot(step)))  # Newton's, squared
        # Nearly collinear constraints can all be close to zero while the weights still have far to move.
        if rate * errors[-1] <= accuracy and rate**2 * decrement <= 100 * accuracy**2:
            if point.weights is None and rate * dasum(step) <= 100 * accuracy:
                value = point.value + float(point.gradient.dot(step)) + decrement / 2
                point = point._replace(multipliers=point.multipliers + step, value=value)
                return Solution(point, hessian, converged=True)
            if errors[-1] <= accuracy:
                break
        trial, length = _line_search(dual, point, step, penalty)
        if trial is None:  # retry with a fresh Hessian, and then with one in double precision
            if fresh and hessians > SINGLE_HESSIANS:
                break
            hessian, hessians = None, SINGLE_HESSIANS if fresh else hessians
            continue
        if trial.max_exponent + objective(trial, penalty) - trial.value < -1e-6:  # certainly infeasible
            return Solution(trial, None, converged=False)
        errors.append(_kkt_error(trial, penalty))
        rates = [*rates[-1:], errors[-1] / max(errors[-2], 1e-300)] if length == 1 else []
        if errors[-1] > accuracy or errors[-2] <= accuracy:
            stale = cost <= 1 or length < 0.1 or _steps_left(errors, accuracy) > cost + 7
            hessian = None if stale else _bfgs(hessian, length * step, trial.gradient - point.gradient)
        point, fresh = trial, False
        # A short step ran along a direction of low curvature, which is the one that damping shortens most.
        if length < SHORT_STEP:
            damping += (1 / length - 1) * float(step.dot(damped.dot(step)) / step.dot(step))
        elif damping:
            damping *= 0.25 if errors[-1] > accuracy else 0.0
    return Solution(point, hessian, converged=errors[-1] <= accuracy)


def objective(point: Point, slack: Array | None) -> float:
    """The dual φ: its smooth part plus slack·|λ|."""
    return point.value if slack is None else point.value + float(slack.dot(np.abs(point.multipliers)))


def covariance(second_moments: Array, gradient: Array, precise: bool) -> Array:
    """The Hessian from the constraints' weighted second moments, with jitter to keep it positive definite."""
    hessian = second_moments - gradient[:, None] * gradient
    hessian.ravel()[:: len(hessian) + 1] += JITTER[precise] * second_moments.diagonal() + 1e-30
    return hessian


def _kkt_error(point: Point, slack: Array | None) -> float:
    """The largest violation of the Karush–Kuhn–Tucker conditions."""
    if slack is None:
        return abs(point.gradient.item(idamax(point.gradient)))
    at_bound = np.abs(point.gradient + slack * np.sign(point.multipliers))
    return float((at_bound - slack * (point.multipliers == 0)).max(initial=0.0))


def _next_rate(rates: list[float], exact: bool) -> float:
    """A cautious forecast of the next ratio of errors. With `exact` Hessians, convergence is quadratic."""
    if exact and rates:
        return min(max(10 * rates[-1] ** 2, 1e-3), 1.0)
    return min(max(3 * max(rates), 0.05), 1.0) if len(rates) == 2 else 1.0


def _steps_left(errors: list[float], accuracy: float) -> float:
    """The steps to convergence at the linear rate of the last three; zero until there are three."""
    if len(errors) < 4:
        return 0.0
    if not accuracy < errors[-1] < errors[-4]:
        return math.inf
    return 3 * math.log(accuracy / errors[-1]) / math.log(errors[-1] / errors[-4])


def _line_search(dual: Dual, point: Point, step: Array, slack: Array | None) -> tuple[Point | None, float]:
    """The first point that meets Armijo's condition, or None, and its step length.

    It backtracks by quadratic interpolation, to between a tenth and a half of the last length.
    """
    start, size = objective(point, slack), 1 + dasum(point.multipliers)
    descent = -float(point.gradient.dot(step))
    if slack is not None:
        descent -= slack.dot(np.abs(point.multipliers + step) - np.abs(point.multipliers))
    if not math.isfinite(descent):
        return None, 0.0
    rounding = 1e-14 * (abs(start) + size)
    # A step along a flat direction can be of any size, so it is capped to keep Gλ accurate.
    length = 1e3 * size / max(dasum(step), 1e3 * size)
    for _ in range(MAX_BACKTRACKS):
        trial = dual.evaluate(point.multipliers + (step if length == 1 else length * step))
        rise = objective(trial, slack) - start
        if rise <= rounding - ARMIJO * length * descent:
            return trial, length
        vertex = length * descent / (2 * (rise + length * descent)) if descent > 0 else 0.0
        length *= min(0.5, vertex) if vertex > 0.1 else 0.1
    return None, 0.0


def _bfgs(hessian: Array, step: Array, change: Array) -> Array | None:
    """The BFGS update for a `change` in the gradient, or None if the curvature condition fails."""
    predicted = hessian.dot(step)
    curvature, predicted_curvature = float(change.dot(step)), float(predicted.dot(step))
    if curvature <= 0 or predicted_curvature <= 0:
        return None
    updated = dger(1 / curvature, change, change, a=hessian.T)
    return dger(-1 / predicted_curvature, predicted, predicted, a=updated, overwrite_a=True).T
