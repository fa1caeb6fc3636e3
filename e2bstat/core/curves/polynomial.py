"""Straight lines and polynomials: fitted on a stable basis, shown as powers of the dose."""

import numpy as np

from e2bstat.core.basis import Basis
from e2bstat.core.curves.interface import Curve, Parameters
from e2bstat.core.doses import Doses


def linear(doses: Doses, name: str, degree: int) -> Curve:
    return polynomial(doses, name, 1)


def polynomial(doses: Doses, name: str, degree: int) -> Curve:
    low, high = doses.sample.min(), doses.sample.max()
    basis = Basis.splines(np.array([low, high]), degree)
    span = high - low
    # Raw powers of a dose that sits far from zero would leave no digits in the covariance.
    origin = low if (abs(low) / span) ** (2 * degree) > 1e9 else 0.0
    powers = np.arange(degree + 1)
    scaled = basis.through(((basis.centres - origin) / span)[:, None] ** powers)
    shown = name if origin == 0 else f"({name} - {origin:.15g})"
    names = ("Intercept", shown, *(f"{shown}^{power}" for power in powers[2:]))
    units = span**powers
    reported = Basis(basis.knots, degree, scaled * units)
    return Curve(basis, Parameters(reported, np.linalg.inv(scaled) / units[:, None], names))
