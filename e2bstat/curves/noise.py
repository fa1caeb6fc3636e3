"""The modelled covariance of a curve's moment: from the residuals, and from an outcome model's error."""

from dataclasses import dataclass, replace

import numpy as np

from e2bstat.curves.basis import AtCurve, Predictor
from e2bstat.curves.family import Family
from e2bstat.curves.matrices import positive_part, whitening
from e2bstat.curves.settings import SETTINGS
from e2bstat.rows.blocks import Array, Block, Rows
from e2bstat.rows.design import cluster_codes, cluster_covariance, clustered_gram


@dataclass(frozen=True)
class ModelError:
    """What an outcome model's error does to the moment, given that both come from the same residuals.

    Each is (r, k): loadings on the r independent standard normals behind the model's error.

    All are its posterior's but the last, which is its product bias.
    """

    confounding: Array  # of the confounding's moment, which the curve's moment loses
    noise: Array  # of the residuals' moment: the part of it that the model fitted

    @property
    def net(self) -> Array:
        """Of the curve's moment. The rest of its error is independent of the model's."""
        return self.noise - self.confounding

    def mapped(self, matrix: Array) -> "ModelError":
        """Of the moment times `matrix`."""
        return ModelError(self.confounding @ matrix, self.noise @ matrix)

    def given(self, noise: Array) -> tuple[Array, Array]:
        """T and V, where the moment's error is T times the noise's, plus an independent one of covariance V.

        They come from regressing the confounding's error on the noise's moment, whose covariance is `noise`.
        """
        fitted = self.noise.T @ self.noise
        root = whitening(fitted + positive_part(noise - fitted, noise))
        shared = self.confounding.T @ self.noise @ root.T
        return np.eye(len(noise)) - shared @ root, self.confounding.T @ self.confounding - shared @ shared.T


@dataclass(frozen=True)
class MomentNoise:
    """The model-based covariance of the moment B'Wy."""

    independent: Array  # if rows were so; a few large weights can be most of it
    total: Array  # with the dependence within clusters
    model_error: ModelError | None = None  # what an outcome model adds, at the same curve


@dataclass(frozen=True)
class CurveNoise:
    """A row's variance is the family's variance function, times its own `noise`, times a dispersion.

    The dispersion is smooth in the dose. Curves, surfaces, panels and training all use this model.
    """

    family: Family
    dispersion: Array  # coefficients on the dose's B-splines
    correlation: float = 0.0  # of two rows in one cluster

    @classmethod
    def fit(cls, sample: Block, at: AtCurve, family: Family, df_share: float) -> "CurveNoise":
        """By ratios of sums under each B-spline. Fitting took `df_share` of the degrees of freedom."""
        # A row that was barely followed has a huge square, and little to say about the others' variance.
        # Sampling weights count twice, as in the moment's variance, since they may follow the outcome.
        sampling = sample.per_time(sample.sample_weights)
        weights = sample.weights * sampling / sample.known_variance
        residuals = (sample.unconfounded - family.mean(at.eta)) / np.sqrt(max(1 - df_share, 0.2))
        expected, squares = _undispersed(family, sample, at), residuals**2
        pooled = max(weights @ squares, 1e-24 * (weights @ sample.outcome**2), 1e-300) / (weights @ expected)
        # A row that is expected to be nearly exact must not decide the kurtosis by itself.
        relative = squares / pooled / np.maximum(expected, np.average(expected, weights=weights))
        first, second = (np.average(relative**power, weights=weights) for power in (1, 2))
        kurtosis = second / max(first**2, 1e-300)
        prior = SETTINGS.prior_rows * max(kurtosis - 1, 1.0) * np.mean(weights * expected)
        observed = (weights * squares) @ at.splines + prior * pooled
        model = cls(family, observed / ((weights * expected) @ at.splines + prior))
        if (clusters := cluster_codes(sample)) is None:
            return model
        pearson = residuals / np.sqrt(model.variance(sample, at))
        correlation = cluster_covariance(pearson, weights / sampling, clusters)
        return replace(model, correlation=min(correlation, 0.99))

    def variance(self, block: Block, at: AtCurve) -> Array:
        """(n,): of each row's outcome."""
        return _undispersed(self.family, block, at) * (at.splines @ self.dispersion)

    def of_moment(self, rows: Rows, predictor: Predictor) -> MomentNoise:
        def sums(block: Block) -> tuple[Array]:
            at = predictor(block)
            return (at.design.gram(block.weights**2 * self.variance(block, at)),)

        def scores(block: Block) -> Array:
            at = predictor(block)
            return at.design.dense(block.weights * np.sqrt(self.variance(block, at)))

        (independent,) = rows.sum(sums)
        clustered = clustered_gram(rows, scores) if self.correlation else 0.0
        return MomentNoise(independent, (1 - self.correlation) * independent + self.correlation * clustered)


def _undispersed(family: Family, block: Block, at: AtCurve) -> Array:
    return family.variance(family.mean(at.baseline)) * block.relative_variance
