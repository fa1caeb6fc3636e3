"""The bias from an omitted confounder, after Cinelli and Hazlett (2020) and Chernozhukov and others (2022).

Given the measured confounders x, its mean is taken to be linear in r = (h(a) − E[h(A) | x]) / σh, and it adds
to the outcome on a scale where the mean has the slope s(a, x). The bias in the curve at a is then

    ±t E[s(a, X) r] − t² E[s′(a, X) (1 + r²)] / 2,   where t = σy √(R²y R²a / (1 − R²a)) / √E[s(A, X)²],

exactly on the outcome's own scale, and to second order on a link's. The bound is the largest over those two
scales, and over h: the dose or its normal score.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.special import ndtri

from e2bstat.curves.basis import Basis
from e2bstat.curves.family import Family
from e2bstat.curves.intercepts import Columns, CrossProducts, effects_beside
from e2bstat.estimands.benchmarks import Benchmark, measure_benchmarks, nonlinear_terms
from e2bstat.estimands.settings import SETTINGS
from e2bstat.inference.covariance import MAX_LEVERAGE
from e2bstat.inference.rubin import pool_errors
from e2bstat.records.fit import Fit
from e2bstat.rows.blocks import Array, Block, Rows
from e2bstat.rows.keys import draw

Predictor = Callable[[Block, Array], Array]  # each row's linear predictor at its entry of the doses


@dataclass(frozen=True)
class BiasScale:
    """The bound on the bias of one contrast, as a function of the bias factor k = √(R²y R²a / (1 − R²a))."""

    dose: float
    reference: float
    linear: Array  # the coefficient of k, under each model of the confounder
    quadratic: Array  # and that of k²
    error: float  # the standard error of the bound's logarithm
    benchmarks: tuple[Benchmark, ...]

    def bias(self, k: Array) -> Array:
        """The largest bias that a confounder with bias factor `k` could cause."""
        finite = np.minimum(k, 1e100)[..., None]
        bounds = finite * self.linear + finite**2 * self.quadratic
        return np.where(np.isfinite(k), bounds.max(axis=-1), np.inf)

    def strength(self, bias: float) -> float:
        """The least bias factor that could cause this `bias`."""
        return 2 * bias / (np.max(self.linear + np.sqrt(self.linear**2 + 4 * self.quadratic * bias)) + 1e-300)

    @classmethod
    def pooled(cls, fits: Sequence["BiasScale"]) -> "BiasScale":
        """The mean over imputed data sets, with its standard error by Rubin's rules."""
        logs = [np.log([fit.linear.max() + 1e-300]) for fit in fits]
        loadings, _ = pool_errors(logs, [np.array([[fit.error]]) for fit in fits], np.array([np.inf]))
        linear, quadratic = np.mean([[fit.linear, fit.quadratic] for fit in fits], axis=0)
        r2 = [{term.name: (term.r2_dose, term.r2_outcome) for term in fit.benchmarks} for fit in fits]
        names = [name for name in r2[0] if all(name in part for part in r2)]
        means = (Benchmark(name, *np.mean([part[name] for part in r2], axis=0).tolist()) for name in names)
        error = float(np.linalg.norm(loadings))
        return cls(fits[0].dose, fits[0].reference, linear, quadratic, error, tuple(means))


