"""The log-base-weight network, and the features that it takes."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import torch

from e2bstat.core.density import DoseDensity
from e2bstat.core.pilot import Pilot
from e2bstat.core.pilot.terms import product, waves
from e2bstat.core.rows import Array, Block
from e2bstat.core.training import Training
from e2bstat.core.tune import T

_WIDTH = int(T("width", 32))
_BOUND = 5.0
_MOST_CONFOUNDERS = int(T("mostx", 20))


class Network(torch.nn.Module):
    """Two hidden layers beside a linear path. It starts at zero, which is plain entropy balancing."""

    def __init__(self, features: int) -> None:
        super().__init__()
        self.first = torch.nn.Linear(features, _WIDTH, dtype=torch.float32)
        self.second = torch.nn.Linear(_WIDTH, _WIDTH, dtype=torch.float32)
        self.last = torch.nn.Parameter(torch.zeros(_WIDTH, dtype=torch.float32))
        self.direct = torch.nn.Parameter(torch.zeros(features, dtype=torch.float32))

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        hidden = torch.relu(self.second(torch.relu(self.first(features))))
        # Bounded, so that no row is lost to the solver.
        return _BOUND * torch.tanh(
            (T("hid", 1.0) * hidden @ self.last + T("dir", 1.0) * features @ self.direct) / _BOUND
        )


@dataclass(frozen=True)
class Features:
    """The network's input, standardised as it was on the training rows."""

    raw: Callable[[Block], Array]  # (k, n)
    centres: Array
    scales: Array

    @classmethod
    def fit(cls, training: Training, sample: Block, pilot: Pilot, density: DoseDensity) -> "Features":
        raw = _chosen(training, replace(pilot, sample=sample.take(slice(0))), density, sample)
        values = raw(sample)
        scales = values.std(axis=1, keepdims=True)
        varies = scales > 1e-12 * np.abs(values).max(axis=1, keepdims=True)
        return cls(raw, values.mean(axis=1, keepdims=True), np.where(varies, scales, np.inf))

    def __call__(self, block: Block) -> torch.Tensor:
        standard = ((self.raw(block) - self.centres) / self.scales).astype(np.float32)
        return torch.from_numpy(np.clip(standard, -_BOUND, _BOUND, out=standard).T)


def _chosen(
    training: Training, pilot: Pilot, density: DoseDensity, sample: Block
) -> Callable[[Block], Array]:
    given, informed = training.features, training.responses == "pilot"
    spread = sample["confounding"].std() + 1e-300

    def own(block: Block) -> Array:
        assert callable(given)
        values = np.asarray(given(block.dose.copy(), block.confounders.copy()), dtype=float)
        if values.ndim not in (1, 2) or len(values) != len(block) or not np.isfinite(values).all():
            raise ValueError(
                f"features must return finite values of shape ({len(block)}, k), one row for each dose; it "
                f"returned shape {values.shape} with {np.sum(~np.isfinite(values))} values not finite."
            )
        return values.reshape(len(block), -1).T

    def full(block: Block) -> Array:
        dose, propensity = block.dose, block["propensity"]
        surprise = pilot.propensity.surprise(dose, propensity)
        along = waves(pilot.factors.doses.warp(dose), 1, int(T("along", 4)))
        ratio = pilot.propensity.log_density_ratio(dose, propensity)
        scores = (
            [propensity, np.clip(block["confounding"] / spread, -4, 4)]
            if informed and T("score", 1)
            else [propensity]
        )
        rows = [density.log_density(dose), along, surprise, ratio, *scores]
        if T("usex", 1):
            rows.append(pilot.scaling(block)[:_MOST_CONFOUNDERS])
        if T("cross", 1):
            rows.append(product(along, np.array(scores)))
        if pilot.factors.doses.spike is not None:
            rows.append(dose == pilot.factors.doses.spike)
        return np.vstack(rows)

    if callable(given):
        return own
    return full if given == "full" else lambda block: density.log_density(block.dose)[None]
