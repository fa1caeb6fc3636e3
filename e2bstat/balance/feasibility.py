"""The smallest tolerance that some weights can meet, by bisection on a working set of rows."""

from bisect import bisect_left, bisect_right
from dataclasses import dataclass, replace

import numpy as np

from e2bstat.balance.constraints import Constraints
from e2bstat.balance.dual import solve
from e2bstat.rows.blocks import Array, Block, MemoryRows, Rows, concatenate

# Every number of two significant digits from 1e-6 to 1.
TOLERANCES = [float(f"{digits}e{power}") for power in range(-7, -1) for digits in range(10, 100)] + [1.0]
MAX_ROUNDS = 30  # of growing the working set, before its proof of failure is believed
WORKING_ROWS = 1500  # to start with, so that a trial takes milliseconds
DECADE = 90  # places in TOLERANCES
EFFORT = 5e10  # the trials, times the arithmetic in one Newton step of each
FULL_SEARCH = 10  # about as many trials as a bisection takes


@dataclass(frozen=True)
class Threshold:
    tolerance: float | None  # None if even a tolerance of one fails
    blame: Array | None  # (m,): the direction in which the dual fell without end, just below that tolerance
    smallest: bool = True  # False when the problem was too large to search to the end


def smallest_tolerance(rows: Rows, unit: Constraints, gram: Array, least: float) -> Threshold:
    """`unit` holds the constraints at a tolerance of one. The answer is at least `least`."""
    working = rows.sample(max(WORKING_ROWS, 10 * len(unit.slack)))
    # A subset's answer is not a trial on all the rows, so it keeps some room from the edge.
    margin = 1.0 if len(working) == len(rows) else 0.98
    low, high, blame = bisect_left(TOLERANCES, min(least, 1.0)) - 1, len(TOLERANCES), None
    trials = EFFORT / (len(unit.slack) ** 2 * (len(working) + len(unit.slack)))
    stride = 3 * DECADE // 2
    if trials < FULL_SEARCH:  # too few to spend on proving what is known
        high, stride = max(_met_already(rows, unit), low + 1), DECADE // 2
    while high - low > 1:
        if (trials := trials - 1) < 0:
            return Threshold(TOLERANCES[min(high, _met_already(rows, unit))], blame, smallest=False)
        # Thresholds near the top are the most common, and the cheapest to test.
        middle = max(high - stride, low + 1) if blame is None else (low + high + 1) // 2
        constraints = replace(unit, slack=unit.slack * (margin * TOLERANCES[middle]))
        direction, working = _test(rows, working, constraints, gram)
        if direction is None:
            high = middle
        else:
            low, blame = middle, direction
    return Threshold(TOLERANCES[high] if high < len(TOLERANCES) else None, blame)


def _met_already(rows: Rows, unit: Constraints) -> int:
    """The place of a tolerance that the sampling weights themselves meet."""
    candidates, crossed = unit.candidates, unit.crossed
    (sums,) = rows.sum(
        lambda block: (candidates.sums(*candidates.read(block), np.array(block.sample_weights)),)
    )
    worst = (np.abs(sums[unit.chosen[crossed]]) / unit.slack[crossed]).max(initial=0.0) / len(rows)
    return min(bisect_right(TOLERANCES, worst), len(TOLERANCES) - 1)


def _test(rows: Rows, working: Block, constraints: Constraints, gram: Array) -> tuple[Array | None, Block]:
    """Multipliers that show the constraints to be impossible, or None; and the grown working set."""
    for _ in range(MAX_ROUNDS):
        solution = solve(MemoryRows(working), constraints, gram)
        if solution.converged:
            return None, working
        direction = solution.point.multipliers
        objections = [] if len(working) == len(rows) else _objections(rows, working, constraints, direction)
        if not objections:
            break
        working = concatenate([working, *objections])
    return direction, working


def _objections(rows: Rows, working: Block, constraints: Constraints, direction: Array) -> list[Block]:
    """The rows that most contradict the working set's proof that balance is impossible."""
    candidates, coefficients = constraints.candidates, constraints.spread(-direction)
    count = 50 + 2 * len(direction)

    def scores(block: Block) -> Array:
        return np.where(
            block.sample_weights > 0, candidates.scores(*candidates.read(block), coefficients), -np.inf
        )

    def best(block: Block) -> Block:
        values = scores(block)
        beyond = np.flatnonzero(values > limit)
        return block.take(beyond[np.argsort(-values[beyond])[:count]])

    limit = max(scores(working).max() + 1e-9, -constraints.slack @ np.abs(direction))
    found = best(concatenate(rows.map(best)))
    return [found] if len(found) else []
