"""Checks that the parts of a record fit together. Compiled code trusts their shapes."""

import numpy as np
import pandas as pd

from e2bstat.curves.basis import Basis
from e2bstat.curves.family import FAMILIES
from e2bstat.inference.estimate import LINKS, CurveEstimate
from e2bstat.inference.surface import Surface
from e2bstat.records.analysis import Analysis
from e2bstat.results.balance_diagnostics import SavedBalance
from e2bstat.rows.blocks import Array
from e2bstat.rows.profile import WEIGHT_EDGES, DoseProfile
from e2bstat.weights import METHODS

# Far beyond any fit. Pooling takes time as their cubes.
MOST_KNOTS = 500
HIGHEST_DEGREE = 30


def require(holds: object, part: str) -> None:
    """Refuse a record unless a condition on this part of it holds."""
    if not holds:
        raise ValueError(f"its {part} cannot be right")


def check_function(basis: Basis, params: Array, link: str) -> None:
    """Check that a basis, its parameters and a link make a function of the dose."""
    knots, degree = basis.knots, basis.degree
    require(0 <= degree <= HIGHEST_DEGREE and 2 * degree + 2 <= len(knots) <= MOST_KNOTS, "degree")
    require(_finite(knots, len(knots)) and (np.diff(knots) >= 0).all(), "knots")
    require(knots[degree] < knots[-degree - 1], "knots")
    require(_finite(basis.transform, len(knots) - degree - 1, basis.transform.shape[-1]), "basis")
    require(_finite(params, basis.size) and link in LINKS, "curve")


def check_curve(
    curve: CurveEstimate, analysis: Analysis, profile: DoseProfile, ends: tuple[float, ...]
) -> None:
    check_function(curve.basis, curve.params, curve.link)
    size = curve.basis.size
    require(curve.parts and all(part.covariance.shape == (size, size) for part in curve.parts), "covariance")
    shares = curve.parts[0].shares
    require(curve.df > 0, "degrees of freedom")
    require(shares is None or _finite(shares, len(shares), size, size), "degrees of freedom")
    for contrasts in (curve.flat, curve.linear):
        shape = contrasts.values.shape
        require(len(shape) == 1 and contrasts.covariance.shape == shape * 2, "tests")
    require(curve.support is None or _finite(curve.support, len(curve.support)), "doses")
    require(_finite(np.array(ends), 2) and ends[0] <= ends[1], "range of doses")
    require(analysis.method in METHODS and analysis.family in FAMILIES, "method or family")
    require(len(analysis.param_names) == size and analysis.rows > 0, "description")
    require(len(analysis.intervals) == (0 if curve.basis.degree else len(curve.basis.knots) - 1), "degree")
    _check_profile(profile)


def check_surface(surface: Surface) -> None:
    basis = surface.basis
    for margin in (basis.dose, basis.modifier):
        check_function(margin, np.zeros(margin.size), surface.link)
    require(_finite(surface.coefficients, basis.size), "surface")
    check_function(surface.shown, surface.params(basis.modifier.knots[0]), surface.link)


def check_balance(stored: SavedBalance, index: pd.Index | None) -> None:
    table, rows = stored.table, stored.about.rows
    require(rows > 0 and stored.ess > 0, "number of rows")
    require(table.before.shape == table.after.shape == (len(table.terms),), "balance table")
    require(len(table.kinds) == len(table.constrained) == len(table.terms), "balance table")
    if stored.multipliers is not None:
        shape = (len(stored.multipliers.names),)
        require(stored.multipliers.values.shape == shape, "multipliers")
        require(stored.covariance is not None and stored.covariance.shape == shape * 2, "multipliers")
    for column in (stored.weights, stored.weights_se, index):
        require(column is None or column.shape == (rows,), "weights")
    require(stored.middle_weights is None or _finite(stored.middle_weights, 3), "weights")
    _check_profile(stored.profile)


def _check_profile(profile: DoseProfile) -> None:
    edges, points = len(profile.edges), len(profile.points)
    require(edges > 1 and _finite(profile.edges, edges), "histogram")
    require(_finite(profile.binned, 3, edges + 1), "histogram")
    require(_finite(profile.points, points) and _finite(profile.at_points, 3, points), "histogram")
    landmarks = profile.landmarks
    require(_finite(landmarks, max(len(landmarks), 1)) and _finite(profile.typical, 2), "doses")
    require(np.isfinite([profile.middle, profile.bend]).all(), "doses")
    require(_finite(profile.weight_counts, len(WEIGHT_EDGES) - 1) and profile.weight_counts.any(), "weights")


def _finite(array: Array, *shape: int) -> bool:
    """Whether it is finite and of that shape."""
    return array.shape == shape and bool(np.isfinite(array).all())
