"""The outcome model's working covariance: a variance function, and correlations in repeats and clusters."""

from dataclasses import dataclass, replace

import numpy as np

from e2bstat.curves.family import Family
from e2bstat.curves.projection import without_effects
from e2bstat.curves.scoring import FisherScoring
from e2bstat.outcome.builtin.effects import residual_df_share
from e2bstat.outcome.builtin.loops import add_cluster_means
from e2bstat.outcome.builtin.settings import SETTINGS
from e2bstat.rows.blocks import Array, Block
from e2bstat.rows.design import cluster_codes, cluster_covariance
from e2bstat.rows.keys import row_keys
from e2bstat.rows.ranks import RankTransform, cosine_basis


@dataclass(frozen=True)
class VarianceFunction:
    """Under the identity link: smooth in the fitted value, the dose and the expected dose."""

    fitted: RankTransform
    dose: RankTransform
    expected: RankTransform
    coefficients: Array

    @classmethod
    def fit(cls, fitted: Array, residuals: Array, sample: Block, dose: RankTransform) -> "VarianceFunction":
        """A ridge gamma regression of the absolute residuals, which outliers move less than squares."""
        spread = cls(RankTransform.fit(fitted), dose, RankTransform.fit(sample.expected_dose), np.zeros(9))
        features, weights = spread._features(fitted, sample), sample.sample_weights
        typical = np.average(np.abs(residuals), weights=weights) + 1e-8 * sample.outcome.std() + 1e-100
        information = (features * weights) @ features.T + SETTINGS.noise_rows * np.eye(len(features))
        for _ in (scoring := FisherScoring(spread.coefficients, np.inf, SETTINGS.steps)):
            relative = np.abs(residuals) / typical / np.exp(scoring.values @ features)
            score = features @ (weights * (relative - 1))
            scoring.advance(np.linalg.solve(information, score - SETTINGS.noise_rows * scoring.values))
        return replace(spread, coefficients=scoring.values + np.log(typical) * np.eye(len(features))[0])

    def size(self, fitted: Array, block: Block) -> Array:
        """The expected absolute residual."""
        return np.exp(self.coefficients @ self._features(fitted, block))

    def variance(self, fitted: Array) -> Array:
        """As far as it goes with the fitted value, up to a factor."""
        return np.exp(2 * self.coefficients[1:3] @ cosine_basis(self.fitted(fitted), 2))

    def _features(self, fitted: Array, block: Block) -> Array:
        doses = cosine_basis(self.dose(block.dose), 3), cosine_basis(self.expected(block.expected_dose), 3)
        return np.vstack([np.ones(len(block)), cosine_basis(self.fitted(fitted), 2), *doses])


@dataclass(frozen=True)
class Noise:
    family: Family
    spread: VarianceFunction | None = None
    repeated: float = 0.0  # the correlation of rows that have the same dose and confounders
    shared: float = 0.0  # the variance of a cluster's random intercept, over the residual variance
    informative: float = 1.0  # the sampling weights' design effect on the score, over Kish's

    @property
    def _follows_time(self) -> bool:
        """Whether follow-up is a row's precision, as for a rate. To the dose's model it is a weight."""
        return self.family.link_name != "identity"

    def variance(self, block: Block, means: Array) -> Array:
        """Up to a factor."""
        if self.spread is None:
            return self.family.variance(means) * (block.known_variance if self._follows_time else 1.0)
        return self.spread.size(means, block) ** 2

    def counts(self, sample: Block) -> Array:
        """Each row's weight in the likelihood. They sum to the effective sample size."""
        weights = sample.sample_weights
        weights = sampling = sample.per_time(weights) if self._follows_time else weights
        if self.repeated:
            cells = _cells(sample)
            weights = weights / (1 + self.repeated * (np.bincount(cells)[cells] - 1))
        design_effect = (weights @ sampling) / weights.sum() * self.informative
        return weights / design_effect * residual_df_share(sample)

    def whitened(self, matrix: Array, precision: Array, block: Block) -> Array:
        """The rows of `matrix`, in place, whitened as for generalised least squares."""
        roots = np.sqrt(precision)
        without_effects(block, matrix, precision)
        matrix *= roots.astype(matrix.dtype)
        if self.shared and (clusters := cluster_codes(block)) is not None:
            sizes = np.maximum(np.bincount(clusters, precision), 1e-300)
            pull = ((1 + self.shared * sizes) ** -0.5 - 1) / sizes
            add_cluster_means(matrix, clusters, roots, pull)
        return matrix

    def with_dependence(self, sample: Block, means: Array) -> "Noise":
        """With the correlations that the residuals show.

        Repeated rows that a merge made have a correlation of one, and count once. Real ones have none.
        """
        residuals = (sample.outcome - means) / np.sqrt(self.variance(sample, means))
        weights = sample.sample_weights
        total, cells = np.average(residuals**2, weights=weights) + 1e-300, _cells(sample)
        within = residuals - (np.bincount(cells, residuals) / np.bincount(cells))[cells]
        repeats = len(sample) - cells.max() - 1
        # The variance within cells of repeats, shrunk toward the total since a few cannot show it to be zero.
        own = (within @ within + total * SETTINGS.prior_df) / (repeats + SETTINGS.prior_df)
        # Weights that follow the outcome, as in a case-control study, are least where the score is most.
        sampling, scores = sample.per_time(weights), (sample.outcome - means) ** 2 + 1e-300
        effects = [np.average(sampling, weights=weights * each) for each in (scores, 1.0)]
        repeated = max(1 - own / total, 0.0) if repeats else 0.0
        noise = replace(self, repeated=repeated, informative=effects[0] / effects[1])
        clusters = cluster_codes(sample)
        if clusters is None:
            return noise
        _, once = np.unique(cells * (clusters.max() + 1) + clusters, return_index=True)
        shared = cluster_covariance(residuals[once], weights[once], clusters[once])
        return replace(noise, shared=shared / max(total - shared, 0.01 * total))


def _cells(sample: Block) -> Array:
    return np.unique(row_keys(sample, with_outcome=False), return_inverse=True)[1]
