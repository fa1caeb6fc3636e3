"""Normal models of the dose, alone and given the confounders, and the stabilised weights that they imply."""

from dataclasses import dataclass

import numpy as np

from e2bstat.rows.blocks import Array, Block, Rows


@dataclass(frozen=True)
class NormalDose:
    """The standardised dose is N(0, v) alone, and N(design @ coefficients, residual_variance) given x.

    Both variances are unbiased, as from `lm`. As `WeightEquations`, its parameters are the coefficients, the
    residual variance, and the marginal mean and variance.
    """

    centre: Array  # of the dose and then the confounders
    dose_scale: float
    whitening: Array  # (confounders, rank): makes them uncorrelated, with variance one
    coefficients: Array  # of the whitened confounders; the intercept is zero
    unexplained: float  # the share of the dose's variance
    total: int  # the rows, and so the sum of the sample weights
    count: int  # the rows of positive weight

    @classmethod
    def fit(cls, rows: Rows) -> "NormalDose":
        """Weighted least squares, in two passes. Constant and redundant columns are ignored."""
        origin = _stacked(rows.sample(1))[0]  # Sums about a row are exactly zero for a constant column.
        shift, count = rows.sum(
            lambda block: (
                block.sample_weights @ (_stacked(block) - origin),
                np.sum(block.sample_weights > 0),
            )
        )
        centre = origin + shift / len(rows)

        def products(block: Block) -> tuple[Array]:
            scaled = (_stacked(block) - centre) * np.sqrt(block.sample_weights)[:, None]
            return (scaled.T @ scaled,)

        covariance = rows.sum(products)[0] / len(rows)
        scales = np.sqrt(np.diag(covariance))
        inverse = np.divide(1, scales, out=np.zeros_like(scales), where=scales > 1e-14 * np.abs(centre))[1:]
        values, vectors = np.linalg.eigh(covariance[1:, 1:] * inverse * inverse[:, None])
        kept = values > 1e-11
        whitening = inverse[:, None] * vectors[:, kept] / np.sqrt(values[kept])
        coefficients = covariance[0, 1:] @ whitening / scales[0]
        unexplained = float(1 - coefficients @ coefficients)
        return cls(centre, scales[0], whitening, coefficients, unexplained, len(rows), int(count))

    @property
    def residual_df(self) -> int:
        return self.count - len(self.coefficients) - 1

    @property
    def residual_variance(self) -> float:
        return self.unexplained * self.count / self.residual_df

    @property
    def marginal_variance(self) -> float:
        return self.count / (self.count - 1)

    def standardise(self, block: Block) -> tuple[Array, Array]:
        """The dose, (n,), and the whitened confounders, (n, rank)."""
        dose = (block.dose - self.centre[0]) / self.dose_scale
        return dose, (block.confounders - self.centre[1:]) @ self.whitening

    def log_weights(self, block: Block) -> Array:
        """(n,): log f(a) − log f(a | x), up to a constant."""
        dose = (block.dose - self.centre[0]) / self.dose_scale
        residual = dose - (block.confounders - self.centre[1:]) @ (self.whitening @ self.coefficients)
        return (residual**2 / self.residual_variance - dose**2 / self.marginal_variance) / 2

    @property
    def jacobian(self) -> Array:
        # With a whitened design and centred residuals, the equations do not interact.
        return -self.total * np.eye(len(self.coefficients) + 4)

    def scores(self, block: Block) -> Array:
        dose, design, residual = self._parts(block)
        spread = residual**2 * self.count / self.residual_df - self.residual_variance
        parts = [design * residual[:, None], spread, dose, (dose**2 - 1) * self.marginal_variance]
        return np.column_stack(parts) * block.sample_weights[:, None]

    def log_weight_gradient(self, block: Block) -> Array:
        dose, design, residual = self._parts(block)
        given, alone = residual / self.residual_variance, dose / self.marginal_variance
        return np.column_stack([-design * given[:, None], -(given**2) / 2, alone, alone**2 / 2])

    def _parts(self, block: Block) -> tuple[Array, Array, Array]:
        dose, confounders = self.standardise(block)
        return (
            dose,
            np.column_stack([np.ones(len(block)), confounders]),
            dose - confounders @ self.coefficients,
        )


def _stacked(block: Block) -> Array:
    return np.column_stack([block.dose, block.confounders])
