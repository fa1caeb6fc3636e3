"""Functions of the dose that a curve is built from. Plain data, so that a saved result can hold them."""

from dataclasses import dataclass

import numpy as np
from scipy.interpolate import BSpline

from e2bstat.core.rows import Array


@dataclass(frozen=True)
class Basis:
    """B-splines on `knots`, mixed by `transform`: every curve, straight lines included, has this form."""

    knots: Array
    degree: int
    transform: Array  # (B-splines, k)

    @property
    def size(self) -> int:
        return self.transform.shape[1]

    def __call__(self, doses: Array, derivative: int = 0) -> Array:
        """(n, k). Beyond the outer knots, the last polynomial piece goes on."""
        return BSpline.construct_fast(self.knots, self.transform, self.degree)(doses, derivative)

    @classmethod
    def splines(cls, breaks: Array, degree: int) -> "Basis":
        """Plain B-splines on increasing `breaks`, which include both ends."""
        knots = np.r_[[breaks[0]] * degree, breaks, [breaks[-1]] * degree]
        return cls(knots, degree, np.eye(len(knots) - degree - 1))
