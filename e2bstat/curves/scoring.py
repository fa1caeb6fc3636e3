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

    def __iter__(self) -> Iterator[int]:
        return iter(range(self.most_steps))

    def advance(self, change: Array, length: Array | float | None = None) -> None:
        """`length` is that of the change, or of each row of it. Without it, each entry is bounded alone."""
        if self.longest_step < np.inf:
            length = np.abs(change) if length is None else length
            change = change * (self.longest_step / np.maximum(length, self.longest_step))
        self.values = self.values + change
