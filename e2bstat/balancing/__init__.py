"""From a study to balanced weights: name the constraints, solve them, or say why they cannot be met."""

from e2bstat.balancing.solve import Balanced, solve_balance

__all__ = ["Balanced", "solve_balance"]
