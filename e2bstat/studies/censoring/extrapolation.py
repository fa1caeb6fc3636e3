"""The error from late hazards at doses, or in kinds of row, that are never followed so far."""

from dataclasses import replace

import numpy as np

from e2bstat.curves.regression import Regression, WeightedRows
from e2bstat.inference.covariance import Covariance
from e2bstat.inference.estimate import VariancePart
from e2bstat.studies.censoring.settings import SETTINGS

_PART = ("hazard_model", "the extrapolation of the hazard past follow-up")


def with_unseen_hazard(
    found: Covariance, data: WeightedRows, fitted: Regression, line: bool, names: tuple[str, str] = _PART
) -> Covariance:
    """No data bear on those hazards, so the model's log odds there keep a normal prior error.

    A smoother must not spread the error over other doses, so unless the curve is a `line` or a polynomial,
    each coefficient takes the mean error under its own B-spline.
    """
    (error,) = data.rows.sum(lambda block: ((block.weights * block.extrapolated) @ data.basis.banded(block),))
    if not error.any():
        return found
    covariance = SETTINGS.unseen_hazard**2 * np.outer(error, error)
    part = VariancePart(*names, covariance)
    bread = fitted.smoother.bread(fitted.gram) if line else np.diag(1 / (fitted.gram.sum(axis=0) + 1e-300))
    return replace(found, parts=(*found.parts, part.mapped(bread)), moment=(*found.moment, part))
