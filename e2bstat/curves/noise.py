"""A model of the noise about a curve: steadier than the squared residuals, and as large on average."""

from dataclasses import dataclass, field, replace

import numpy as np

from e2bstat.curves.banded import Banded
from e2bstat.curves.basis import Basis
from e2bstat.curves.family import Family
from e2bstat.curves.settings import SETTINGS
from e2bstat.data.design import cluster_codes, clustered_gram, shared_variance
from e2bstat.data.rows import ABSENT, Array, Block, Rows


@dataclass(frozen=True)
class CurveNoise:
    """A row's variance is its family's at the curve, times its own `noise`, times a level along the dose."""

    basis: Basis
    family: Family
    coefficients: Array  # of the curve
    levels: Array  # coefficients too
    share: float  # of the variance, that rows of one cluster have in common
    # The covariance of the moment if rows were independent. A few large weights can be most of it.
    independent: Array = field(default_factory=lambda: ABSENT)

    @classmethod
    def fit(
        cls, sample: Block, basis: Basis, family: Family, coefficients: Array, used: float
    ) -> "CurveNoise":
        """`used` is the share of the residuals' degrees of freedom that fitting has taken."""
        # A row that was barely followed has a huge square, and little to say about the others' noise.
        # Sampling weights count twice, as in the moment's variance, since they may follow the outcome.
        design, sampling = basis.banded(sample), sample.per_time(sample.sample_weights)
        weights = sample.weights * sampling / sample.known_noise
        means = family.mean(design @ coefficients)
        residuals = (sample.unconfounded - means) / np.sqrt(max(1 - used, 0.2))
        expected, squares = family.variance(means) * sample.relative_noise, residuals**2
        overall = max(weights @ squares, 1e-24 * (weights @ sample.outcome**2), 1e-300) / (weights @ expected)
        # A row that is expected to be nearly exact must not decide the kurtosis by itself.
        relative = squares / overall / np.maximum(expected, np.average(expected, weights=weights))
        kurtosis = np.average(relative**2, weights=weights) / max(
            np.average(relative, weights=weights) ** 2, 1e-300
        )
        borrowed = SETTINGS.borrowed * max(kurtosis - 1, 1.0) * np.mean(weights * expected)
        levels = ((weights * squares) @ design + borrowed * overall) / (
            (weights * expected) @ design + borrowed
        )
        clusters, share = cluster_codes(sample), 0.0
        if clusters is not None:
            standardised = residuals / np.sqrt(expected * (design @ levels))
            share = min(shared_variance(standardised, weights / sampling, clusters), 0.99)
        return cls(basis, family, coefficients, levels, share)

    def variance(self, block: Block, design: Array | Banded) -> Array:
        """(n,), from the basis at the block's rows."""
        means = self.family.mean(design @ self.coefficients)
        return self.family.variance(means) * block.relative_noise * (design @ self.levels)

    def over(self, rows: Rows) -> "CurveNoise":
        """With what it comes to over all the rows."""

        def sums(block: Block) -> tuple[Array]:
            design = self.basis.banded(block)
            return (design.gram(block.weights**2 * self.variance(block, design)),)

        return replace(self, independent=rows.sum(sums)[0])

    def of_moment(self, rows: Rows) -> Array:
        own = self.independent
        return (1 - self.share) * own + self.share * clustered_gram(rows, self._scores) if self.share else own

    def _scores(self, block: Block) -> Array:
        design = self.basis.banded(block)
        return design.dense(block.weights * np.sqrt(self.variance(block, design)))
