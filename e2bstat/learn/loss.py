"""The mean squared error of the curve that some weights would give, over random responses."""

from functools import cached_property

import numpy as np
import torch

from e2bstat.learn.moments import Gram, Moments
from e2bstat.learn.responses import Responses, TrainingSample
from e2bstat.rows.design import cluster_codes


class CurveError:
    """The curve is S(w) y, so responses F with true curves T have an expected error of ‖SF − T‖² + ‖Sσ‖²."""

    def __init__(self, training_sample: TrainingSample, responses: Responses) -> None:
        sample, basis, grid = training_sample.sample, training_sample.curve.basis, training_sample.dose.grid
        design = basis(sample.dose)
        weighted = design.T * sample.sample_weights
        # A curve that the basis cannot follow is judged by its closest fit over the population's doses.
        truth = np.linalg.lstsq(weighted @ design, weighted @ responses.curves.T, rcond=1e-12)[0]
        # The same norm, in fewer rows.
        on_grid = np.linalg.qr(basis(grid), mode="r") / np.sqrt(len(grid))
        self._design, self._on_grid = torch.from_numpy(design), torch.from_numpy(on_grid)
        # Single precision halves the time of long training. The size keeps any units within its range.
        self._size = float(np.ptp(responses.values)) + 1e-300
        values = np.empty(responses.values.shape[::-1], "f8" if training_sample.adjustment.removes else "f4")
        self._rows = basis.banded(sample), np.divide(responses.values.T, self._size, out=values)
        self._truth = torch.from_numpy(
            np.pad(on_grid @ truth, ((0, 0), (len(responses.values) - truth.shape[1], 0)))
        )
        self._smoother, self._mixed, self._training_sample = (
            responses.smoother,
            responses.mixed,
            training_sample,
        )
        self._spread, self._clusters = torch.from_numpy(np.sqrt(responses.noise)), cluster_codes(sample)
        self._sampling, self._evenness = torch.tensor(sample.sample_weights), responses.evenness
        shared = training_sample.adjustment.posterior.shared
        self._share = shared / (1 + shared)  # of a row's variance, that is its cluster's

    def expected(self, weights: torch.Tensor) -> torch.Tensor:
        moments, noise = self._size * Moments.apply(weights, *self._rows), self._noise(weights)
        to_curve = self._to_curve(weights, moments, noise)
        error = (to_curve @ moments - self._truth).square().sum() + (to_curve @ noise * to_curve).sum()
        return error * self._unevenness(weights)

    def sampled(self, weights: torch.Tensor, batch: int, rng: np.random.Generator) -> torch.Tensor:
        """The error on `batch` data sets, whose noise is drawn from the outcome model's residuals."""
        count = self._truth.shape[1]
        if self._mixed:
            mix = torch.from_numpy(rng.normal(size=(count, batch)))
        else:
            mix = torch.from_numpy(np.sqrt(count) * np.eye(count)[:, rng.integers(count, size=batch)])
        noise = rng.choice(self._residuals, (len(weights), batch))
        if self._clusters is not None:
            shocks = rng.normal(size=(self._clusters.max() + 1, batch))[self._clusters]
            noise = noise * np.sqrt(1 - self._share) + shocks * np.sqrt(self._share)
        moments = self._size * Moments.apply(weights, *self._rows)
        drawn = moments @ mix + (self._design.T * (weights * self._spread)) @ torch.from_numpy(noise)
        curves = self._to_curve(weights, moments, self._noise(weights)) @ drawn
        return (curves - self._truth @ mix).square().sum() / batch * self._unevenness(weights)

    def _unevenness(self, weights: torch.Tensor) -> torch.Tensor:
        """A power of Kish's design effect, for the balancing weights alone."""
        effect = (weights.square() / self._sampling).sum() * self._sampling.sum() / weights.sum() ** 2
        return effect**self._evenness

    @cached_property
    def _residuals(self) -> np.ndarray:
        residuals = self._training_sample.residuals()
        return (residuals - residuals.mean()) / (residuals.std() + 1e-300)

    def _noise(self, weights: torch.Tensor) -> torch.Tensor:
        """The covariance that the noise gives the moment B'Wy."""
        spread = weights * self._spread
        own = Gram.apply(spread.square(), self._rows[0])
        if self._clusters is None:
            return own
        scores = self._design.T * spread
        totals = scores.new_zeros(len(scores), self._clusters.max() + 1)
        totals = totals.index_add(1, torch.from_numpy(self._clusters), scores)
        return (1 - self._share) * own + self._share * totals @ totals.T

    def _to_curve(self, weights: torch.Tensor, moments: torch.Tensor, noise: torch.Tensor) -> torch.Tensor:
        """The map from the moment to the curve. S(w) is this times B'W."""
        if self._smoother is not None:
            return self._on_grid @ self._smoother.bread(Gram.apply(weights, self._rows[0]), torch)
        # The best map for these weights. The error is least there, so the map's own derivative adds nothing.
        with torch.no_grad():
            squares = moments @ moments.T + noise
            lift = 1e-13 * squares.trace() * torch.eye(len(squares))  # for B-splines that hold no rows
            return torch.linalg.solve(squares + lift, moments @ self._truth.T).T
