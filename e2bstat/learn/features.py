"""The network's input ψ(a, x)."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch

from e2bstat.learn.density import DoseDensity
from e2bstat.learn.options import Training
from e2bstat.learn.responses import TrainingSample
from e2bstat.learn.settings import SETTINGS
from e2bstat.rows.blocks import Array, Block
from e2bstat.rows.dose import Dose
from e2bstat.rows.ranks import cosine_basis

RowFunctions = Callable[[Block], Array]  # (k, n)


@dataclass(frozen=True)
class Features:
    """The network's input, standardised as it was on the training rows, and clipped."""

    raw: RowFunctions
    centres: Array
    scales: Array  # infinite for a constant

    @classmethod
    def fit(cls, training: Training, training_sample: TrainingSample, density: DoseDensity) -> "Features":
        """The features that `training` asks for."""
        if callable(training.features):
            raw = partial(_from_user, training.features)
        elif training.features == "log-density":
            raw = partial(_log_density, density)
        else:
            conditional = training_sample.adjustment.residual_and_log_ratio
            raw = partial(_full, training_sample.dose, conditional, density, training.responses == "pilot")
        values = raw(training_sample.sample)
        scales = values.std(axis=1, keepdims=True)
        varies = scales > 1e-12 * np.abs(values).max(axis=1, keepdims=True)
        return cls(raw, values.mean(axis=1, keepdims=True), np.where(varies, scales, np.inf))

    def __call__(self, block: Block) -> torch.Tensor:
        standard = (self.raw(block) - self.centres) / self.scales
        return torch.from_numpy(np.clip(standard, -SETTINGS.bound, SETTINGS.bound, out=standard).T)


def _log_density(density: DoseDensity, block: Block) -> Array:
    """(1, n): the dose's marginal log density, which is the published algorithm's one feature."""
    return density.log_density(block.dose)[None]


def _full(dose: Dose, conditional: RowFunctions, density: DoseDensity, outcome: bool, block: Block) -> Array:
    """The dose's densities, cosines of its rank, summaries of the confounders, and the last two's products.

    `conditional` gives the dose's residual and its log ratio of conditional to marginal density. If the
    `outcome` may be used, the summaries include the confounding that is left to remove.
    """
    of_dose = cosine_basis(dose.rank(block.dose), 4)
    if dose.point_mass is not None:
        of_dose = np.vstack([of_dose, block.dose == dose.point_mass])
    summaries = [block.expected_dose, block.expected_dose**2 - 1]
    if outcome:
        summaries.append(block.confounding - block.subtracted)
    products = (of_dose[:, None] * np.array(summaries)).reshape(-1, len(block))
    return np.vstack([_log_density(density, block), conditional(block), of_dose, summaries, products])


def _from_user(function: Callable[[Array, Array], Array], block: Block) -> Array:
    """(k, n): the user's features, checked."""
    values = np.asarray(function(block.dose.copy(), block.confounders.copy()), dtype=float)
    if values.ndim not in (1, 2) or len(values) != len(block) or not np.isfinite(values).all():
        raise ValueError(
            f"features must return finite values of shape ({len(block)}, k), one row for each dose; it "
            f"returned shape {values.shape} with {np.sum(~np.isfinite(values))} values not finite."
        )
    return values.reshape(len(block), -1).T
