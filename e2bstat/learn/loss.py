"""The mean squared error of the curve that some weights would give, over random responses."""

import numpy as np
import torch

from e2bstat.core.curves.interface import Curve, Smoother
from e2bstat.core.rows import Array, Block
from e2bstat.learn.responses import Responses


class CurveError:
    """The curve is linear in the outcome, so its expected error over responses and noise has a closed form."""

    def __init__(
        self,
        sample: Block,
        curve: Curve,
        smoother: Smoother,
        grid: Array,
        responses: Responses,
        shared: float,
    ) -> None:
        design = curve.basis(sample.dose)
        weighted = design.T * sample.sample_weights
        # A curve that the basis cannot follow is judged by its closest fit over the population's doses.
        truth = np.linalg.lstsq(weighted @ design, weighted @ responses.curves.T, rcond=1e-12)[0]
        misfit = (responses.confounding + responses.curves).T - design @ truth
        # Taking the truth out first lets the sums over rows run in single precision.
        self._unit = np.sqrt(responses.variance.mean())
        self._design = torch.from_numpy(design.astype(np.float32))
        self._misfit = torch.from_numpy(np.ascontiguousarray(misfit / self._unit, dtype=np.float32))
        self._exact = torch.from_numpy(design)
        self._truth = torch.from_numpy(truth / self._unit)
        self._noise = torch.from_numpy((responses.variance / self._unit**2).astype(np.float32))
        self._on_grid = torch.from_numpy(curve.basis(grid) / np.sqrt(len(grid)))
        self._smoother, self._mixed = smoother, responses.mixed
        self._residuals = sample["residual"] / self._unit
        self._shared, self._groups = shared / self._unit**2, None
        if shared:
            self._groups = torch.from_numpy(np.unique(sample["groups"], return_inverse=True)[1])

    def expected(self, weights: torch.Tensor) -> torch.Tensor:
        reach, gram, weighted = self._fit(weights)
        squared_bias = self._miss(reach, gram, weighted.T @ self._misfit, self._truth).square().sum()
        noise = (weighted.T * self._noise) @ weighted
        if self._groups is not None:
            totals = self._by_group(weighted)
            noise = noise + self._shared * totals.T @ totals
        return self._unit**2 * (squared_bias + (reach @ noise.double() * reach).sum())

    def sampled(self, weights: torch.Tensor, batch: int, rng: np.random.Generator) -> torch.Tensor:
        """The error on `batch` data sets, whose noise is drawn from the pilot's residuals."""
        count = self._truth.shape[1]
        if self._mixed:
            mix = torch.from_numpy(rng.normal(size=(count, batch)))
        else:
            mix = torch.from_numpy(np.sqrt(count) * np.eye(count)[:, rng.integers(count, size=batch)])
        noise = rng.choice(self._residuals, (len(weights), batch))
        if self._groups is not None:
            shocks = rng.normal(size=(int(self._groups.max()) + 1, batch))[self._groups.numpy()]
            noise = (noise + np.sqrt(self._shared) * noise.std() * shocks) / np.sqrt(1 + self._shared)
        outcomes = self._misfit @ mix.float() + torch.from_numpy(noise).float()
        reach, gram, weighted = self._fit(weights)
        return (
            self._unit**2
            * self._miss(reach, gram, weighted.T @ outcomes, self._truth @ mix).square().sum()
            / batch
        )

    def _fit(self, weights: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
        gram = (self._exact.T * weights) @ self._exact
        return (
            self._on_grid @ self._smoother.bread(gram, torch),
            gram,
            self._design * weights.float()[:, None],
        )

    def _miss(
        self, reach: torch.Tensor, gram: torch.Tensor, moments: torch.Tensor, truth: torch.Tensor
    ) -> torch.Tensor:
        return reach @ moments.double() + (reach @ gram - self._on_grid) @ truth

    def _by_group(self, values: torch.Tensor) -> torch.Tensor:
        assert self._groups is not None
        return values.new_zeros(int(self._groups.max()) + 1, values.shape[1]).index_add(
            0, self._groups, values
        )
