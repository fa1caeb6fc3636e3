"""Relaxation, step 3: elastic constraints, when those left are infeasible or leave too few rows or doses.

The dual gains the penalty Σ (|λ| − c)₊² / 2c, so a constraint misses its range by (|λ| / c − 1)₊. The limit c
is the highest at which the weights keep enough of the data. So only the constraints with the largest Lagrange
multipliers are relaxed, and by amounts that grow from zero as overlap gets worse.
"""

import math
from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.optimize import brentq

from e2bstat.balance.constraints import Constraints
from e2bstat.balance.dual import ACCURACY, make_dual, with_weights
from e2bstat.balance.moments import weighted_rows
from e2bstat.balance.newton import Dual, Point, minimise
from e2bstat.balance.settings import SETTINGS
from e2bstat.balance.subsample import at_most
from e2bstat.rows.blocks import Array, Block, Rows

# The limits to try in turn, as shares of the highest. At the first, the constraints barely bind.
_LOG_SHARES = -np.log(4.0) * np.arange(6)[::-1]


@dataclass(frozen=True)
class ElasticDual:
    """A `Dual`, plus a quadratic penalty on the part of each multiplier that is beyond its limit."""

    inner: Dual
    limits: Array

    @property
    def hessian_cost(self) -> float:
        return self.inner.hessian_cost

    def violation(self, multipliers: Array) -> Array:
        """The penalty's gradient, which is how far each constraint's weighted mean lies beyond its slack."""
        return np.sign(multipliers) * np.maximum(np.abs(multipliers) / self.limits - 1, 0.0)

    def evaluate(self, multipliers: Array) -> Point:
        # The penalty bounds the dual below, so there is no certificate of infeasibility.
        return self.add_penalty(self.inner.evaluate(multipliers), 1)._replace(max_exponent=math.inf)

    def hessian(self, point: Point, precise: bool) -> Array:
        beyond = np.abs(point.multipliers) > self.limits
        return self.inner.hessian(self.add_penalty(point, -1), precise) + np.diag(beyond / self.limits)

    def add_penalty(self, point: Point, sign: int) -> Point:
        """The point with the penalty added, or for a `sign` of −1 removed."""
        violation = self.violation(point.multipliers)
        penalty = float(violation**2 @ np.where(violation == 0, 0.0, self.limits)) / 2
        return point._replace(value=point.value + sign * penalty, gradient=point.gradient + sign * violation)


def overlap_margin(rows: Rows, point_mass: float | None) -> float:
    """The log of the least ratio of what the weights keep to its floor: negative if they keep too little.

    The floors are on the effective sample size, in all and at the point mass, and on the dose ranks' spread.
    """
    sample = weighted_rows(at_most(rows, SETTINGS.sample_rows))
    doses, counts = np.unique(sample.dose, return_counts=True)
    midranks = (np.cumsum(counts) - counts / 2) / len(sample)

    def sums(block: Block) -> tuple[Array, Array]:
        ranks, ones = np.interp(block.dose, doses, midranks), np.ones(len(block))
        weights = np.array([block.sample_weights * np.exp(block.log_base), block.weights])  # before, after
        groups = np.array([ones, ones if point_mass is None else block.dose == point_mass]).T
        return np.array([weights, weights**2]) @ groups, weights @ np.array([ones, ranks, ranks**2]).T

    (totals, squares), moments = rows.sum(sums)
    ess_before, ess = np.maximum(totals**2 / np.maximum(squares, 1e-300), 1.0)
    floors = np.minimum(np.sqrt(ess_before) * [SETTINGS.min_ess, 1.0], ess_before / 2)
    variances = np.maximum(moments[:, 2] / moments[:, 0] - (moments[:, 1] / moments[:, 0]) ** 2, 1e-300)
    return math.log(min(*(ess / floors), math.sqrt(variances[1] / variances[0]) / SETTINGS.min_spread))


def elastic_violations(rows: Rows, constraints: Constraints, gram: Array) -> Array:
    """(m,): by how much each constraint must miss its range, for an `overlap_margin` of at least zero."""
    inner, _ = make_dual(rows, constraints, gram)
    multipliers, point_mass = np.zeros(len(constraints.slack)), constraints.candidates.functions.point_mass

    @cache
    def solve_at(log_limit: float) -> tuple[float, Array]:
        """The margin and the violations at this limit, warm-started from the last solution."""
        nonlocal multipliers
        dual = ElasticDual(inner, np.where(constraints.is_crossed, math.exp(log_limit), np.inf))
        point = minimise(dual, dual.evaluate(multipliers), constraints.slack, accuracy=ACCURACY / 100).point
        multipliers = point.multipliers
        weighted = with_weights(rows, constraints, dual.add_penalty(point, -1))
        return overlap_margin(weighted, point_mass), np.abs(dual.violation(multipliers))

    log_limits = np.log(SETTINGS.max_multiplier) + _LOG_SHARES
    chosen = log_limits[0]
    for log_limit in log_limits:
        if solve_at(log_limit)[0] < 0:
            if log_limit > chosen:
                chosen = brentq(lambda value: solve_at(value)[0], chosen, log_limit, xtol=1e-8)
            break
        chosen = log_limit
    return solve_at(chosen)[1]
