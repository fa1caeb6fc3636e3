"""The fitted built-in model: each row's curve, and the posterior error of sums of them."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.linalg import blas

from e2bstat.curves.basis import Basis
from e2bstat.curves.family import FAMILIES, Family
from e2bstat.outcome.builtin.evidence import Evidence
from e2bstat.outcome.builtin.feature_map import FeatureMap, weighted_sums
from e2bstat.outcome.builtin.regression import Likelihood
from e2bstat.outcome.builtin.settings import SETTINGS, TREES
from e2bstat.outcome.builtin.terms import Design, Features, Loadings
from e2bstat.outcome.interface import OutcomeModel
from e2bstat.rows.blocks import Array, Block


@dataclass(frozen=True)
class Posterior:
    """It holds no rows but those of the first draw, which the kernel keeps."""

    read: FeatureMap
    basis: Basis
    design: Design
    likelihood: Likelihood
    evidence: Evidence
    rows: float  # the effective sample size that it was fitted to

    @property
    def average_scale(self) -> Family:
        """On which the population's curve is a spline: the outcome's, where confounding is subtracted."""
        return FAMILIES["gaussian"]

    @cached_property
    def model(self) -> OutcomeModel:
        mixing = self._collapsed[0].copy()
        mixing[0] += self.likelihood.level
        return OutcomeModel(self.basis, mixing, self.likelihood.noise.family, self.likelihood.ceiling)

    @property
    def loadings(self) -> Loadings:
        return self._collapsed[1]

    @cached_property
    def df_share(self) -> float:
        """The share of the rows' degrees of freedom that the terms with confounders took."""
        parts = self.design.parts(self.evidence.edf)
        return sum(part.sum() for kind, _, part in parts if kind.features != "one") / self.rows

    @cached_property
    def product_bias(self) -> float:
        """The standard error of the bias in a slope on the dose's normal score, on the link's scale.

        That bias is the covariance of the two models' errors, over the dose's residual variance (Robinson
        1988). Each model's mean square error is its residual variance times its degrees of freedom over n.
        """
        dose, trees = self.read.dose_model, self.read.trees and self.read.trees.boosted[0]
        error = self.design.nonlinear_df(self.evidence.edf) / self.rows
        error += TREES.systematic * trees.error if trees else 0.0
        bound = float(np.sqrt(self.evidence.noise * error * dose.error))
        return SETTINGS.error_correlation * bound / dose.noise

    @property
    def shared(self) -> float:
        """The variance of a cluster's random intercept, over the residual variance."""
        return self.likelihood.noise.shared

    def with_row_curves(self, block: Block) -> Block:
        """The block with its `row_curves` and its `expected_dose`, a standardised normal score."""
        own, expected = self.read.sums(block, self.loadings)
        return replace(block, row_curves=own.T, expected_dose=expected)

    def noise(self, own: Array, typical: Array) -> Array:
        """The variance of outcomes whose means are `own`, over that of outcomes whose means are `typical`."""
        noise = self.likelihood.noise
        variance = noise.family.variance if noise.spread is None else noise.spread.variance
        # Interpolation can take an average out of the outcome's range.
        typical = np.clip(typical, noise.family.lower, noise.family.upper)
        return np.clip(variance(own) / variance(typical), 1e-3, 1e3)

    def errors(self, sample: Block) -> Array:
        """(r, n): the error in the rows' confounding is these times r independent standard normals.

        The sample stands for the population.
        """
        features, sample = self.with_features(sample)
        at_rows, average = self.basis.at_rows(sample), self._average(features, self._across(sample))
        own = self.design.matrix(features, at_rows * self._slopes(sample, sample.dose)[:, None])
        # In place, since the matrix is large; and the root is triangular, which halves the work.
        errors = blas.dgemm(-1.0, at_rows.T, average.T, 1.0, own.T, trans_a=True, overwrite_c=True)
        root = self.evidence.root
        return blas.dtrmm(1.0, root, errors, side=1, lower=True, trans_a=True, overwrite_b=True).T

    def sum_errors(self, sample: Block) -> "SumErrors":
        return SumErrors(self, *self.with_features(sample))

    def average_errors(self, features: Features, sample: Block) -> Array:
        """(r + 1, basis.size): of the mean curve of these rows, in the normals of `sum_errors`."""
        basis, root, score = self.basis, self.evidence.root, self.read.dose_model.score
        slopes, now = self._across(sample), score(sample.dose)
        biased = (score(basis.sites) * slopes.sum(axis=0) - now @ slopes) @ basis.interpolation.T
        return np.vstack([root @ self._average(features, slopes), self.product_bias * biased])

    def with_features(self, sample: Block, features: Features | None = None) -> tuple[Features, Block]:
        """The rows' features, and the rows with their `row_curves`."""
        features = features or self.read(sample)
        return features, replace(sample, row_curves=weighted_sums(self.loadings, features, len(sample)).T)

    def _across(self, sample: Block) -> Array:
        """(n, places): the link's slope times each row's share. Under the identity, one column serves all."""
        shares, family = (sample.sample_weights / sample.sample_weights.sum())[:, None], self.model.family
        if family.link_name == "identity":
            return shares
        return shares * family.slope(self.model.linear_predictors(sample, self.basis.sites))

    def _average(self, features: Features, slopes: Array) -> Array:
        """(columns, k): the derivative of the population's curve in the coefficients."""
        basis = self.basis
        return self.design.averaged(features, basis(basis.sites), slopes) @ basis.interpolation.T

    def _slopes(self, sample: Block, doses: Array) -> Array:
        """Of each row's mean outcome at its entry of `doses`, in the sum of the terms."""
        return self.model.family.slope(self.model.linear_predictor(sample, doses))

    @cached_property
    def _collapsed(self) -> tuple[Array, Loadings]:
        return self.design.collapsed(self.evidence.mean)


@dataclass(frozen=True)
class SumErrors:
    """The errors in k weighted sums of mean outcomes over a sample, at a dose for each row.

    Each is (r + 1, k): loadings on the normals of `Posterior.errors`, and last on that of the product bias.
    """

    posterior: Posterior
    features: Features
    sample: Block

    def __call__(self, doses: Array, weights: Array, scales: Array | float = 1.0) -> tuple[Array, Array]:
        return self.own(doses, weights), self.average(doses, weights, scales)

    def own(self, doses: Array, weights: Array) -> Array:
        """Of sums of the rows' own means."""
        posterior, basis = self.posterior, self.posterior.basis
        at_rows, sloped = basis(doses), weights * posterior._slopes(self.sample, doses)[:, None]
        errors = posterior.evidence.root @ (posterior.design.matrix(self.features, at_rows) @ sloped)
        # On the basis, as in the average: the score itself follows ranks, so its slope is mostly noise.
        scores = posterior.product_bias * basis.interpolation @ posterior.read.dose_model.score(basis.sites)
        return np.vstack([errors, (at_rows - basis(self.sample.dose)) @ scores @ sloped])

    def average(self, doses: Array, weights: Array, scales: Array | float = 1.0) -> Array:
        """Of sums of the population's mean, with each row's weights times its entry of `scales`."""
        return self.of_curve @ (self.posterior.basis(doses).T * scales @ weights)

    @cached_property
    def of_curve(self) -> Array:
        return self.posterior.average_errors(self.features, self.sample)
