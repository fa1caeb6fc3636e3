"""The smallest feasible tolerance, by bisection.

Each trial solves on a working set of rows. If that is infeasible, the rows that violate its certificate are
added, until it is feasible or the certificate holds for all the rows (column generation).
"""

from bisect import bisect_left, bisect_right
from dataclasses import dataclass, replace

import numpy as np

from e2bstat.balance.constraints import Constraints
from e2bstat.balance.dual import solve_dual
from e2bstat.rows.blocks import Array, Block, MemoryRows, Rows, concatenate

# Every number of two significant digits from 1e-6 to 1.
TOLERANCES = [float(f"{digits}e{power}") for power in range(-7, -1) for digits in range(10, 100)] + [1.0]
MAX_ROUNDS = 30  # of growing the working set, before its certificate is accepted
WORKING_ROWS = 1500  # to start with, so that a trial takes milliseconds
DECADE = 90  # entries of TOLERANCES
EFFORT = 5e10  # the budget: the trials, times the arithmetic in one Newton step of each
FULL_SEARCH = 10  # about as many trials as a bisection takes


@dataclass(frozen=True)
class Threshold:
    """The result of the search."""

    tolerance: float | None  # None if even a tolerance of one is infeasible
    certificate: Array | None  # (m,): a direction in which the dual is unbounded, just below that tolerance
    is_smallest: bool = True  # False when the budget ran out first


def smallest_tolerance(rows: Rows, unit: Constraints, gram: Array, least: float) -> Threshold:
    """The smallest feasible one from `least` up. `unit` has the constraints at a tolerance of one."""
    working = rows.sample(max(WORKING_ROWS, 10 * len(unit.slack)))
    # Feasibility on a subset is not tested on all the rows, so it must hold with a margin.
    margin = 1.0 if len(working) == len(rows) else 0.98
    low, high, certificate = bisect_left(TOLERANCES, min(least, 1.0)) - 1, len(TOLERANCES), None
    trials = EFFORT / (len(unit.slack) ** 2 * (len(working) + len(unit.slack)))
    stride = 3 * DECADE // 2
    if trials < FULL_SEARCH:  # too few to spend on tolerances that are known to be feasible
        high, stride = max(_met_unweighted(rows, unit), low + 1), DECADE // 2
    while high - low > 1:
        if (trials := trials - 1) < 0:
            return Threshold(TOLERANCES[min(high, _met_unweighted(rows, unit))], certificate, False)
        # Large thresholds are the most common and the cheapest to test, so step down until one fails.
        middle = max(high - stride, low + 1) if certificate is None else (low + high + 1) // 2
        constraints = replace(unit, slack=unit.slack * (margin * TOLERANCES[middle]))
        direction, working = _certify(rows, working, constraints, gram)
        if direction is None:
            high = middle
        else:
            low, certificate = middle, direction
    return Threshold(TOLERANCES[high] if high < len(TOLERANCES) else None, certificate)


def _met_unweighted(rows: Rows, unit: Constraints) -> int:
    """The index of the first tolerance that the sampling weights themselves meet."""
    candidates, crossed = unit.candidates, unit.is_crossed
    (sums,) = rows.sum(
        lambda block: (candidates.sums(*candidates.read(block), np.array(block.sample_weights)),)
    )
    worst = (np.abs(sums[unit.chosen[crossed]]) / unit.slack[crossed]).max(initial=0.0) / len(rows)
    return min(bisect_right(TOLERANCES, worst), len(TOLERANCES) - 1)


def _certify(rows: Rows, working: Block, constraints: Constraints, gram: Array) -> tuple[Array | None, Block]:
    """A certificate of infeasibility, or None if the constraints are feasible; and the grown working set."""
    for _ in range(MAX_ROUNDS):
        solution = solve_dual(MemoryRows(working), constraints, gram, None)
        if solution.converged:
            return None, working
        direction = solution.point.multipliers
        if len(working) == len(rows) or not (violators := _violators(rows, working, constraints, direction)):
            break
        working = concatenate([working, violators])
    return direction, working


def _violators(rows: Rows, working: Block, constraints: Constraints, direction: Array) -> Block:
    """The rows that most violate the working set's certificate; none if it holds for all."""
    candidates, coefficients = constraints.candidates, constraints.scatter(-direction)
    count = 50 + 2 * len(direction)

    def exponents(block: Block) -> Array:
        values = candidates.linear_predictor(*candidates.read(block), coefficients)
        return np.where(block.sample_weights > 0, values, -np.inf)

    def worst(block: Block) -> Block:
        values = exponents(block)
        beyond = np.flatnonzero(values > limit)
        return block.take(beyond[np.argsort(-values[beyond])[:count]])

    limit = max(exponents(working).max() + 1e-9, -constraints.slack @ np.abs(direction))
    return worst(concatenate(rows.map(worst)))
