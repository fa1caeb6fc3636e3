"""Fisher scoring: the one iteration behind every generalised linear fit, penalised or not."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from e2bstat.rows.blocks import Array

_HALVINGS = 0.5 ** np.arange(30)


@dataclass
class FisherScoring:
    """It bounds each step, halves it if need be, and stops. A model supplies only its working regression.

    Iterate over it, solve the penalised weighted least-squares problem at `values`, and `advance` by the
    change. Far from the solution the expected information is a poor guide, hence the `longest_step`.
    """

    values: Array  # coefficients, or linear predictors
    longest_step: float  # on the link's scale
    most_steps: int
    tolerance: float = 0.0  # the length of a whole step that ends the iteration
    converged: bool = False

    def __iter__(self) -> Iterator[int]:
        for step in range(self.most_steps):
            yield step
            if self.converged:
                return

    def advance(
        self,
        change: Array,
        length: Array | float | None = None,
        accept: Callable[[float], bool] | None = None,
    ) -> float:
        """Take a step, halved until `accept` holds of its fraction. Returns that fraction.

        `length` is that of the change, or of each row of it. Without it, each entry is bounded alone.
        """
        length = np.abs(change) if length is None else length
        if self.longest_step < np.inf:
            change = change * (self.longest_step / np.maximum(length, self.longest_step))
        fraction = 1.0 if accept is None else next(filter(accept, _HALVINGS), 0.0)
        self.values = self.values + (change if fraction == 1 else fraction * change)
        self.converged = bool(self.tolerance and fraction == 1 and np.max(length) < self.tolerance)
        return fraction
