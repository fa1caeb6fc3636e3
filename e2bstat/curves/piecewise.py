"""Straight pieces, joined at quantiles of the dose."""

import numpy as np

from e2bstat.curves.interface import Curve, spline_parameters
from e2bstat.curves.knots import splines
from e2bstat.rows.dose import Dose


def piecewise(dose: Dose, degree: int) -> Curve:
    basis = splines(dose, int(np.clip(1.3 * dose.count**0.2, 2, 20)), 1)
    return Curve(basis, spline_parameters(basis, f"piecewise({dose.name})"))
