"""Straight pieces, joined at quantiles of the dose."""

import numpy as np

from e2bstat.core.curves.interface import Curve, spline_parameters
from e2bstat.core.doses import Doses


def piecewise(doses: Doses, name: str, degree: int) -> Curve:
    basis = doses.splines(int(np.clip(1.3 * doses.count**0.2, 2, 20)), 1)
    return Curve(basis, spline_parameters(basis, f"piecewise({name})"))
