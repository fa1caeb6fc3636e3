"""Functions of the dose, as coefficients on the curve's own cubic splines."""

import numpy as np

from e2bstat.curves.basis import Basis
from e2bstat.outcome.builtin.confounders import FAR, smooth
from e2bstat.rows.blocks import Array
from e2bstat.rows.dose import Dose


def dose_functions(dose: Dose, basis: Basis, typical: Array) -> dict[str, Array]:
    """By name, each of shape (functions, basis.size). All but "one" are zero at the `typical` basis."""
    places = basis.sites
    line = (places - dose.sample.mean()) / dose.sample.std()
    bounded, rank = np.clip(line, -FAR, FAR), dose.rank(places)
    cosines = smooth(rank, 12) / np.sqrt(np.arange(1, 13))[:, None]
    values = {
        "line": line[None],
        "rank": rank[None],
        "bounded": bounded[None],
        "bend": np.array([bounded**2 / 2, bounded * (bounded**2 - 3) / 6]),
        "waves": cosines[:3],
        "ripples": cosines[3:],
        "mass": np.eye(basis.size)[len(basis.centres) :],
    }
    functions = {name: centred(each @ basis.interpolation.T, typical) for name, each in values.items()}
    return {"one": np.ones((1, basis.size)), **functions}


def centred(coefficients: Array, typical: Array) -> Array:
    return coefficients - (coefficients @ typical)[:, None]
