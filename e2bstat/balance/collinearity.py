"""A dose that is nearly collinear with the confounders, which violates positivity.

If the standardised dose is b·x, its weighted variance is the sum of b times the weighted correlations.
Weights can then remove those only by keeping rows of nearly one dose, from which no curve can be drawn.
"""

from dataclasses import dataclass

import numpy as np

from e2bstat.balance.step import solve_positive, with_ridge
from e2bstat.rows.blocks import Array

MAX_R_SQUARED = 0.999  # of the dose on the features
MIN_VARIANCE = 0.01  # the share of the dose's variance that the weights must be free to keep


@dataclass(frozen=True)
class Collinearity:
    """A nearly exact regression of the dose on some features."""

    features: Array
    slopes: Array  # the absolute standardised coefficient of each
    r_squared: float

    @property
    def least_tolerance(self) -> float:
        """The smallest common tolerance that lets the dose keep enough variance."""
        return MIN_VARIANCE / float(self.slopes.sum())

    def allows(self, tolerances: Array) -> bool:
        """Whether these tolerances, one for each of the P features, let the dose keep enough variance."""
        return bool(self.slopes @ tolerances[self.features] >= MIN_VARIANCE * (1 - 1e-9))


def find_collinearity(gram: Array, features: Array, dose: int) -> Collinearity | None:
    """Regress the `dose` on the `features`, both indices into `gram`. None unless the fit is nearly exact."""
    correlations = gram[features, dose]
    slopes = solve_positive(with_ridge(gram[np.ix_(features, features)]), correlations)
    r_squared = float(correlations @ slopes / gram[dose, dose])
    return Collinearity(features, np.abs(slopes), r_squared) if r_squared > MAX_R_SQUARED else None
