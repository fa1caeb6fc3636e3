"""The contrasts that test a curve's shape."""

from dataclasses import replace

import numpy as np

from e2bstat.curves.basis import Basis
from e2bstat.curves.family import Family
from e2bstat.curves.interface import Curve, Regression
from e2bstat.curves.matrices import gram_schmidt, positive_part
from e2bstat.curves.noise import MomentNoise
from e2bstat.curves.weighted_rows import WeightedRows
from e2bstat.inference.covariance import Covariance
from e2bstat.inference.estimate import Contrasts
from e2bstat.inference.settings import SETTINGS
from e2bstat.rows.blocks import Array
from e2bstat.rows.dose import Dose
from e2bstat.rows.ranks import cosine_basis


def shape_contrasts(
    dose: Dose, curve: Curve, data: WeightedRows, fitted: Regression, covariance: Covariance, asked: Family
) -> tuple[Contrasts, Contrasts]:
    """Unsmoothed estimates that are zero if the curve is flat, and if it is straight on the `asked` scale."""

    def contrasts(degree: int, gram: Array, moment: Array, noise: MomentNoise | None) -> Contrasts:
        directions = departures(curve.basis, dose, gram, degree, curve.parametric, data.dose_share).T
        return contrasts_along(directions, moment, covariance, noise, trend_first=not curve.parametric)

    own, plain = (fitted.gram, fitted.moment), (data.gram, data.moment)
    straight = contrasts(1, *(own if asked.link_name == fitted.family.link_name else plain), fitted.noise)
    if curve.parametric or fitted.family.link_name == "identity":
        return contrasts(0, *own, fitted.noise), straight
    # Under a link, a stretch with few events by chance looks exact, so the noise is that of a flat curve.
    return contrasts(0, *plain, data.noise(fitted.family, data.level(fitted.family), 1)), straight


def contrasts_along(
    directions: Array, moment: Array, covariance: Covariance, noise: MomentNoise | None, *, trend_first: bool
) -> Contrasts:
    """Of the moment, whose variance is at least what the model of the `noise` gives it."""
    found = replace(Contrasts.of(directions @ moment, directions, covariance.moment), trend_first=trend_first)
    if covariance.squares is None or noise is None or not len(directions):
        return found
    shortfall = directions @ (noise.independent - covariance.squares) @ directions.T
    return replace(found, covariance=found.covariance + positive_part(shortfall, np.eye(len(shortfall))))


def departures(
    basis: Basis, doses: Dose, gram: Array, degree: int, parametric: bool = False, dose_share: float = 1.0
) -> Array:
    """(k, q): a few smooth directions in which a curve can differ from a polynomial of this degree.

    They are orthogonal to that polynomial under `gram`, so their products with the moment have mean zero
    under the hypothesis. Testing every coefficient would spend the power on wiggles.
    """
    if basis.degree < degree:  # steps cannot be straight
        return np.zeros((basis.size, 0))
    line = (basis.sites - doses.sample.mean()) / doses.sample.std()
    null, candidates, least = line[:, None] ** np.arange(degree + 1), np.eye(basis.size), 1e-9
    # The simplest departure is the next power of the dose. A few far doses must not decide it.
    trend = np.clip(line, -SETTINGS.far, SETTINGS.far)[:, None] ** (degree + 1)
    if basis.size > SETTINGS.waves + 3:
        cosines = basis.through(cosine_basis(doses.rank(basis.centres), SETTINGS.waves).T)
        candidates = np.hstack([cosines, candidates[:, len(basis.centres) :]])  # with any point mass
        least = 0.1  # a direction that is nearly spanned already differs only in the sparse tails
    if not parametric or basis.degree == 0:  # for steps, it is the test of trend
        candidates = np.hstack([basis.interpolation @ trend, candidates])
    # A projection takes nothing from the level, so that is put on the same footing as the shape.
    products = gram @ candidates
    sizes = np.sum(candidates * products, axis=0) - (1 - dose_share) * products.sum(axis=0) ** 2 / gram.sum()
    fitted = null @ np.linalg.solve(null.T @ gram @ null, null.T @ products)
    return gram_schmidt(candidates - fitted, gram, least * sizes)
