"""Data with no overlap to speak of, which no relaxation can mend. A tolerance overrides each test."""

from collections.abc import Sequence

import numpy as np

from e2bstat.balance.levels import Level
from e2bstat.balance.problem import Problem

APART_SHARE = 0.1  # of the rows, on each side of a split. A smaller group is left to the outcome model.
APART_ROWS = 10  # fewer can lie apart by chance
SPARE_ROWS = 20  # beyond one for each feature


def dose_is_fixed(problem: Problem, levels: Sequence[Level]) -> bool:
    """Whether the confounders all but give the dose, or say exactly which part of its range it lies in."""
    collinearity = problem.collinearity
    if collinearity is not None and not collinearity.allows(problem.tolerances[0]):
        return True
    return bool(apart(problem, levels))


def apart(problem: Problem, levels: Sequence[Level]) -> list[Level]:
    """Levels that split the rows into two large groups with no dose in common."""
    return [
        level
        for level in levels
        if level.apart
        and level.rows >= APART_ROWS
        and APART_SHARE <= level.share <= 1 - APART_SHARE
        and problem.is_exact(level.feature)
    ]


def too_few_rows(problem: Problem) -> bool:
    """Whether the rows are so few that the features would all but give any dose."""
    features = int(np.count_nonzero(problem.constraints.chosen < problem.candidates.width))
    return not problem.options.tolerance and len(problem.study.rows) - features < min(SPARE_ROWS, features)
