"""The ways in which each row's dose can move."""

from dataclasses import dataclass

import numpy as np

from e2bstat.curves.basis import Basis
from e2bstat.data.rows import Array

RULES = {"by": np.add, "times": np.multiply, "at_most": np.minimum, "at_least": np.maximum}
Step = tuple[Array, Array, Array | float]  # each row's change from a start to an end, and a factor on it


@dataclass(frozen=True)
class Shift:
    rule: str  # a key of RULES
    value: float
    edges: tuple[float, float]  # of the observed doses

    def step(self, doses: Array, basis: Basis) -> Step:
        return doses, np.clip(self._unclipped(doses), *self.edges), 1.0

    def clipped(self, doses: Array) -> Array:
        moved = self._unclipped(doses)
        # A dose that lands on an edge may pass it by rounding error.
        slack = 1e-12 * np.abs(self.edges).max()
        return (moved < self.edges[0] - slack) | (moved > self.edges[1] + slack)

    def _unclipped(self, doses: Array) -> Array:
        with np.errstate(over="ignore"):
            return RULES[self.rule](doses, self.value)


@dataclass(frozen=True)
class Slope:
    """The limit of a small move, for each unit of it."""

    def step(self, doses: Array, basis: Basis) -> Step:
        """To either side, so that a corner between few doses has the mean of its two slopes.

        A point mass has no slope, and takes that of the curve beside it.
        """
        breaks = np.unique(basis.knots)
        reach = 1e-4 * np.median(np.diff(breaks))
        doses = np.clip(doses, breaks[0], breaks[-1])
        start, end = np.maximum(doses - reach, breaks[0]), np.minimum(doses + reach, breaks[-1])
        return start, end, 1 / (end - start)

    def clipped(self, doses: Array) -> Array:
        return np.zeros(len(doses), bool)


Move = Shift | Slope
