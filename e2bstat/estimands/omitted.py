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
from e2bstat.estimands.benchmarks import Benchmark, bends_of, measure_benchmarks
from e2bstat.estimands.settings import SETTINGS
from e2bstat.inference.covariance import MAX_LEVERAGE
from e2bstat.inference.rubin import pool_errors
from e2bstat.records.fit import Fit
from e2bstat.rows.blocks import Array, Block, Rows
from e2bstat.rows.intercepts import Columns, CrossProducts, effects_beside
from e2bstat.rows.keys import draw

RowCurves = Callable[[Block, Array], Array]  # each row's mean at its entry of the doses, on a link's scale


@dataclass(frozen=True)
class BiasScale:
    """For one difference, under each model of the confounder. k stands for √(R²y R²a / (1 − R²a))."""

    dose: float
    reference: float
    linear: Array  # the coefficients of k in the bounds on the bias
    quadratic: Array  # and of its square
    error: float  # the standard error of a bound's logarithm
    benchmarks: tuple[Benchmark, ...]

    def bias(self, k: Array) -> Array:
        each = np.minimum(k, 1e100)[..., None]
        return np.where(
            np.isfinite(k), np.max(each * self.linear + each**2 * self.quadratic, axis=-1), np.inf
        )

    def strength(self, bias: float) -> float:
        """The inverse of `bias`."""
        return 2 * bias / (np.max(self.linear + np.sqrt(self.linear**2 + 4 * self.quadratic * bias)) + 1e-300)

    @classmethod
    def pooled(cls, each: Sequence["BiasScale"]) -> "BiasScale":
        """Over imputed data sets."""
        logs = [np.log([part.linear.max() + 1e-300]) for part in each]
        loadings, _ = pool_errors(logs, [np.array([[part.error]]) for part in each], np.array([np.inf]))
        linear, quadratic = np.mean([[part.linear, part.quadratic] for part in each], axis=0)
        named = [{one.name: (one.r2_dose, one.r2_outcome) for one in part.benchmarks} for part in each]
        names = [name for name in named[0] if all(name in part for part in named)]
        means = (Benchmark(name, *np.mean([part[name] for part in named], axis=0).tolist()) for name in names)
        return cls(
            each[0].dose, each[0].reference, linear, quadratic, float(np.linalg.norm(loadings)), tuple(means)
        )


def bias_scale(fit: Fit, modelled: Fit | None, dose: float, reference: float, among: Columns) -> BiasScale:
    """`modelled` has the outcome model of a fit that adjusts for confounders.

    The curve averages the rows with the factors `among`. The confounder's strength is that in all the rows.
    """
    rows, family, linked = _row_curves(fit, modelled)
    sample, pair = draw(rows, SETTINGS.benchmark_rows), np.array([dose, reference])
    straight = fit.analysis.curve == "linear"
    scales = partial(_dose_scales, None if straight else np.sort(sample.dose))
    surprises = _dose_residuals(rows, sample, scales, adjusted=modelled is not None)
    basis, asked = fit.curve.basis, _as_curve_shows(fit.curve.basis, sample, scales(sample.dose), pair)

    def squares(block: Block) -> Array:
        """Of the outcome's residual, as it would vary under full follow-up, and then of the dose's."""
        residuals = block.outcome - family.mean(linked(block, basis.doses_of(block)))
        return np.column_stack([residuals**2 / block.known_noise, surprises(block) ** 2])

    weighted = rows.sum(lambda block: (block.sample_weights @ squares(block),))[0]
    variances = np.maximum(weighted / len(rows), 1e-300)
    if not variances[1] > 1e-12 * sample.dose.var():
        raise ValueError(f"The confounders determine {fit.analysis.dose}, so no other can explain any of it.")
    # As in least squares, the slopes take alike from both. What else the models fitted is given back.
    adjustment = modelled and modelled.weighting.adjustment
    spent = np.clip(adjustment.flexibility, 0, MAX_LEVERAGE) if adjustment else np.zeros(2)
    noise = np.r_[variances[0] / (1 - spent[0]), variances[1:] / (1 - spent[1])]

    def on_link(block: Block) -> tuple[Array, float]:
        """The expectations in the bias, (2 orders, scales), as differences between the doses; and of s²."""
        weights, expected, terms = block.sample_weights, scales(block.dose) - surprises(block), []
        shares = weights * among(block)
        for at, scaled in zip(pair, asked, strict=True):
            r, now = (scaled - expected) / np.sqrt(noise[1:]), linked(block, np.full(len(block), at))
            terms.append([(shares * family.slope(now)) @ r, (shares * family.bend(now)) @ (1 + r**2) / 2])
        return np.diff(terms, axis=0)[0], weights @ family.slope(linked(block, basis.doses_of(block))) ** 2

    linear = np.abs(asked[0] - asked[1]) * np.sqrt(noise[0] / noise[1:])
    quadratic = np.zeros(len(linear))
    if not (straight and fit.curve.link == "identity"):  # for least squares, the bound needs no model
        (first, second), steepness = (np.abs(total) / len(rows) for total in rows.sum(on_link))
        linear = np.r_[linear, first * np.sqrt(noise[0] / steepness)]
        quadratic = np.r_[quadratic, second * noise[0] / steepness]
    worst, count = int(linear.argmax()) % asked.shape[1], len(rows)

    def influence(block: Block) -> Array:
        """On the logarithm of the bound, through the two variances."""
        shares = squares(block) / variances
        return ((shares[:, 0] - shares[:, 1 + worst]) * block.sample_weights / (2 * count))[:, None]

    error = np.sqrt(max(fit.study.design.covariance(rows, influence).item(), 0.0))
    errors = noise[[1 + worst, 0]] / (1 - spent[::-1])  # of prediction, by generalised cross-validation
    scaled = scales(sample.dose)[:, worst]
    benchmarks = measure_benchmarks(sample, fit.study.labels, scaled, errors) if modelled else ()
    return BiasScale(dose, reference, linear, quadratic, float(error), benchmarks)


