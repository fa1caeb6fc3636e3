"""What the surface is fitted to: the outcome less its confounding among rows with the same modifier."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from e2bstat.curves.noise import MomentNoise
from e2bstat.curves.surface import SurfaceBasis
from e2bstat.curves.weighted_rows import WeightedRows
from e2bstat.inference.bands import square_root
from e2bstat.outcome.adjustment import Adjustment, Posterior, error_sample, sum_weights
from e2bstat.outcome.interface import OutcomeModel
from e2bstat.rows.blocks import Array, Block, Rows
from e2bstat.studies.modifier.settings import SETTINGS


@dataclass(frozen=True)
class Averaging:
    """An outcome model's curves, averaged over the rows with each modifier by least squares on its basis."""

    model: OutcomeModel
    basis: SurfaceBasis
    averages: Array  # (modifier.size, places)
    inverse: Array  # of the rows' gram

    @classmethod
    def fit(cls, model: OutcomeModel, basis: SurfaceBasis, rows: Rows) -> "Averaging":
        def sums(block: Block) -> tuple[Array, Array]:
            along = basis.along(block)
            weighted = along.T * block.sample_weights
            return weighted @ along, weighted @ model.across(block, model.basis.sites)

        gram, totals = rows.sum(sums)
        inverse = np.linalg.pinv(gram, 1e-12, hermitian=True)
        return cls(model, basis, inverse @ totals, inverse)

    def confounding(self, block: Block) -> Array:
        own = self.model.at(block, self.model.basis.doses_of(block))
        return own - np.einsum("ij,ij->i", self.basis.along(block) @ self.averages, self._cardinal(block))

    def overlap(self, sample: Block, weighted: Array) -> Array:
        """(places, modifier.size, k): what each of the averages adds to the sums under `weighted`, (n, k)."""
        cardinal, sums = self._cardinal(sample), []
        for spline in self.basis.along(sample).T:
            under = np.flatnonzero(spline)
            sums.append(cardinal[under].T * spline[under] @ weighted[under])
        return np.stack(sums, axis=1)

    def influence(self, block: Block, overlap: Array) -> Array:
        """(n, k): what each row does to those sums through the averages."""
        along, mixed = self.basis.along(block), (self.inverse @ overlap).transpose(1, 0, 2)
        apart = self.model.across(block, self.model.basis.sites) - along @ self.averages
        total = np.zeros((len(block), overlap.shape[2]))
        for spline, matrix in zip(along.T * block.sample_weights, mixed, strict=True):
            under = np.flatnonzero(spline)
            total[under] += (apart[under] * spline[under, None]) @ matrix
        return total

    def _cardinal(self, block: Block) -> Array:
        """(n, places): takes a curve's values at the places to its value at each row's dose."""
        return self.model.basis.banded(block) @ self.model.basis.interpolation


@dataclass(frozen=True)
class SurfaceRows(WeightedRows):
    of_averages: Array | float = 0.0  # the covariance of the `averaging`, had the rows been independent

    local = False
    tolerance = 1e-3  # each pass is costly, and Newton's error is about the square of its last step
    tuning_steps = (0, 2)  # fewer than a curve's, since it starts from a ridge fit

    @classmethod
    def fit(
        cls, rows: Rows, basis: SurfaceBasis, adjustment: Adjustment | None, smooth: Array
    ) -> "SurfaceRows":
        """From rows with their final weights. `smooth` is the prior of a function of the modifier."""
        if adjustment is None:
            return cls(rows, basis)
        posterior, theirs = adjustment.posterior, adjustment.model is not adjustment.posterior.model
        averaging = Averaging.fit(adjustment.model, basis, rows)
        # A user's model has taken the place of the built-in one's curves, which still judge what it leaves.
        judging = Averaging.fit(posterior.model, basis, adjustment.built_in(rows)[0]) if theirs else averaging

        def with_confounding(block: Block) -> Block:
            found = judging.confounding(posterior.with_row_curves(block) if theirs else block)
            subtracted = averaging.confounding(block) if theirs else found * adjustment.removes
            return replace(block, confounding=found, subtracted=subtracted)

        rows = rows.assign(with_confounding)
        sample = error_sample(rows)
        weights = sum_weights(rows, sample, basis.at_rows(sample))
        overlap, errors = averaging.overlap(sample, weights), posterior.sum_errors(sample)
        fitted = errors.own(sample.dose, weights * sample.observation_weights[:, None])
        judged = judging.overlap(sample, weights) if theirs else overlap
        average = _average_error(posterior, basis, errors.features, errors.sample, judged)
        varying = _varying_bias(posterior, basis, errors.sample, smooth) @ weights
        loadings = np.vstack([varying, fitted - average]), np.vstack([0 * varying, fitted])
        data = adjustment.with_unweighted(cls(rows, basis), *loadings)
        own, plain = (
            len(rows) / sample.sample_weights.sum() * values.T @ values
            for values in np.hsplit(averaging.influence(sample, overlap), 2)
        )
        assert isinstance(data.unweighted, cls)
        unweighted = replace(data.unweighted, of_averages=plain)
        influence = partial(averaging.influence, overlap=overlap[:, :, : basis.size].copy())
        return replace(data, of_averages=own, unweighted=unweighted, averaging=lambda _: influence)

    def covariance(self, noise: MomentNoise) -> Array:
        """Without the `_varying_bias`, which would let the prior decide a modification that the rows show."""
        total = super().covariance(noise) + self.of_averages
        if self.model_error is None:
            return total
        varying = self.model_error.confounding[: self.basis.of_modifier.shape[1]]
        return total - varying.T @ varying


def _varying_bias(posterior: Posterior, basis: SurfaceBasis, sample: Block, smooth: Array) -> Array:
    """(j, n): errors in the rows' confounding, from a `product_bias` that changes along the modifier.

    Its bound holds among the rows with each value, where the two models may miss more or less together.
    """
    along, model, roots = basis.along(sample), posterior.model, np.sqrt(sample.sample_weights)
    scores = posterior.read.dose_model.score(sample.dose)
    scores = scores - along @ np.linalg.lstsq(along * roots[:, None], scores * roots, rcond=1e-10)[0]
    slopes = model.family.slope(model.linear_predictor(sample, sample.dose))
    functions = along @ basis.of_modifier @ square_root(smooth)
    return SETTINGS.varying_bias * posterior.product_bias * slopes * scores * functions.T


def _average_error(
    posterior: Posterior, basis: SurfaceBasis, features: Any, sample: Block, overlap: Array
) -> Array:
    """Of the sums behind `overlap`. The averages mix the mean curves of the rows under each B-spline."""
    along = basis.along(sample)
    weighted = along.T * sample.sample_weights
    mixed = (np.linalg.pinv(weighted @ along, 1e-12, hermitian=True) @ overlap).transpose(1, 0, 2)
    at_places, total = posterior.basis(posterior.basis.sites), np.zeros(())
    for weights, matrix in zip(weighted, mixed, strict=True):
        if len(under := np.flatnonzero(weights > 0)):
            part = replace(sample.take(under), survey_weights=weights[under])
            under_spline = {name: values.take(under, -1) for name, values in features.items()}
            errors = posterior.average_errors(under_spline, part)
            total = total + errors @ (weights.sum() * at_places.T @ matrix)
    return total
