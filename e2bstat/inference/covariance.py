"""The covariance of a curve, as named parts."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from e2bstat.curves.banded import Banded
from e2bstat.curves.basis import Basis
from e2bstat.curves.interface import Curve
from e2bstat.curves.matrices import positive_part
from e2bstat.curves.regression import Regression, WeightedRows
from e2bstat.inference.estimate import VariancePart
from e2bstat.inference.leverage import ClusterLeverage, cluster_leverage
from e2bstat.inference.sandwich import Influence, through_weights
from e2bstat.inference.wording import of_sandwich
from e2bstat.outcome.adjustment import Adjustment
from e2bstat.rows.blocks import Array, Block, Rows
from e2bstat.rows.design import SamplingDesign, Totals
from e2bstat.weights.interface import Method, Weighting

MAX_LEVERAGE = 0.8  # of a residual's variance, that a correction gives back


@dataclass(frozen=True)
class Covariance:
    parts: tuple[VariancePart, ...]  # of the coefficients
    moment: tuple[VariancePart, ...]  # of their weighted normal equations before any smoothing, for the tests
    squares: Array | None = None  # what the rows' own squared residuals give the moment, if it can fall short
    totals: Callable[[Array], Totals] | None = None  # of a matrix times the coefficients, for subgroups


@dataclass(frozen=True)
class Linearised:
    """What each row does to the curve's weighted normal equations."""

    rows: Rows  # with the columns that the influence reads
    influence: Influence  # in all
    squares: Array  # the sum of the outer products of what it does through its own residual
    heavy: ClusterLeverage | None


def linearised(
    weighting: Weighting,
    design: SamplingDesign,
    data: WeightedRows,
    fitted: Regression,
    fixed: bool,
    noise_map: Array,
) -> Linearised:
    """The noise is multiplied by `noise_map`, since an outcome model takes up some of it."""
    rows, basis, corrected = data.rows, data.basis, is_corrected(fitted, fixed)
    residuals = _residuals(fitted, data.used if corrected else None)

    def scores(block: Block) -> Array:
        design = basis.banded(block)
        return design.dense(residuals(block, design))

    def squares(block: Block) -> tuple[Array]:
        design = basis.banded(block)
        return (design.gram(residuals(block, design) ** 2),)

    influence = through_weights(weighting.rows, scores, None if fixed else weighting.equations)
    if weighting.adjustment is not None:
        influence = _with_averaging(influence, noise_map, rows, basis, weighting.adjustment)
    heavy = cluster_leverage(rows, design, basis, fitted.family, fitted) if corrected else None
    return Linearised(weighting.rows, influence, rows.sum(squares)[0], heavy)


def is_corrected(fitted: Regression, fixed: bool) -> bool:
    """Plain least squares keeps the textbook sandwich, which has no correction for leverage."""
    return not fixed and fitted.noise is not None


def sandwich(
    method: Method,
    weighting: Weighting,
    design: SamplingDesign,
    curve: Curve,
    data: WeightedRows,
    fitted: Regression,
    *,
    fixed: bool,
    linearise: Callable[..., Linearised] = linearised,
) -> Covariance:
    """`fixed` holds the weights and the outcome model fixed, and allows for no bias."""
    adjustment, corrected = weighting.adjustment, is_corrected(fitted, fixed)
    bread = fitted.smoother.bread(fitted.gram)
    noise_map, rest = np.eye(len(bread)), None
    if corrected and fitted.noise is not None and data.model_error is not None:
        noise_map, rest = data.model_error.given(fitted.noise.total)
    found = linearise(weighting, design, data, fitted, fixed, noise_map)
    rows, influence, squares, heavy = found.rows, found.influence, found.squares, found.heavy
    wording, detail = of_sandwich(method, weighting, fixed=fixed, corrected=corrected)
    spread = (heavy or design).covariance(rows, influence)
    moment = [VariancePart("sampling", wording, spread, detail, heavy.shares if heavy else None)]

    def totals(matrix: Array) -> Totals:
        return (heavy or design).totals(rows, influence).mapped(matrix @ bread)

    if not corrected or fitted.noise is None:
        return Covariance((moment[0].mapped(bread),), tuple(moment), totals=totals)

    if rest is not None:
        moment.append(VariancePart("outcome_model", "the outcome model's uncertainty", rest))
    if adjustment is not None and not adjustment.removes:
        wording = "the confounding that was neither subtracted nor balanced"
        moment.append(VariancePart("imbalance", wording, np.outer(data.leftover, data.leftover)))
    # Rare events and skewed outcomes leave small residuals just where the curve comes out too low. So where
    # they are smaller than the model of the noise expects, the model stands.
    short = bread @ noise_map @ (fitted.noise.independent - squares) @ noise_map.T @ bread.T
    short = positive_part(short, np.diag(1 / (data.gram.diagonal() + data.gram.diagonal().mean() / 100)))
    shortfall = VariancePart("unseen_noise", "a model-based lower bound on the residual variance", short)
    parts = (*(part.mapped(bread) for part in moment), shortfall, *smoothing(curve, fitted))
    return Covariance(parts, tuple(moment), squares, totals)


def _residuals(fitted: Regression, used: float | None) -> Callable[[Block, Banded], Array]:
    """Each row's weighted residual, from the basis at the rows.

    Given the share of the degrees of freedom that an outcome model `used`, the residuals get back what
    fitting took from them, and lose the confounding that is counted apart.
    """
    family, coefficients, bread = fitted.family, fitted.coefficients, fitted.smoother.bread(fitted.gram)

    def weighted(block: Block, design: Banded) -> Array:
        linked = design @ coefficients
        residuals = (block.adjusted if used is None else block.unconfounded) - family.mean(linked)
        if used is not None:
            leverage = block.weights * family.slope(linked) * design.quadratic(bread)
            residuals /= np.sqrt((1 - np.clip(leverage, 0, MAX_LEVERAGE)) * (1 - min(used, MAX_LEVERAGE)))
        return block.weights * residuals

    return weighted


def _with_averaging(
    influence: Influence, noise_map: Array, rows: Rows, basis: Basis, adjustment: Adjustment
) -> Influence:
    """The curve is an average of the rows' own curves, and other rows would have given another."""
    model, average, own = adjustment.model, adjustment.average, adjustment.model.basis
    (overlap,) = rows.sum(lambda block: (own.banded(block).gram(block.weights, basis.banded(block)),))
    averaged = own.interpolation.T @ overlap / len(rows)

    def with_averaging(block: Block) -> Array:
        total = model.mixed_across(block, own.places, averaged)
        total -= average @ averaged
        if block.survey_weights is not None:
            total *= block.survey_weights[:, None]
        total += influence(block) @ noise_map.T
        return total

    return with_averaging


def from_replicates(
    coefficients: Array, moments: Array, curve: Curve, fitted: Regression, wording: tuple[str, str]
) -> Covariance:
    """From the bootstrap's coefficients and moments, each of shape (k, replicates)."""
    spread = VariancePart("sampling", wording[0], np.cov(coefficients), wording[1])
    return Covariance((spread, *smoothing(curve, fitted)), (replace(spread, covariance=np.cov(moments)),))


def smoothing(curve: Curve, fitted: Regression) -> list[VariancePart]:
    if curve.tune is None:
        return []
    return [VariancePart("smoothing", "the smoother's bias", fitted.smoother.bias(fitted.gram))]
