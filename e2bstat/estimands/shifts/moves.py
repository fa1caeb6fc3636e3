"""The interventions on each row's own dose: a shift, or the derivative in a small one."""

from dataclasses import dataclass

import numpy as np

from e2bstat.curves.basis import Basis
from e2bstat.rows.blocks import Array

RULES = {"by": np.add, "times": np.multiply, "at_most": np.minimum, "at_least": np.maximum}
Step = tuple[Array, Array, Array | float]  # each row's start and end dose, and a factor on the difference


@dataclass(frozen=True)
class Shift:
    """Add to, multiply, cap or floor each dose, and clip the result to the observed range."""

    rule: str  # a key of RULES
    value: float
    edges: tuple[float, float]  # the range of the observed doses

    def step(self, doses: Array, basis: Basis) -> Step:
        return doses, np.clip(self._unclipped(doses), *self.edges), 1.0

    def clipped(self, doses: Array) -> Array:
        """Whether each dose would leave the observed range."""
        moved = self._unclipped(doses)
        # A dose that lands on an edge may pass it by rounding error.
        slack = 1e-12 * np.abs(self.edges).max()
        return (moved < self.edges[0] - slack) | (moved > self.edges[1] + slack)

    def _unclipped(self, doses: Array) -> Array:
        with np.errstate(over="ignore"):
            return RULES[self.rule](doses, self.value)


@dataclass(frozen=True)
class Slope:
    """The average derivative: the limit of a small shift, per unit of dose."""

    def step(self, doses: Array, basis: Basis) -> Step:
        """A central difference, so that a kink gets the mean of its two slopes.

        A point mass has no slope, and takes that of the adjacent curve.
        """
        breaks = np.unique(basis.knots)
        width = 1e-4 * np.median(np.diff(breaks))
        doses = np.clip(doses, breaks[0], breaks[-1])
        start, end = np.maximum(doses - width, breaks[0]), np.minimum(doses + width, breaks[-1])
        return start, end, 1 / (end - start)

    def clipped(self, doses: Array) -> Array:
        return np.zeros(len(doses), bool)


Move = Shift | Slope
