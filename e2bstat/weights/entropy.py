"""Entropy balancing for a continuous dose (Vegetabile et al. 2021; Tübbicke 2022)."""

from e2bstat.balance.solve import solve_balance
from e2bstat.weights.interface import Method, Task, Weighting


def weigh(task: Task) -> Weighting:
    """The weights nearest to the base weights, in relative entropy, that meet the constraints."""
    balanced = solve_balance(task.study, task.balance)
    return Weighting(balanced.rows, balanced.equations, balanced)


METHOD = Method(
    weigh,
    "entropy balancing",
    "We weighted the observations by entropy balancing.",
    balances=True,
    papers=("Hainmueller, 2012", "Vegetabile et al., 2021", "Tübbicke, 2022"),
)
