"""Violations of positivity that can be seen without solving. A tolerance overrides all but the first."""

from collections.abc import Sequence

import numpy as np

from e2bstat.balance.errors import BalanceError
from e2bstat.balance.levels import Level
from e2bstat.balance.problem import Problem
from e2bstat.balance.step import solve_positive
from e2bstat.inputs.study import Term

SEPARATED_SHARE = 0.1  # of the rows, on each side of a split. A smaller group is left to the outcome model.
SEPARATED_ROWS = 10  # fewer can be separated by chance
MIN_RESIDUAL_DF = 20  # rows beyond one for each feature


def refuse_cluster_dose(problem: Problem, factors: tuple[Term, ...]) -> None:
    """Raise if the dose is constant within each level of a factor, and so cannot be told apart from it."""
    dose, gram = problem.candidates.n_features, problem.gram
    if dose in problem.constraints.chosen:  # it is not a linear function of the features
        return
    for term in factors:
        dummies, count = list(term.columns), len(term.columns)
        slopes = solve_positive(gram[np.ix_(dummies, dummies)] + 1e-11 * np.eye(count), gram[dummies, dose])
        if slopes.any() and gram[dose, dose] - slopes @ gram[dummies, dose] < 1e-8:
            raise BalanceError(
                f"Cannot balance {term.name}: the dose {problem.study.labels.dose} is constant within each "
                f"of its {count + 1} levels, as when a dose is set per cluster. Remove {term.name} from "
                "the confounders and use it as the clusters of the standard errors.",
                [term.name],
            )


def lacks_overlap(problem: Problem, levels: Sequence[Level]) -> bool:
    """Whether the confounders nearly determine the dose, or separate its range completely."""
    return problem.collapses_dose or bool(separated(problem, levels))


def separated(problem: Problem, levels: Sequence[Level]) -> list[Level]:
    """The levels that split the rows into two large groups whose ranges of doses do not overlap."""
    large = [level for level in levels if SEPARATED_SHARE <= level.share <= 1 - SEPARATED_SHARE]
    exact = [level for level in large if problem.is_exact(level.feature)]
    return [level for level in exact if level.separated and level.rows >= SEPARATED_ROWS]


def one_sided(problem: Problem, levels: Sequence[Level]) -> list[Level]:
    """The levels that need exact balance, but whose doses all lie on one side of the mean.

    Each feature gives its smaller such level. The largest of those come first.
    """
    infeasible = [level for level in levels if level.side and problem.is_exact(level.feature)]
    smaller = {level.feature: level for level in sorted(infeasible, key=lambda level: -level.rows)}
    return sorted(smaller.values(), key=lambda level: (-level.rows, level.value != 1))


def too_few_rows(problem: Problem) -> bool:
    """Whether the rows are so few that the features would nearly determine any dose."""
    features = int(np.count_nonzero(problem.constraints.chosen < problem.candidates.n_features))
    residual_df = len(problem.study.rows) - features
    return not problem.options.tolerance and residual_df < min(MIN_RESIDUAL_DF, features)
