"""Stabilised inverse probability weights, f(a) / f(a | x), from normal linear models."""

from dataclasses import dataclass

import numpy as np

from e2bstat.inputs.study import Study
from e2bstat.rows.blocks import Array, Block, Rows
from e2bstat.weights.equations import Normalisation, Stacked, tilt
from e2bstat.weights.interface import Method, Task, Weighting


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
    unexplained: float  # 1 − R²
    total: int  # the rows, and so the sum of the sample weights
    nobs: int  # the rows of positive weight

    @classmethod
    def fit(cls, rows: Rows) -> "NormalDose":
        """Weighted least squares, in two passes. Constant and redundant columns are ignored."""
        origin = _stacked(rows.sample(1))[0]  # Sums about a row are exactly zero for a constant column.

        def sums(block: Block) -> tuple[Array, np.integer]:
            return block.sample_weights @ (_stacked(block) - origin), np.count_nonzero(block.sample_weights)

        shift, nobs = rows.sum(sums)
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
        return cls(centre, scales[0], whitening, coefficients, unexplained, len(rows), int(nobs))

    @property
    def residual_df(self) -> int:
        return self.nobs - len(self.coefficients) - 1

    @property
    def residual_variance(self) -> float:
        return self.unexplained * self.nobs / self.residual_df

    @property
    def marginal_variance(self) -> float:
        return self.nobs / (self.nobs - 1)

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
        # With a whitened design and centred residuals, the Jacobian is diagonal.
        return -self.total * np.eye(len(self.coefficients) + 4)

    def scores(self, block: Block) -> Array:
        dose, design, residual = self._regression(block)
        variance = residual**2 * self.nobs / self.residual_df - self.residual_variance
        parts = [design * residual[:, None], variance, dose, (dose**2 - 1) * self.marginal_variance]
        return np.column_stack(parts) * block.sample_weights[:, None]

    def log_weight_gradient(self, block: Block) -> Array:
        dose, design, residual = self._regression(block)
        given_x, marginal = residual / self.residual_variance, dose / self.marginal_variance
        return np.column_stack([-design * given_x[:, None], -(given_x**2) / 2, marginal, marginal**2 / 2])

    def _regression(self, block: Block) -> tuple[Array, Array, Array]:
        """The standardised dose, the design matrix with its intercept, and the residual."""
        dose, confounders = self.standardise(block)
        design = np.column_stack([np.ones(len(block)), confounders])
        return dose, design, dose - confounders @ self.coefficients


def weigh(task: Task) -> Weighting:
    """The weights, with the dose model's estimating equations stacked on that of their normalisation."""
    refuse_base_weights(task.study, "ipw")
    model = fit_dose_model(task.study, "ipw")
    rows = tilt(task.study.rows, model.log_weights)
    return Weighting(rows, Stacked.at(rows, model, Normalisation(len(rows))))


def fit_dose_model(study: Study, method: str) -> NormalDose:
    """The normal linear model of the dose. Raises if it has no residual variance or degrees of freedom."""
    model = NormalDose.fit(study.rows)
    if model.residual_df < 1:
        raise ValueError(
            f"method={method!r} fits {len(model.coefficients) + 1} coefficients to the dose, and has only "
            f"{model.nobs} rows. Use fewer confounders."
        )
    if model.unexplained < 1e-10:
        raise ValueError(
            f"The confounders determine the dose {study.labels.dose!r} exactly, so method={method!r} has no "
            "rows to compare. Leave out the confounders that the dose was computed from."
        )
    return model


def refuse_base_weights(study: Study, method: str) -> None:
    """Raise if the study has base weights, which only a balancing method can use."""
    if study.has_base_weights:
        raise ValueError(
            f"base_weights are a starting point for balancing, which method={method!r} does not do. "
            "Pass survey weights as sample_weights, or use method='entropy-sw'."
        )


def _stacked(block: Block) -> Array:
    """(n, 1 + p): the dose and then the confounders."""
    return np.column_stack([block.dose, block.confounders])


METHOD = Method(
    weigh,
    "stabilised inverse probability weighting",
    "We used stabilised inverse probability weights, from a normal linear model of the dose.",
    papers=("Robins et al., 2000",),
)
