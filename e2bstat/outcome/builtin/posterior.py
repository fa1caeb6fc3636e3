"""The fitted built-in model: each row's own curve, and how wrong its confounding may be."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.linalg import blas

from e2bstat.curves.basis import Basis
from e2bstat.data.rows import Array, Block
from e2bstat.outcome.builtin.evidence import Evidence
from e2bstat.outcome.builtin.reader import Reader, weighed
from e2bstat.outcome.builtin.regression import Likelihood
from e2bstat.outcome.builtin.terms import Design, Features, Loadings
from e2bstat.outcome.interface import OutcomeModel


@dataclass(frozen=True)
class Posterior:
    """It holds no rows but those of the first draw, which the kernel keeps."""

    read: Reader
    basis: Basis
    design: Design
    likelihood: Likelihood
    evidence: Evidence
    rows: float  # how many independent rows it was fitted to, in effect

    @cached_property
    def model(self) -> OutcomeModel:
        mixing = self._collapsed[0].copy()
        mixing[0] += self.likelihood.level
        return OutcomeModel(self.basis, mixing, self.likelihood.noise.family, self.likelihood.ceiling)

    @property
    def loadings(self) -> Loadings:
        return self._collapsed[1]

    @cached_property
    def used(self) -> float:
        """The share of the rows' degrees of freedom that the terms with confounders took."""
        parts = self.design.parts(self.evidence.freedom)
        return sum(part.sum() for kind, _, part in parts if kind.features != "one") / self.rows

    @property
    def shared(self) -> float:
        """The variance of a cluster's shock, over that of a row's own noise."""
        return self.likelihood.noise.shared

    @property
    def surprise(self) -> Callable[[Block], Array]:
        return self.read.dose_model.surprise

    def standardised(self, block: Block) -> Array:
        """(p, n): the confounders."""
        return self.read.confounders.standardised(block)

    def with_own_curves(self, block: Block) -> Block:
        """The block with its `own_curves` and its `expected_dose`, a standardised normal score."""
        own, expected = self.read.sums(block, self.loadings)
        return replace(block, own_curves=own.T, expected_dose=expected)

    def noise(self, own: Array, typical: Array) -> Array:
        """The variance of outcomes whose means are `own`, over that of outcomes whose means are `typical`."""
        noise = self.likelihood.noise
        variance = noise.family.variance if noise.spread is None else noise.spread.variance
        # Interpolation can take an average out of the outcome's range.
        return np.clip(
            variance(own) / variance(np.clip(typical, noise.family.lower, noise.family.upper)), 1e-3, 1e3
        )

    def errors(self, sample: Block) -> Array:
        """(r, n): the error in the rows' confounding is these times r independent standard normals.

        The sample stands for the population.
        """
        features, sample = self.with_features(sample)
        at_rows, average = self.basis.at_rows(sample), self._average(features, sample)
        own = self.design.matrix(features, at_rows * self._slopes(sample, sample.dose)[:, None])
        # In place, since the matrix is large; and the root is triangular, which halves the work.
        errors = blas.dgemm(-1.0, at_rows.T, average.T, 1.0, own.T, trans_a=True, overwrite_c=True)
        return blas.dtrmm(
            1.0, self.evidence.root, errors, side=1, lower=True, trans_a=True, overwrite_b=True
        ).T

    def sum_errors(self, sample: Block) -> Callable[..., tuple[Array, Array]]:
        """In the normals of `errors`, (r, k) each: of k weighted sums of mean outcomes, at a dose for each row.

        The first sums the rows' own means. The second sums the population's, with the weights times `scales`.
        """
        features, sample = self.with_features(sample)
        average, root = self._average(features, sample), self.evidence.root

        def errors(doses: Array, weights: Array, scales: Array | float = 1.0) -> tuple[Array, Array]:
            at_rows = self.basis(doses)
            own = self.design.matrix(features, at_rows * self._slopes(sample, doses)[:, None]) @ weights
            return root @ own, root @ (average @ (at_rows.T * scales @ weights))

        return errors

    def with_features(self, sample: Block, eigenfunctions: Array | None = None) -> tuple[Features, Block]:
        """The rows' features, and the rows with their `own_curves`."""
        features = self.read(sample, eigenfunctions)
        return features, replace(sample, own_curves=weighed(self.loadings, features, len(sample)).T)

    def _average(self, features: Features, sample: Block) -> Array:
        """(columns, k): the derivative of the population's curve in the coefficients."""
        basis, model = self.basis, self.model
        slopes = (sample.sample_weights / sample.sample_weights.sum())[:, None]
        if model.family.link_name != "identity":  # under which one column serves all the places
            slopes = slopes * model.family.slope(model.linked_across(sample, basis.places))
        return self.design.averaged(features, basis(basis.places), slopes) @ basis.interpolation.T

    def _slopes(self, sample: Block, doses: Array) -> Array:
        """Of each row's mean outcome at its entry of `doses`, in the sum of the terms."""
        return self.model.family.slope(self.model.linked(sample, doses))

    @cached_property
    def _collapsed(self) -> tuple[Array, Loadings]:
        return self.design.collapsed(self.evidence.mean)
