"""Entropy balancing, as in the textbook."""

from e2bstat.balancing import solve_balance
from e2bstat.fit import Plan, Weighting
from e2bstat.options import FitOptions
from e2bstat.study import Study


def weigh(study: Study, options: FitOptions, plan: Plan) -> Weighting:
    balanced = solve_balance(study, options.balance)
    return Weighting(balanced.rows, balanced.equations, balanced)
