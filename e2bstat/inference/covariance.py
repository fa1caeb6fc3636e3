"""The covariance of a curve, as named parts."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from e2bstat.curves.basis import AtCurve
from e2bstat.curves.interface import Curve, Regression
from e2bstat.curves.matrices import positive_part
from e2bstat.curves.weighted_rows import Influence, WeightedRows
from e2bstat.inference.estimate import VariancePart
from e2bstat.inference.leverage import cluster_leverage
from e2bstat.inference.wording import of_sandwich
from e2bstat.rows.blocks import Array, Block, Rows
from e2bstat.rows.design import SamplingDesign, Totals
from e2bstat.weights.equations import WeightEquations
from e2bstat.weights.interface import Method, Weighting

MAX_LEVERAGE = 0.8  # the leverage at which corrections of residuals are capped

Residuals = Callable[[Block, AtCurve], Array]  # each times its row's weight


@dataclass(frozen=True)
class Covariance:
    parts: tuple[VariancePart, ...]  # of the coefficients
    moment: tuple[VariancePart, ...]  # of their weighted normal equations before any smoothing, for the tests
    squares: Array | None = None  # the moment's covariance from the squared residuals alone
    totals: Callable[[Array], Totals] | None = None  # of a matrix times the coefficients, for subgroups


def sandwich(
    method: Method,
    weighting: Weighting,
    design: SamplingDesign,
    curve: Curve,
    data: WeightedRows,
    fitted: Regression,
    *,
    fixed: bool,
) -> Covariance:
    """The parts that docs/method.md lists. `fixed` holds the weights and the outcome model fixed."""
    # Plain least squares keeps the textbook sandwich, which has no correction for leverage.
    noise, bread, rows = None if fixed else fitted.noise, fitted.bread, data.wide or data.rows
    residuals, corrected = _residuals(data, fitted, noise is not None), noise is not None
    noise_map, model_covariance = np.eye(len(bread)), None
    if noise is not None and noise.model_error is not None:
        noise_map, model_covariance = noise.model_error.given(noise.total)
    # Residuals that are corrected for leverage have had their allowance for the curve's own parameters.
    inflation = 1.0 if fixed else np.sqrt(data.small_sample(design, 0 if corrected else len(bread) - 1))
    equations = None if fixed else weighting.equations
    influence = _influence(data, fitted, residuals, equations, inflation * noise_map @ data.score_map(fitted))

    heavy = cluster_leverage(data, design, fitted) if corrected else None
    wording, detail = of_sandwich(method, weighting, fixed=fixed, corrected=corrected)
    sampling = (heavy or design).covariance(rows, influence)
    moment = [VariancePart("sampling", wording, sampling, detail, heavy.shares if heavy else None)]

    def totals(matrix: Array) -> Totals:
        return (heavy or design).totals(rows, influence).mapped(matrix @ bread)

    if noise is None:
        return Covariance((moment[0].mapped(bread),), tuple(moment), totals=totals)
    if model_covariance is not None:
        moment.append(VariancePart("outcome_model", "the outcome model's uncertainty", model_covariance))
    if weighting.adjustment is not None and not weighting.adjustment.removes:
        wording = "the confounding that was neither subtracted nor balanced"
        moment.append(VariancePart("imbalance", wording, np.outer(data.imbalance, data.imbalance)))
    # Rare events and skewed outcomes leave small residuals just where the curve comes out too low. So where
    # they are smaller than the variance model expects, the model stands.
    squares = _squares(data.rows, fitted, residuals) * data.small_sample(SamplingDesign(), 0)
    shortfall = bread @ noise_map @ (noise.independent - squares) @ noise_map.T @ bread.T
    information = data.gram.diagonal() + data.gram.diagonal().mean() / 100
    shortfall = positive_part(shortfall, np.diag(1 / information))
    bound = VariancePart("unseen_noise", "a model-based lower bound on the residual variance", shortfall)
    parts = (*(part.mapped(bread) for part in moment), bound, *smoothing(curve, fitted))
    return Covariance(parts, tuple(moment), squares, totals)


def _residuals(data: WeightedRows, fitted: Regression, corrected: bool) -> Residuals:
    """If `corrected`, for leverage as in HC2, and less the confounding that is counted as imbalance."""
    family, bread, model_df_share = fitted.family, fitted.bread, min(data.model_df_share, MAX_LEVERAGE)

    def weighted(block: Block, at: AtCurve) -> Array:
        residuals = (block.unconfounded if corrected else block.adjusted) - family.mean(at.eta)
        if corrected:
            leverage = block.weights * family.slope(at.eta) * at.design.quadratic(bread)
            residuals /= np.sqrt((1 - np.clip(leverage, 0, MAX_LEVERAGE)) * (1 - model_df_share))
        return block.weights * residuals

    return weighted


def _squares(rows: Rows, fitted: Regression, residuals: Residuals) -> Array:
    """The sum of the outer products of the rows' scores."""

    def sums(block: Block) -> tuple[Array]:
        at = fitted.predictor(block)
        return (at.design.gram(residuals(block, at) ** 2),)

    return rows.sum(sums)[0]


def _influence(
    data: WeightedRows,
    fitted: Regression,
    residuals: Residuals,
    equations: WeightEquations | None,
    noise_map: Array,
) -> Influence:
    """On the moment: through the row's residual, through estimated weights, and as one that is averaged."""

    def scores(block: Block) -> Array:
        at = fitted.predictor(block)
        return at.design.dense(residuals(block, at))

    direct = through_weights(data.wide or data.rows, scores, equations)
    if data.averaging is None:  # there is no outcome model and no projection, so the map is the identity
        return direct
    averaging = data.averaging(fitted)
    return lambda block: averaging(block) + direct(block) @ noise_map.T


def through_weights(rows: Rows, scores: Influence, equations: WeightEquations | None) -> Influence:
    """The influence on the sum of `scores`, each of which is in proportion to its row's weight.

    With the weights' `equations` stacked, it allows for their having been estimated.
    """
    if equations is None:
        return scores
    (slope,) = rows.sum(lambda block: (equations.log_weight_gradient(block).T @ scores(block),))
    carried = np.linalg.solve(equations.jacobian.T, slope)
    return lambda block: scores(block) - equations.scores(block) @ carried


def from_replicates(
    replicates: Array, curve: Curve, fitted: Regression, wording: tuple[str, str]
) -> Covariance:
    """From the bootstrap's coefficients and scores, of shape (replicates, 2, k)."""
    coefficients, scores = map(np.cov, replicates.transpose(1, 2, 0))
    sampling = VariancePart("sampling", wording[0], coefficients, wording[1])
    return Covariance((sampling, *smoothing(curve, fitted)), (replace(sampling, covariance=scores),))


def smoothing(curve: Curve, fitted: Regression) -> list[VariancePart]:
    if curve.tune is None:
        return []
    return [VariancePart("smoothing", "the smoother's bias", fitted.smoother.bias(fitted.gram))]