def _row_curves(fit: Fit, modelled: Fit | None) -> tuple[Rows, Family, RowCurves]:
    """The built-in model's, with each row's expected dose; or else the curve itself, beside any effects."""
    if modelled is not None:
        rows, adjustment = modelled.weighting.rows, modelled.weighting.adjustment
        assert adjustment is not None
        rows, model = adjustment.built_in(rows, replaced=modelled.analysis.outcome_model is not None)
        return rows, model.family, model.linked
    rows, basis, params = fit.study.rows, fit.curve.basis, fit.curve.params
    effects = effects_beside(rows, fit.curve.link, lambda block: basis(basis.doses_of(block)) @ params)
    return rows, fit.curve.scale, lambda block, doses: basis(doses) @ params + effects(block)


def _as_curve_shows(basis: Basis, sample: Block, values: Array, doses: Array) -> Array:
    """A curve holds only what its basis can of the bias, as a step holds its mean over an interval."""
    roots = np.sqrt(sample.sample_weights)[:, None]
    design = basis(sample.dose) * roots
    sizes = np.linalg.norm(design, axis=0) + 1e-300
    centre = np.average(values, axis=0, weights=sample.sample_weights)
    return (
        centre + basis(doses) / sizes @ np.linalg.lstsq(design / sizes, (values - centre) * roots, 1e-10)[0]
    )


def _dose_scales(ordered: Array | None, doses: Array) -> Array:
    """The doses and, given an `ordered` sample of them, their normal scores."""
    if ordered is None:
        return doses[:, None]
    ranks = (ordered.searchsorted(doses, "left") + ordered.searchsorted(doses, "right") + 1) / 2
    return np.column_stack([doses, ndtri(ranks / (len(ordered) + 1))])


def _dose_residuals(
    rows: Rows, sample: Block, scales: Callable[[Array], Array], *, adjusted: bool
) -> Columns:
    """On each scale, given a curve in the outcome model's expected dose, and then the confounders' slopes.

    Fitted together, the two would undo that model's shrinkage.
    """

    def doses(block: Block) -> Array:
        return scales(block.dose)

    def less(known: Columns, responses: Columns) -> Columns:
        products = CrossProducts.of(
            rows,
            lambda block: np.hstack([known(block), responses(block)]),
            lambda block: block.sample_weights,
        )
        factors = products.residual_factors(known(sample.take(slice(1))).size)
        return lambda block: products.within(block) @ factors

    if not adjusted:
        return less(lambda block: np.empty((len(block), 0)), doses)
    bends = bends_of(sample.expected_dose)
    curved = less(lambda block: np.column_stack([block.expected_dose, bends(block.expected_dose)]), doses)
    return less(lambda block: block.confounders, curved)
