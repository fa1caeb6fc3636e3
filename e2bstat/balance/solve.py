"""Solve a study's balance constraints, or say why they cannot be met."""

from contextlib import nullcontext
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from e2bstat.balance.constraints import Constraints
from e2bstat.balance.dual import with_weights
from e2bstat.balance.infeasible import explain, one_sided, refuse_cluster_dose
from e2bstat.balance.options import BalanceOptions
from e2bstat.balance.problem import Problem, set_up
from e2bstat.balance.theorem2 import BalanceEquations
from e2bstat.inputs.study import Study
from e2bstat.rows.blocks import THREADED_ROWS, Array, Rows
from e2bstat.rows.threads import threads_for_passes


@dataclass(frozen=True)
class Balanced:
    """Weights that meet the constraints: those of `rows`, proportional to exp(ℓ − gλ)."""

    rows: Rows
    multipliers: Array
    problem: Problem
    relaxations: tuple[str, ...] = ()

    @property
    def constraints(self) -> Constraints:
        """Holds no rows, so it is the part to use inside a function of blocks."""
        return self.problem.constraints

    @property
    def options(self) -> BalanceOptions:
        return self.problem.options

    @property
    def point_mass(self) -> float | None:
        """The dose whose rows were balanced against the rest, if any."""
        return self.constraints.candidates.functions.point_mass

    @cached_property
    def equations(self) -> BalanceEquations:
        return BalanceEquations.at(self.rows, self.constraints, self.multipliers)

    @property
    def notes(self) -> tuple[str, ...]:
        """What was dropped or relaxed."""
        candidates, names = self.problem.candidates, self.problem.names
        dropped = np.setdiff1d(
            np.arange(candidates.width - len(self.problem.factors)), self.constraints.chosen
        )
        constant = candidates.standard.scale[dropped] == 0
        reasons = {"constant": dropped[constant], "redundant, given earlier terms": dropped[~constant]}
        notes = [
            f"Dropped as {reason}: {', '.join(names[place] for place in places)}."
            for reason, places in reasons.items()
            if len(places)
        ]
        return (*notes, *self.relaxations)


def solve_balance(
    study: Study, options: BalanceOptions, *, point_mass: float | None = None, store: bool = True
) -> Balanced:
    """Balance the study as the options ask, or raise `BalanceError`.

    Rows at the dose `point_mass` keep their share and get the confounders' overall means. On Dask,
    weights that are stored let later passes notice data that have changed since.
    """
    with threads_for_passes() if len(study.rows) >= THREADED_ROWS else nullcontext():
        problem = set_up(study, options, point_mass)
        refuse_cluster_dose(problem, study.labels.factors)
        found = problem.levels() if problem.wide else None
        solution = None if found and one_sided(problem, found[1]) else problem.solve()
        if solution is None or not solution.converged:
            factors, levels = found or problem.levels()
            refuse_cluster_dose(problem, factors)
            raise explain(problem, factors, levels)
        rows = with_weights(study.rows, problem.constraints, solution.point, store=store)
    return Balanced(rows, solution.point.multipliers, problem)
