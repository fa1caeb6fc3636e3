"""Where positivity fails: truncating the weights, and the error of extrapolating the outcome's model.

Truncation leaves a share of a row's residual uncorrected, and to that extent its pseudo-outcome relies on the
model. `Block.extrapolated` holds the derivative of its mean in that model's log odds.
"""

from dataclasses import replace

import numpy as np

from e2bstat.curves.interface import Regression
from e2bstat.curves.weighted_rows import WeightedRows
from e2bstat.inference.covariance import Covariance
from e2bstat.inference.estimate import VariancePart
from e2bstat.rows.blocks import Array
from e2bstat.studies.censoring.settings import SETTINGS


def truncated_weights(probabilities: Array, marginal: Array | float, n: int) -> tuple[Array, Array]:
    """Truncated inverse probability weights, and the expected share of a residual that they leave out."""
    floor = np.maximum(marginal / n**SETTINGS.truncation_power, 1 / n)
    return 1 / np.maximum(probabilities, floor), np.maximum(1 - probabilities / floor, 0)


def with_extrapolation_error(
    covariance: Covariance, data: WeightedRows, fitted: Regression, parametric: bool, names: tuple[str, str]
) -> Covariance:
    """The covariance plus a part, with these `names`, for a normal prior error in the extrapolated log odds.

    A smoother must not spread the error to other doses, so unless the curve is `parametric`, each coefficient
    takes the mean error under its own B-spline.
    """
    (error,) = data.rows.sum(lambda block: ((block.weights * block.extrapolated) @ data.basis.banded(block),))
    if not error.any():
        return covariance
    part, gram = VariancePart(*names, SETTINGS.extrapolation_sd**2 * np.outer(error, error)), fitted.gram
    bread = fitted.smoother.bread(gram) if parametric else np.diag(1 / (gram.sum(axis=0) + 1e-300))
    parts = (*covariance.parts, part.mapped(bread))
    return replace(covariance, parts=parts, moment=(*covariance.moment, part))
