"""Fisher scoring with a bounded step: the one loop behind the curve, the outcome model and the hazards."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from e2bstat.rows.blocks import Array


@dataclass
class FisherScoring:
    """Iterate over it, solve the penalised working regression at `values`, and `advance` by the change.

    Far from the solution the expected information is a poor guide, so no step exceeds `longest_step`.
    """

    values: Array  # coefficients, or linear predictors
    longest_step: float  # on the link's scale
    most_steps: int
    tolerance: float = 0.0
    converged: bool = False

    def __iter__(self) -> Iterator[int]:
        for step in range(self.most_steps):
            yield step
            if self.converged:
                return

    def advance(self, change: Array, length: Array | float | None = None) -> None:
        """`length` is that of the change, or of each row of it. Without it, each entry is bounded alone."""
        length = np.abs(change) if length is None else length
        if self.longest_step < np.inf:
            change = change * (self.longest_step / np.maximum(length, self.longest_step))
        self.values, self.converged = self.values + change, bool(np.max(length) < self.tolerance)
