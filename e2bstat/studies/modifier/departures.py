"""The contrasts that test whether the modifier changes the curve."""

import numpy as np

from e2bstat.curves.family import FAMILIES, Family
from e2bstat.curves.interface import Regression
from e2bstat.curves.matrices import gram_schmidt, orthogonal, whitening
from e2bstat.inference.covariance import Covariance
from e2bstat.inference.departures import contrasts_along
from e2bstat.inference.estimate import Contrasts
from e2bstat.inference.links import change_link
from e2bstat.rows.blocks import Array, Block
from e2bstat.studies.modifier.priors import SurfaceModel
from e2bstat.studies.modifier.rows import SurfaceRows


def modification_contrasts(
    model: SurfaceModel, data: SurfaceRows, fitted: Regression, covariance: Covariance
) -> tuple[Contrasts, dict[str, Contrasts]]:
    """Unsmoothed estimates that are zero if the curves are equal; and by link, if they are parallel on it.

    The surface shrinks toward parallel curves on its own link alone. One step of Fisher scoring from it,
    under the link that is tested, undoes that to first order.
    """
    basis, (of_dose, of_modifier) = model.basis, model.factors
    doses, main, products = np.hsplit(np.eye(basis.size), [basis.dose.size, basis.additive])
    along = of_modifier.tested("modifier")
    bends = products @ np.kron(of_dose.tested("dose"), along)
    levels = main @ np.linalg.lstsq(basis.main, basis.of_modifier @ along, rcond=None)[0]
    residual = data.score(fitted.family, fitted.coefficients)[1]

    def contrasts(tested: Array, held: Array, gram: Array, moment: Array) -> Contrasts:
        # Directions that the others all but span are left out, as where the curve is straight.
        candidates = orthogonal(tested, held, gram)
        directions = gram_schmidt(candidates, gram, 1e-3 * np.diag(candidates.T @ gram @ candidates).max()).T
        return contrasts_along(directions, moment, covariance, fitted.noise, trend_first=True)

    parallel, additive = {}, np.hstack([doses, main])
    for family in FAMILIES.values():
        if (step := _step(data, fitted, family, data.moment - residual)) is not None:
            tested = bends
            if data.removed and fitted.noise:  # generalised least squares, as in the fit
                apart = orthogonal(products, additive, step[0])
                whitened = whitening(apart.T @ data.covariance(fitted.noise) @ apart) @ apart.T
                tested = whitened.T @ (whitened @ step[0] @ bends)
            parallel[family.link_name] = contrasts(tested, additive, step[0], step[1] + residual)
    return contrasts(np.hstack([levels, bends]), doses, data.gram, data.moment), parallel


def _step(data: SurfaceRows, fitted: Regression, family: Family, means: Array) -> tuple[Array, Array] | None:
    """The gram under this family's link, and the surface's moment there. None if it leaves that range."""
    if family.link_name == "identity":
        return data.gram, means
    if family.link_name == "logit" != fitted.family.link_name:
        return None

    def sums(block: Block) -> tuple[Array, Array, int]:
        block = block if block.weights.all() else block.take(block.weights > 0)
        design = data.basis.banded(block)
        with np.errstate(all="ignore"):
            eta = change_link(design @ fitted.coefficients, fitted.family.link_name, family.link_name)[0]
        outside = ~np.isfinite(eta)
        eta[outside] = 0.0
        weights = block.weights * family.slope(eta)
        return design.gram(weights), (weights * eta) @ design, int(outside.sum())

    gram, moment, outside = data.rows.sum(sums)
    return None if outside else (gram, moment)