def bias_scale(
    fit: Fit, modelled: Fit | None, dose: float, reference: float, population: Columns
) -> BiasScale:
    """The bound for the contrast of `dose` with `reference`, in the notation at the top of this file.

    `modelled` is a fit with an outcome model, or None if `fit` adjusts for no confounder. The curve averages
    the rows with the weights `population`, but the confounder's strength is that in all the rows.
    """
    rows, family, predictor = _outcome_regression(fit, modelled)
    sample, pair, basis = draw(rows, SETTINGS.benchmark_rows), np.array([dose, reference]), fit.curve.basis
    is_line, n = fit.analysis.curve == "linear", len(rows)
    h = partial(_dose_scales, None if is_line else np.sort(sample.dose))
    dose_residuals = _dose_residuals(rows, sample, h, adjusted=modelled is not None)
    h_of_sample = h(sample.dose)
    h_at_pair = _projected_on_basis(basis, sample, h_of_sample, pair)

    def squared_residuals(block: Block) -> Array:
        """The outcome's, rescaled to complete follow-up, and then the dose's on each scale."""
        residuals = block.outcome - family.mean(predictor(block, basis.doses_of(block)))
        return np.column_stack([residuals**2 / block.known_variance, dose_residuals(block) ** 2])

    (squares,) = rows.sum(lambda block: (block.sample_weights @ squared_residuals(block),))
    mean_squares = np.maximum(squares / n, 1e-300)
    if not mean_squares[1] > 1e-12 * sample.dose.var():
        raise ValueError(f"The confounders determine {fit.analysis.dose}, so no other can explain any of it.")
    # Correct for the degrees of freedom of the nonlinear terms. Those of the slopes cancel in σy / σh.
    adjustment = modelled and modelled.weighting.adjustment
    leverage = np.clip(adjustment.flexibility, 0, MAX_LEVERAGE) if adjustment else np.zeros(2)
    var_y, var_h = mean_squares[0] / (1 - leverage[0]), mean_squares[1:] / (1 - leverage[1])

    def link_moments(block: Block) -> tuple[Array, float]:
        """The sums behind E[s r] and E[s′ (1 + r²)] / 2, as differences between the doses, and E[s²]."""
        weights, expected = block.sample_weights * population(block), h(block.dose) - dose_residuals(block)
        terms = []
        for at, h_at in zip(pair, h_at_pair, strict=True):
            r, eta = (h_at - expected) / np.sqrt(var_h), predictor(block, np.full(len(block), at))
            slopes, curvatures = weights * family.slope(eta), weights * family.curvature(eta)
            terms.append([slopes @ r, curvatures @ (1 + r**2) / 2])
        observed = predictor(block, basis.doses_of(block))
        return np.diff(terms, axis=0)[0], block.sample_weights @ family.slope(observed) ** 2

    linear, quadratic = np.abs(h_at_pair[0] - h_at_pair[1]) * np.sqrt(var_y / var_h), np.zeros(len(var_h))
    if not (is_line and fit.curve.link == "identity"):  # for least squares, the bound needs no model
        (first, second), mean_s2 = (np.abs(total) / n for total in rows.sum(link_moments))
        linear = np.r_[linear, first * np.sqrt(var_y / mean_s2)]
        quadratic = np.r_[quadratic, second * var_y / mean_s2]
    worst = int(linear.argmax()) % len(var_h)  # the scale of the dose that gives the largest bound

    def influence(block: Block) -> Array:
        """On the bound's logarithm, through σy / σh."""
        ratios = squared_residuals(block) / mean_squares
        return ((ratios[:, 0] - ratios[:, 1 + worst]) * block.sample_weights / (2 * n))[:, None]

    error = np.sqrt(max(fit.study.design.covariance(rows, influence).item(), 0.0))
    gcv = np.array([var_h[worst], var_y]) / (1 - leverage[::-1])  # the errors of prediction
    benchmarks = measure_benchmarks(sample, fit.study.labels, h_of_sample[:, worst], gcv) if modelled else ()
    return BiasScale(dose, reference, linear, quadratic, float(error), benchmarks)


def _outcome_regression(fit: Fit, modelled: Fit | None) -> tuple[Rows, Family, Predictor]:
    """The built-in outcome model and its rows, or without one, the curve plus any fixed effects."""
    if modelled is not None:
        rows, adjustment = modelled.weighting.rows, modelled.weighting.adjustment
        assert adjustment is not None
        rows, model = adjustment.built_in(rows)
        return rows, model.family, model.linear_predictor
    rows, basis, params = fit.study.rows, fit.curve.basis, fit.curve.params
    effects = effects_beside(rows, fit.curve.link, lambda block: basis(basis.doses_of(block)) @ params)
    return rows, fit.curve.scale, lambda block, doses: basis(doses) @ params + effects(block)


def _projected_on_basis(basis: Basis, sample: Block, values: Array, doses: Array) -> Array:
    """The least-squares fit of `values` on the basis, at `doses`: a curve shows only that much bias."""
    roots = np.sqrt(sample.sample_weights)[:, None]
    design = basis(sample.dose) * roots
    norms = np.linalg.norm(design, axis=0) + 1e-300
    centre = np.average(values, axis=0, weights=sample.sample_weights)
    coefficients = np.linalg.lstsq(design / norms, (values - centre) * roots, 1e-10)[0]
    return centre + basis(doses) / norms @ coefficients


def _dose_scales(ordered: Array | None, doses: Array) -> Array:
    """The choices of h, as columns: the doses and, given an `ordered` sample of them, their normal scores."""
    if ordered is None:
        return doses[:, None]
    ranks = (ordered.searchsorted(doses, "left") + ordered.searchsorted(doses, "right") + 1) / 2
    return np.column_stack([doses, ndtri(ranks / (len(ordered) + 1))])


def _dose_residuals(rows: Rows, sample: Block, h: Callable[[Array], Array], *, adjusted: bool) -> Columns:
    """h(A) − E[h(A) | x], from regressions on a curve in the expected dose, and then on the confounders.

    One joint regression would undo the shrinkage in the outcome model's expected dose.
    """

    def residuals(predictors: Columns, responses: Columns = lambda block: h(block.dose)) -> Columns:
        def columns(block: Block) -> Array:
            return np.hstack([predictors(block), responses(block)])

        products = CrossProducts.of(rows, columns, lambda block: block.sample_weights)
        factors = products.residual_factors(predictors(sample.take(slice(1))).size)
        return lambda block: products.within(block) @ factors

    if not adjusted:
        return residuals(lambda block: np.empty((len(block), 0)))
    nonlinear = nonlinear_terms(sample.expected_dose)
    first = residuals(lambda block: np.column_stack([block.expected_dose, nonlinear(block.expected_dose)]))
    return residuals(lambda block: block.confounders, first)
