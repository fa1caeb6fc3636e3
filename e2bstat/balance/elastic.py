"""How much imbalance to allow when the constraints cannot all be met, or only by a few rows or doses.

A constraint gives way once its multiplier passes a limit, by the share by which it passes it. The limit is
the highest at which the weights keep enough of the data. So only the dearest constraints give way, and by
amounts that grow from zero as the data get harder.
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

# The limits to try in turn, as shares of the highest. At the first, the constraints are all but free.
_LOG_SHARES = -np.log(4.0) * np.arange(6)[::-1]


@dataclass(frozen=True)
class ElasticDual:
    """A dual, plus a quadratic penalty on the part of each multiplier that is beyond its limit."""

    inner: Dual
    limits: Array

    @property
    def hessian_cost(self) -> float:
        return self.inner.hessian_cost

    def give(self, multipliers: Array) -> Array:
        """How far each constraint's weighted mean moves beyond its slack."""
        return np.sign(multipliers) * np.maximum(np.abs(multipliers) / self.limits - 1, 0.0)

    def evaluate(self, multipliers: Array) -> Point:
        # The penalty keeps the dual from falling without end, so no multipliers prove balance impossible.
        return self._penalised(self.inner.evaluate(multipliers), 1)._replace(peak=math.inf)

    def plain(self, point: Point) -> Point:
        return self._penalised(point, -1)

    def hessian(self, point: Point, precise: bool) -> Array:
        beyond = np.abs(point.multipliers) > self.limits
        return self.inner.hessian(self.plain(point), precise) + np.diag(beyond / self.limits)

    def _penalised(self, point: Point, sign: int) -> Point:
        give = self.give(point.multipliers)
        penalty = float(give**2 @ np.where(give == 0, 0.0, self.limits)) / 2
        return point._replace(value=point.value + sign * penalty, gradient=point.gradient + sign * give)


def margin(rows: Rows, point_mass: float | None) -> float:
    """Negative if the weights keep too few effective rows, in all or at the point mass, or too few doses."""
    sample = weighted_rows(at_most(rows, SETTINGS.sample_rows))
    doses, counts = np.unique(sample.dose, return_counts=True)
    middles = (np.cumsum(counts) - counts / 2) / len(sample)

    def sums(block: Block) -> tuple[Array, Array]:
        ranks, ones = np.interp(block.dose, doses, middles), np.ones(len(block))
        both = np.array([block.sample_weights * np.exp(block.log_base), block.weights])
        groups = np.array([ones, ones if point_mass is None else block.dose == point_mass]).T
        return np.array([both, both**2]) @ groups, both @ np.array([ones, ranks, ranks**2]).T

    (totals, squares), moments = rows.sum(sums)
    before, after = np.maximum(totals**2 / np.maximum(squares, 1e-300), 1.0)
    least = np.minimum(np.sqrt(before) * [SETTINGS.least_ess, 1.0], before / 2)
    variances = np.maximum(moments[:, 2] / moments[:, 0] - (moments[:, 1] / moments[:, 0]) ** 2, 1e-300)
    return math.log(min(*(after / least), math.sqrt(variances[1] / variances[0]) / SETTINGS.least_spread))


def shortfalls(rows: Rows, constraints: Constraints, correlations: Array) -> Array:
    """(m,): by how much each constraint must miss its range, for the weights to keep enough of the data."""
    inner, _ = make_dual(rows, constraints, correlations)
    multipliers, point_mass = np.zeros(len(constraints.slack)), constraints.candidates.functions.point_mass

    @cache
    def attempt(log_limit: float) -> tuple[float, Array]:
        nonlocal multipliers
        dual = ElasticDual(inner, np.where(constraints.crossed, math.exp(log_limit), np.inf))
        solution = minimise(dual, dual.evaluate(multipliers), constraints.slack, accuracy=ACCURACY / 100)
        multipliers = solution.point.multipliers
        point = dual.plain(solution.point)
        return margin(with_weights(rows, constraints, point), point_mass), np.abs(dual.give(multipliers))

    log_limits = np.log(SETTINGS.highest_limit) + _LOG_SHARES
    chosen = log_limits[0]
    for log_limit in log_limits:
        if attempt(log_limit)[0] < 0:
            if log_limit > chosen:
                chosen = brentq(lambda each: attempt(each)[0], chosen, log_limit, xtol=1e-8)
            break
        chosen = log_limit
    return attempt(chosen)[1]
