"""Balance as far as it can be had: settled on a bounded sample, so that all the rows are solved only once."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from e2bstat.balance.constraints import Constraints
from e2bstat.balance.dual import solve, with_weights
from e2bstat.balance.elastic import margin
from e2bstat.balance.errors import BalanceError
from e2bstat.balance.infeasible import explain, refuse_cluster_dose
from e2bstat.balance.newton import Solution
from e2bstat.balance.options import BalanceOptions
from e2bstat.balance.overlap import dose_is_fixed, too_few_rows
from e2bstat.balance.problem import Problem, set_up
from e2bstat.balance.relaxing import Relaxation
from e2bstat.balance.settings import SETTINGS
from e2bstat.balance.solve import Balanced
from e2bstat.balance.step import lifted, solve_positive
from e2bstat.balance.subsample import at_most, draw_subsample
from e2bstat.balance.worth import cost
from e2bstat.inputs.study import Study
from e2bstat.rows.blocks import Array, Block, MemoryRows, Rows

# With no outcome model, the share of the dose's variance that the confounders may explain after weighting.
MOST_UNADJUSTED = 0.1


@dataclass(frozen=True)
class BalancePlan:
    """The constraints to hold, and multipliers that meet them on a sample."""

    relaxation: Relaxation
    multipliers: Array
    augmented: bool  # whether an outcome model takes off the confounding that the weights leave

    @property
    def constraints(self) -> Constraints:
        return self.relaxation.problem.constraints

    @property
    def slack(self) -> Array:
        """(m,): the allowed absolute weighted mean of each constraint."""
        return self.constraints.slack

    def matrix(self, block: Block) -> Array:
        """(n, m): the standardised constraints in force."""
        return self.constraints.matrix(block)

    def weigh(self, sample: Block) -> Block:
        """Any of the study's rows, with the weights that the multipliers give them, of mean one."""
        logs = sample.log_base - self.matrix(sample) @ self.multipliers
        logs = np.where(sample.sample_weights > 0, logs, -np.inf)
        weights = sample.sample_weights * np.exp(logs - logs.max())
        return replace(sample, weights=weights / weights.mean())

    def solve(self, rows: Rows) -> Balanced:
        """Balance all the study's rows, from whatever base weights they now have."""
        relaxation, subsample = self.relaxation, draw_subsample(rows, len(self.slack))
        solution = solve(rows, self.constraints, relaxation.problem.gram, subsample, self.multipliers)
        if not solution.converged and relaxation.problem.options.tolerance is not None:
            raise explain(relaxation.problem, relaxation.factors, relaxation.levels)
        if not solution.converged:  # the fault is in rows that the sample missed
            relaxation = relaxation.jointly(rows)
            solution = solve(rows, relaxation.problem.constraints, relaxation.problem.gram, subsample)
        if not solution.converged:
            raise BalanceError(
                "The base weights are too uneven to balance. Use base weights closer to equal."
            )
        weighted = with_weights(rows, relaxation.problem.constraints, solution.point)
        notes = relaxation.notes(self.augmented)
        return Balanced(weighted, solution.point.multipliers, relaxation.problem, notes)


def plan_balance(
    study: Study,
    options: BalanceOptions,
    *,
    point_mass: float | None = None,
    augmented: bool = True,
    residuals: Callable[[], tuple[Block, Array]] | None = None,
) -> BalancePlan:
    """Relax what cannot be had, or raise `BalanceError` if the confounders all but fix the dose.

    Rows at the dose `point_mass` keep their share and get the confounders' overall means. Unless an outcome
    model has `augmented` the weights, balance is exact if that is possible, and little may be given up.
    Where it is dear, the model's `residuals` on some rows say how much of it pays. A tolerance is obeyed.
    """
    problem = set_up(study, options, point_mass)
    size = max(SETTINGS.sample_rows, SETTINGS.rows_per_constraint * len(problem.constraints.slack))
    held = problem.subsample  # on Dask it may be all the rows, which then need no further read
    sample = held if held is not None and len(held) == len(study.rows) <= size else at_most(study.rows, size)
    rows, strict = MemoryRows(sample), Relaxation(problem, *problem.levels())

    def attempt(relaxation: Relaxation) -> tuple[Relaxation, Problem, Solution]:
        trial = relaxation.on(rows)
        return relaxation, trial, trial.solve()

    refuse_cluster_dose(problem, strict.factors)
    if dose_is_fixed(problem, strict.levels):
        raise explain(problem, strict.factors, strict.levels)
    free = options.tolerance is None
    relaxation, trial, solution = attempt(strict.by_level() if free and augmented else strict)
    if free and (augmented or not solution.converged):
        if not augmented:
            relaxation, trial, solution = attempt(strict.by_level())
        if not solution.converged and too_few_rows(problem):
            raise explain(problem, strict.factors, strict.levels)
        if residuals is not None and (price := _cost(trial, solution)) > SETTINGS.cheap:
            relaxation, trial, solution = attempt(relaxation.as_it_pays(price, *residuals()))
        if not solution.converged or _margin(trial, solution) < 0:
            relaxation, trial, solution = attempt(relaxation.jointly(rows))
    if not solution.converged or (free and not augmented and _explained(trial, solution) > MOST_UNADJUSTED):
        raise explain(problem, strict.factors, strict.levels)
    multipliers = relaxation.problem.constraints.convert(solution.point.multipliers, trial.constraints)
    return BalancePlan(relaxation, multipliers, augmented)


def _cost(problem: Problem, solution: Solution) -> float:
    if not solution.converged:
        return np.inf
    weighted = with_weights(problem.study.rows, problem.constraints, solution.point)
    return cost(weighted.sample(len(weighted)), problem.candidates)


def _margin(problem: Problem, solution: Solution) -> float:
    weighted = with_weights(problem.study.rows, problem.constraints, solution.point)
    return margin(weighted, problem.candidates.functions.point_mass)


def _explained(problem: Problem, solution: Solution) -> float:
    """The share of the dose's variance that the correlations left would explain."""
    candidates, constraints = problem.candidates, problem.constraints
    start, width = candidates.marginals, candidates.width
    left = constraints.spread(solution.point.gradient)[start : start + width]
    held = np.flatnonzero(constraints.spread(np.ones(len(constraints.slack)))[start : start + width])
    return float(left[held] @ solve_positive(lifted(problem.gram[np.ix_(held, held)]), left[held]))
