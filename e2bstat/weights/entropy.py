"""Entropy balancing, as in the textbook."""

from e2bstat.balance.solve import solve_balance
from e2bstat.weights.interface import Method, Task, Weighting


def weigh(task: Task) -> Weighting:
    balanced = solve_balance(task.study, task.balance)
    return Weighting(balanced.rows, balanced.equations, balanced)


METHOD = Method(
    weigh,
    "entropy balancing",
    "We weighted the observations by entropy balancing.",
    balances=True,
    papers=("Hainmueller, 2012", "Vegetabile et al., 2021", "Tübbicke, 2022"),
)
