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
from e2bstat.studies.interface import StudyKind
from e2bstat.weights.interface import Task


def truncated_weights(probabilities: Array, marginal: Array | float, n: int) -> tuple[Array, Array]:
    """Truncated inverse probability weights, and the expected share of a residual that they leave out."""
    floor = np.maximum(marginal / n**SETTINGS.truncation_power, 1 / n)
    return 1 / np.maximum(probabilities, floor), np.maximum(1 - probabilities / floor, 0)


class Extrapolating(StudyKind):
    """A kind of study whose pseudo-outcomes rely on the outcome's model where the weights are truncated."""

    part_names: tuple[str, str]  # of its part of the variance: the key, and the words for summaries

    def widen(self, covariance: Covariance, task: Task, data: WeightedRows, fitted: Regression) -> Covariance:
        """The covariance plus a part for a normal prior error in the extrapolated log odds.

        A smoother must not spread the error to other doses, so unless the curve is parametric, each
        coefficient takes the mean error under its own B-spline.
        """
        censored = task.study.follow_up and task.study.follow_up.censored
        if (censored or task.study.missing_outcomes) and (error := _sensitivity(data)).any():
            part = VariancePart(*self.part_names, SETTINGS.extrapolation_sd**2 * np.outer(error, error))
            local_mean = np.diag(1 / (fitted.gram.sum(axis=0) + 1e-300))
            bread = fitted.bread if task.curve.parametric else local_mean
            parts = (*covariance.parts, part.mapped(bread))
            covariance = replace(covariance, parts=parts, moment=(*covariance.moment, part))
        return super().widen(covariance, task, data, fitted)


def _sensitivity(data: WeightedRows) -> Array:
    """The derivative of the curve's estimating equations in the extrapolated log odds."""
    return data.rows.sum(lambda block: ((block.weights * block.extrapolated) @ data.basis.banded(block),))[0]
