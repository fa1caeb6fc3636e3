"""From a fitted curve to its covariance, and to the contrasts that test its shape."""

import numpy as np

from e2bstat.core.adjustment import Adjustment
from e2bstat.core.basis import Basis
from e2bstat.core.curves.interface import Curve
from e2bstat.core.doses import Doses
from e2bstat.core.family import Family
from e2bstat.core.pilot.terms import waves
from e2bstat.core.regression import Regression, less
from e2bstat.core.rows import Array, Block, Rows
from e2bstat.core.variance import WeightEquations, score_covariance

_TESTED_WAVES = 4


def moment_covariance(
    rows: Rows,
    curve: Curve,
    family: Family,
    fitted: Regression,
    adjustment: Adjustment | None,
    equations: WeightEquations | None,
    clusters: int | None,
    corrected: bool,
) -> Array:
    """The covariance of the curve's moment.

    `corrected` restores what fitting took from residuals, and adds the doubt about the adjustment.
    """
    basis, coefficients, bread = curve.basis, fitted.coefficients, fitted.smoother.bread(fitted.gram)
    inflation = 1.0
    if corrected and adjustment is not None:
        inflation = max(1 - adjustment.pilot.expansion.freedom / len(rows), 0.2) ** -0.5

    def scores(block: Block) -> Array:
        design, weights = basis.at_rows(block), block["weights"]
        linked = design @ coefficients
        residuals = inflation * (
            less(block, "confounding" if corrected else "subtracted") - family.mean(linked)
        )
        if corrected:
            slope = family.slope(linked)
            leverage = np.clip(weights * slope * np.einsum("ij,ij->i", design @ bread, design), 0, 0.9)
            # The more a row decides its own fit, the less its residual says, and the overall noise fills in.
            squares = residuals**2 / (1 - leverage) + leverage * slope * fitted.dispersion
            residuals = np.copysign(np.sqrt(squares), residuals)
        design *= (weights * residuals)[:, None]
        return design

    if adjustment is None:
        return score_covariance(rows, scores, equations, clusters)
    average, (doubt, overlap) = adjustment.average, adjustment.effects(rows, basis)

    def averaging(block: Block) -> Array:
        """The curve is an average of the rows' own curves, and other rows would have given another."""
        return ((block["profiles"] - average) * block.sample_weights[:, None]) @ overlap

    covariance = score_covariance(rows, scores, equations, clusters, direct=averaging)
    return covariance + doubt if corrected else covariance


def departures(basis: Basis, doses: Doses, gram: Array, degree: int) -> Array:
    """(k, q): a few smooth directions in which a curve can differ from a polynomial of this degree.

    They are orthogonal to that polynomial under `gram`, so their products with the moment have mean zero
    under the hypothesis. Testing every coefficient would spend the power on wiggles.
    """
    null = ((basis.places - doses.sample.mean()) / doses.sample.std())[:, None] ** np.arange(degree + 1)
    candidates, least = np.eye(basis.size), 1e-9
    if basis.size > _TESTED_WAVES + 3:
        spike = candidates[:, len(basis.centres) :]
        candidates = np.hstack([basis.through(waves(doses.warp(basis.centres), 1, _TESTED_WAVES).T), spike])
        least = 0.05  # what is nearly straight differs only in the tails, where few rows are
    found = null
    for candidate in candidates.T:
        rest = candidate - found @ np.linalg.solve(found.T @ gram @ found, found.T @ gram @ candidate)
        if rest @ gram @ rest > least * (candidate @ gram @ candidate):
            found = np.column_stack([found, rest / np.sqrt(rest @ gram @ rest)])
    return found[:, degree + 1 :]
