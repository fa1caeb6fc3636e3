"""The default's constraints: relaxed as needed on a bounded sample, so that all the rows are solved once."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from e2bstat.balance.dual import solve_dual, with_weights
from e2bstat.balance.elastic import overlap_margin
from e2bstat.balance.errors import BalanceError
from e2bstat.balance.infeasible import infeasibility_error, lacks_overlap, refuse_cluster_dose, too_few_rows
from e2bstat.balance.options import BalanceOptions
from e2bstat.balance.problem import build_problem
from e2bstat.balance.relaxing import Relaxation
from e2bstat.balance.settings import SETTINGS
from e2bstat.balance.solve import Balanced
from e2bstat.balance.step import solve_positive, with_ridge
from e2bstat.balance.subsample import at_most, draw_subsample
from e2bstat.balance.tradeoff import se_inflation
from e2bstat.inputs.study import Study
from e2bstat.rows.blocks import Array, Block, MemoryRows, Rows

MAX_R_SQUARED = 0.1  # of the dose on the confounders after weighting, when there is no outcome model


@dataclass(frozen=True)
class BalancePlan:
    """The constraints to impose, and Lagrange multipliers that meet them on a sample."""

    relaxation: Relaxation
    multipliers: Array
    augmented: bool  # whether an outcome model removes the confounding that the weights leave

    @property
    def slack(self) -> Array:
        """(m,): the allowed absolute weighted mean of each constraint."""
        return self.relaxation.problem.constraints.slack

    def matrix(self, block: Block) -> Array:
        """(n, m): the constraint matrix G."""
        return self.relaxation.problem.constraints.matrix(block)

    def weigh(self, sample: Block) -> Block:
        """Any of the study's rows, with the weights that the multipliers give them, of mean one."""
        logs = sample.log_base - self.matrix(sample) @ self.multipliers
        logs = np.where(sample.sample_weights > 0, logs, -np.inf)
        weights = sample.sample_weights * np.exp(logs - logs.max())
        return replace(sample, weights=weights / weights.mean())

    def solve(self, rows: Rows) -> Balanced:
        """Balance all the study's rows, from whatever base weights they now have."""
        relaxation, subsample = self.relaxation, draw_subsample(rows, len(self.slack))
        problem = relaxation.problem
        solution = solve_dual(rows, problem.constraints, problem.gram, subsample, self.multipliers)
        if not solution.converged:  # because of rows outside the sample
            if problem.options.tolerance is not None:
                raise infeasibility_error(problem)
            relaxation = relaxation.jointly(rows)
            problem = relaxation.problem
            solution = solve_dual(rows, problem.constraints, problem.gram, subsample)
        if not solution.converged:
            raise BalanceError(
                "The base weights are too uneven to balance. Use base weights closer to equal."
            )
        weighted = with_weights(rows, problem.constraints, solution.point)
        return Balanced(weighted, solution.point.multipliers, problem, relaxation.notes(self.augmented))


def plan_balance(
    study: Study,
    options: BalanceOptions,
    *,
    point_mass: float | None = None,
    augmented: bool = True,
    residuals: Callable[[], tuple[Block, Array]] | None = None,
) -> BalancePlan:
    """Choose each constraint's slack, or raise `BalanceError` if positivity fails outright.

    Rows at the dose `point_mass` keep their share and get the confounders' overall means. Unless an outcome
    model has `augmented` the weights, balance is exact if that is feasible, and little may be relaxed. Where
    balance inflates the variance, the model's `residuals` on some rows show how much bias it would remove.
    A tolerance is obeyed as given.
    """
    problem = build_problem(study, options, point_mass)
    size = max(SETTINGS.sample_rows, SETTINGS.rows_per_constraint * len(problem.constraints.slack))
    held = problem.subsample  # on Dask it may be all the rows, which then need no further read
    sample = held if held is not None and len(held) == len(study.rows) <= size else at_most(study.rows, size)
    rows, strict = MemoryRows(sample), Relaxation(problem, problem.factors, problem.levels)
    refuse_cluster_dose(problem, problem.factors)
    if lacks_overlap(problem, problem.levels):
        raise infeasibility_error(problem)
    may_relax = options.tolerance is None
    trial = _Trial(strict.by_level() if may_relax and augmented else strict, rows)
    if may_relax and (augmented or not trial.converged):
        if not augmented:
            trial = _Trial(strict.by_level(), rows)
        if not trial.converged and too_few_rows(problem):
            raise infeasibility_error(problem)
        if residuals is not None and (inflation := trial.inflation()) > SETTINGS.inflation_start:
            trial = _Trial(trial.relaxation.by_tradeoff(inflation, *residuals()), rows)
        if not trial.converged or overlap_margin(trial.weighted_rows(), point_mass) < 0:
            trial = _Trial(trial.relaxation.jointly(rows), rows)
    if not trial.converged or (may_relax and not augmented and trial.r_squared() > MAX_R_SQUARED):
        raise infeasibility_error(problem)
    start = trial.relaxation.problem.constraints.rescale(trial.point.multipliers, trial.problem.constraints)
    return BalancePlan(trial.relaxation, start, augmented)


class _Trial:
    """One relaxation, solved on the sample."""

    def __init__(self, relaxation: Relaxation, rows: Rows) -> None:
        self.relaxation, self.problem = relaxation, relaxation.on(rows)
        self.point, _, self.converged = self.problem.solve()

    def weighted_rows(self) -> Rows:
        """The sample with the solution's weights."""
        return with_weights(self.problem.study.rows, self.problem.constraints, self.point)

    def inflation(self) -> float:
        """The factor by which the weights inflate the standard error of the dose's slope."""
        if not self.converged:
            return np.inf
        weighted = self.weighted_rows()
        return se_inflation(weighted.sample(len(weighted)), self.problem.candidates)

    def r_squared(self) -> float:
        """The share of the dose's variance that the constrained features still explain after weighting."""
        constraints, candidates = self.problem.constraints, self.problem.candidates
        doses, features = candidates.parents(constraints.chosen[constraints.is_crossed])
        of_dose = doses == candidates.n_features  # and not of a point mass
        correlations, features = self.point.gradient[constraints.is_crossed][of_dose], features[of_dose]
        gram = with_ridge(self.problem.gram[np.ix_(features, features)])
        return float(correlations @ solve_positive(gram, correlations))
