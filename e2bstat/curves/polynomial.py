"""Straight lines and polynomials: fitted on a stable basis, shown as powers of the dose."""

import numpy as np

from e2bstat.curves.basis import Basis
from e2bstat.curves.interface import Curve, Parameters
from e2bstat.rows.dose import Dose


def linear(dose: Dose, degree: int) -> Curve:
    return polynomial(dose, 1)


def polynomial(dose: Dose, degree: int) -> Curve:
    if dose.support is not None and degree >= len(dose.support):
        raise ValueError(
            f"{dose.name} has {len(dose.support)} distinct values, too few for a polynomial of degree "
            f'{degree}. Lower the degree, or use curve="spline".'
        )
    low, high = dose.sample.min(), dose.sample.max()
    basis = Basis.splines(np.array([low, high]), degree)
    span = high - low
    # Raw powers of a dose that sits far from zero would leave no digits in the covariance.
    origin = low if (abs(low) / span) ** (2 * degree) > 1e9 else 0.0
    powers = np.arange(degree + 1)
    scaled = basis.through(((basis.centres - origin) / span)[:, None] ** powers)
    shown = dose.name if origin == 0 else f"({dose.name} - {origin:.15g})"
    names = ("Intercept", shown, *(f"{shown}^{power}" for power in powers[2:]))
    units = span**powers
    reported = Basis(basis.knots, degree, scaled * units)
    return Curve(basis, Parameters(reported, np.linalg.inv(scaled) / units[:, None], names), parametric=True)
