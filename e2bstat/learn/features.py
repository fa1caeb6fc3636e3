"""What the network sees of each row."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch

from e2bstat.learn.density import DoseDensity
from e2bstat.learn.options import Training
from e2bstat.learn.settings import SETTINGS
from e2bstat.outcome.adjustment import Adjustment
from e2bstat.rows.blocks import Array, Block
from e2bstat.rows.dose import Dose
from e2bstat.rows.ranks import waves


@dataclass(frozen=True)
class Features:
    """The network's input, standardised as it was on the training rows."""

    raw: Callable[[Block], Array]  # (k, n)
    centres: Array
    scales: Array

    @classmethod
    def fit(
        cls, training: Training, sample: Block, dose: Dose, adjustment: Adjustment, density: DoseDensity
    ) -> "Features":
        if callable(training.features):
            raw = partial(_users, training.features)
        elif training.features == "log-density":
            raw = partial(_log_density, density)
        else:
            raw = partial(
                _full,
                dose,
                adjustment.posterior.residual_and_log_ratio,
                density,
                training.responses == "pilot",
            )
        values = raw(sample)
        scales = values.std(axis=1, keepdims=True)
        varies = scales > 1e-12 * np.abs(values).max(axis=1, keepdims=True)
        return cls(raw, values.mean(axis=1, keepdims=True), np.where(varies, scales, np.inf))

    def __call__(self, block: Block) -> torch.Tensor:
        standard = (self.raw(block) - self.centres) / self.scales
        return torch.from_numpy(np.clip(standard, -SETTINGS.bound, SETTINGS.bound, out=standard).T)


def _log_density(density: DoseDensity, block: Block) -> Array:
    return density.log_density(block.dose)[None]


def _full(
    dose: Dose,
    residual_and_log_ratio: Callable[[Block], Array],
    density: DoseDensity,
    with_outcome: bool,
    block: Block,
) -> Array:
    """Summaries of the confounders, alone and times functions of the dose."""
    along = waves(dose.rank(block.dose), 4)
    if dose.point_mass is not None:
        along = np.vstack([along, block.dose == dose.point_mass])
    scores = [block.expected_dose, block.expected_dose**2 - 1]
    if with_outcome:
        scores.append(block.confounding - block.subtracted)
    crossed = (along[:, None] * np.array(scores)).reshape(-1, len(block))
    return np.vstack([_log_density(density, block), residual_and_log_ratio(block), along, scores, crossed])


def _users(function: Callable[[Array, Array], Array], block: Block) -> Array:
    values = np.asarray(function(block.dose.copy(), block.confounders.copy()), dtype=float)
    if values.ndim not in (1, 2) or len(values) != len(block) or not np.isfinite(values).all():
        raise ValueError(
            f"features must return finite values of shape ({len(block)}, k), one row for each dose; it "
            f"returned shape {values.shape} with {np.sum(~np.isfinite(values))} values not finite."
        )
    return values.reshape(len(block), -1).T
