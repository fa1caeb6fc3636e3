"""Confounders that all but give the dose, so that no two rows alike in them differ in their dose.

If the standardised dose is b·x, its weighted variance is the sum of b times the weighted correlations.
Weights can then remove those only by keeping rows of nearly one dose, from which no curve can be drawn.
"""

from dataclasses import dataclass

import numpy as np

from e2bstat.balance.step import lifted, solve_positive
from e2bstat.rows.blocks import Array

DETERMINED = 0.999  # the share of the dose's variance that the confounders explain
LEAST_VARIANCE = 0.01  # the share of it that the weights must be free to keep


@dataclass(frozen=True)
class Collinearity:
    """The regression of the dose on the features, when it leaves next to nothing."""

    features: Array
    slopes: Array  # the size of the dose's coefficient on each, all standardised
    explained: float

    @property
    def least_tolerance(self) -> float:
        """The smallest that is allowed, if all the features share it."""
        return LEAST_VARIANCE / float(self.slopes.sum())

    def allows(self, tolerances: Array) -> bool:
        """Whether these tolerances, one for each feature of the candidates, leave the dose room to vary."""
        return bool(self.slopes @ tolerances[self.features] >= LEAST_VARIANCE * (1 - 1e-9))


def find_collinearity(gram: Array, features: Array, dose: int) -> Collinearity | None:
    """From the correlations `gram`, and the places in it of the constrained features and the dose."""
    shared = gram[features, dose]
    slopes = solve_positive(lifted(gram[np.ix_(features, features)]), shared)
    explained = float(shared @ slopes)
    if explained <= DETERMINED * gram[dose, dose]:
        return None
    return Collinearity(features, np.abs(slopes), explained / gram[dose, dose])
