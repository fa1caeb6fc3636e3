"""The training loss: the mean squared error of the curve that some weights give, over random responses."""

from functools import cached_property

import numpy as np
import torch

from e2bstat.learn.moments import Gram, Moments
from e2bstat.learn.responses import Responses, TrainingSample
from e2bstat.rows.design import cluster_codes


class CurveError:
    """The curve is S(w) y, so responses F with true curves T have an expected error of ‖SF − T‖² + ‖Sσ‖²."""

    def __init__(self, training_sample: TrainingSample, responses: Responses) -> None:
        self._training_sample, self._responses = training_sample, responses
        sample, basis, grid = training_sample.sample, training_sample.curve.basis, training_sample.dose.grid
        design = basis(sample.dose)
        weighted = design.T * sample.sample_weights
        # The target is the true curve's least-squares projection on the basis, over the population's doses.
        truth = np.linalg.lstsq(weighted @ design, weighted @ responses.curves.T, rcond=1e-12)[0]
        # The R of a QR factorisation gives the root mean square on the grid, in fewer rows.
        on_grid = np.linalg.qr(basis(grid), mode="r") / np.sqrt(len(grid))
        self._design, self._on_grid = torch.from_numpy(design), torch.from_numpy(on_grid)
        without_curve = len(responses.values) - truth.shape[1]  # the first responses are pure confounding
        self._truth = torch.from_numpy(np.pad(on_grid @ truth, ((0, 0), (without_curve, 0))))
        # Single precision halves the time of long training. Scaling keeps any units within its range.
        self._scale = float(np.ptp(responses.values)) + 1e-300
        values = np.empty(responses.values.shape[::-1], "f8" if training_sample.adjustment.removes else "f4")
        self._values = np.divide(responses.values.T, self._scale, out=values)
        self._noise_sd, self._clusters = torch.from_numpy(np.sqrt(responses.noise)), cluster_codes(sample)
        self._banded, self._sampling = basis.banded(sample), torch.tensor(sample.sample_weights)
        ratio = training_sample.adjustment.posterior.shared
        self._icc = ratio / (1 + ratio)  # the noise's intraclass correlation

    def expected(self, weights: torch.Tensor) -> torch.Tensor:
        """The exact expectation of the error, over the responses and the noise."""
        moments, noise, to_curve = self._linear_fit(weights)
        error = (to_curve @ moments - self._truth).square().sum() + (to_curve @ noise * to_curve).sum()
        return error * self._design_effect(weights) ** self._responses.design_effect_power

    def sampled(self, weights: torch.Tensor, batch: int, rng: np.random.Generator) -> torch.Tensor:
        """The mean error on `batch` data sets, with noise resampled from the outcome model's residuals."""
        count = self._truth.shape[1]
        if self._responses.mixed:
            mix = torch.from_numpy(rng.normal(size=(count, batch)))
        else:
            mix = torch.from_numpy(np.sqrt(count) * np.eye(count)[:, rng.integers(count, size=batch)])
        noise = rng.choice(self._residuals, (len(weights), batch))
        if self._clusters is not None:
            shocks = rng.normal(size=(self._clusters.max() + 1, batch))[self._clusters]
            noise = noise * np.sqrt(1 - self._icc) + shocks * np.sqrt(self._icc)
        moments, _, to_curve = self._linear_fit(weights)
        drawn = moments @ mix + (self._design.T * (weights * self._noise_sd)) @ torch.from_numpy(noise)
        error = (to_curve @ drawn - self._truth @ mix).square().sum() / batch
        return error * self._design_effect(weights) ** self._responses.design_effect_power

    def _linear_fit(self, weights: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
        """B'WF, the covariance of B'Wy, and the map from B'Wy to the curve. S(w) is that map times B'W."""
        moments = self._scale * Moments.apply(weights, self._banded, self._values)
        noise = self._noise_covariance(weights)
        if (smoother := self._responses.smoother) is not None:
            return moments, noise, self._on_grid @ smoother.bread(Gram.apply(weights, self._banded), torch)
        # The best linear map for these weights. By the envelope theorem, its own derivative adds nothing.
        with torch.no_grad():
            squares = moments @ moments.T + noise
            jitter = 1e-13 * squares.trace() * torch.eye(len(squares))  # for B-splines that hold no rows
            return moments, noise, torch.linalg.solve(squares + jitter, moments @ self._truth.T).T

    def _noise_covariance(self, weights: torch.Tensor) -> torch.Tensor:
        """The covariance of B'Wy, for noise that is exchangeable within clusters."""
        weighted_sd = weights * self._noise_sd
        independent = Gram.apply(weighted_sd.square(), self._banded)
        if self._clusters is None:
            return independent
        scores = self._design.T * weighted_sd
        totals = scores.new_zeros(len(scores), self._clusters.max() + 1)
        totals = totals.index_add(1, torch.from_numpy(self._clusters), scores)
        return (1 - self._icc) * independent + self._icc * totals @ totals.T

    def _design_effect(self, weights: torch.Tensor) -> torch.Tensor:
        """Kish's design effect of the balancing weights, relative to the sampling weights."""
        return (weights.square() / self._sampling).sum() * self._sampling.sum() / weights.sum() ** 2

    @cached_property
    def _residuals(self) -> np.ndarray:
        """The outcome model's residuals, standardised."""
        residuals = self._training_sample.residuals()
        return (residuals - residuals.mean()) / (residuals.std() + 1e-300)
