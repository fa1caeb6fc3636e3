"""The bias from an omitted confounder, after Cinelli and Hazlett (2020) and Chernozhukov and others (2022).

Given the measured confounders x, its mean is taken to be linear in h(a) − E[h(A) | x], and it adds to the
outcome on a scale where the mean has the slope s(a, x). To first order, the bias in the curve at a is then

    √(R²y R²a / (1 − R²a)) · σy / σh · E[s(a, X) (h(a) − E[h(A) | X])] / √E[s(A, X)²].

The bound is the largest over h, the dose or its normal score, and over the outcome's scale and the link's.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy.special import ndtri

from e2bstat.curves.family import Family
from e2bstat.estimands.benchmarks import Benchmark, bends_of, measure_benchmarks
from e2bstat.estimands.settings import SETTINGS
from e2bstat.inference.covariance import MOST_TAKEN
from e2bstat.inference.rubin import pool_errors
from e2bstat.records.fit import Fit
from e2bstat.rows.blocks import Array, Block, Rows
from e2bstat.rows.intercepts import Columns, CrossProducts, effects_beside
from e2bstat.rows.keys import draw

RowCurves = Callable[[Block, Array], Array]  # each row's mean at its entry of the doses, on a link's scale


@dataclass(frozen=True)
class BiasScale:
    """The bias in one difference is at most `size` times √(R²y R²a / (1 − R²a))."""

    dose: float
    reference: float
    size: float
    se: float  # of the size
    benchmarks: tuple[Benchmark, ...]

    @classmethod
    def pooled(cls, each: Sequence["BiasScale"]) -> "BiasScale":
        """Over imputed data sets."""
        sizes, errors = [np.array([part.size]) for part in each], [np.array([[part.se]]) for part in each]
        se = float(np.linalg.norm(pool_errors(sizes, errors, np.array([np.inf]))[0]))
        named = [{one.name: (one.r2_dose, one.r2_outcome) for one in part.benchmarks} for part in each]
        names = [name for name in named[0] if all(name in part for part in named)]
        means = (Benchmark(name, *np.mean([part[name] for part in named], axis=0).tolist()) for name in names)
        return replace(each[0], size=float(np.mean(sizes)), se=se, benchmarks=tuple(means))


def bias_scale(fit: Fit, modelled: Fit | None, dose: float, reference: float) -> BiasScale:
    """`modelled` has the outcome model of a fit that adjusts for confounders."""
    rows, family, linked = _row_curves(fit, modelled)
    sample, pair = draw(rows, SETTINGS.benchmark_rows), np.array([dose, reference])
    straight = fit.analysis.curve == "linear"
    scales = partial(_dose_scales, None if straight else np.sort(sample.dose))
    surprises = _dose_residuals(rows, sample, scales, adjusted=modelled is not None)
    # A curve shows only what its basis can of the bias, as a step shows its mean over an interval.
    basis, roots = fit.curve.basis, np.sqrt(sample.sample_weights)[:, None]
    asked = basis(pair) @ np.linalg.lstsq(basis(sample.dose) * roots, scales(sample.dose) * roots, 1e-10)[0]

    def squares(block: Block) -> Array:
        """Of the outcome's residual, as it would vary under full follow-up, and then of the dose's."""
        residuals = block.outcome - family.mean(linked(block, basis.doses_of(block)))
        return np.column_stack([residuals**2 / block.known_noise, surprises(block) ** 2])

    def sums(block: Block) -> tuple[Array, Array, float]:
        weights, expected = block.sample_weights, scales(block.dose) - surprises(block)
        slopes = [weights * family.slope(linked(block, np.full(len(block), at))) for at in pair]
        high, low = (slope @ (at - expected) for slope, at in zip(slopes, asked, strict=True))
        own = family.slope(linked(block, basis.doses_of(block)))
        return weights @ squares(block), high - low, weights @ own**2

    variances, on_link, steepness = (total / len(rows) for total in rows.sum(sums))
    if not variances[1] > 1e-12 * sample.dose.var():
        raise ValueError(f"The confounders determine {fit.analysis.dose}, so no other can explain any of it.")
    variances, reach = np.maximum(variances, 1e-300), np.abs(asked[0] - asked[1])
    if not (straight and fit.curve.link == "identity"):  # for least squares, the bound needs no model
        reach = np.maximum(reach, np.abs(on_link) / np.sqrt(steepness))
    # As in least squares, the slopes take alike from both. What else the models fitted is given back.
    adjustment = modelled and modelled.weighting.adjustment
    spent = np.clip(adjustment.flexibility, 0, MOST_TAKEN) if adjustment else np.zeros(2)
    noise = np.r_[variances[0] / (1 - spent[0]), variances[1:] / (1 - spent[1])]
    sizes = reach * np.sqrt(noise[0] / noise[1:])
    worst, count = int(sizes.argmax()), len(rows)

    def influence(block: Block) -> Array:
        """On the logarithm of the size, through the two variances."""
        shares = squares(block) / variances
        return ((shares[:, 0] - shares[:, 1 + worst]) * block.sample_weights / (2 * count))[:, None]

    se = sizes[worst] * np.sqrt(max(fit.study.design.covariance(rows, influence).item(), 0.0))
    errors = noise[[1 + worst, 0]] / (1 - spent[::-1])  # by generalised cross-validation
    scaled = scales(sample.dose)[:, worst]
    benchmarks = measure_benchmarks(sample, fit.study.labels, scaled, errors) if modelled else ()
    return BiasScale(dose, reference, float(sizes[worst]), float(se), benchmarks)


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
