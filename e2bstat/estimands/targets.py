"""Means, contrasts and slopes of a curve, each on a scale where a Wald interval stays in range."""

from dataclasses import dataclass

import numpy as np
from scipy.special import log_expit

from e2bstat.curves.family import FAMILIES, Family
from e2bstat.inference.estimate import CurveEstimate
from e2bstat.inference.links import change_link
from e2bstat.inputs.checks import one_of
from e2bstat.rows.blocks import Array


def _tanh_slope(values: Array) -> Array:
    return 1 - np.tanh(values) ** 2


IDENTITY, LOG = FAMILIES["gaussian"], FAMILIES["poisson"]
# A difference of two probabilities lies between -1 and 1.
ARCTANH = Family("arctanh", np.arctanh, np.tanh, _tanh_slope, -1.0, 1.0)
SCALES = {scale.link_name: scale for scale in (*FAMILIES.values(), ARCTANH)}
# The link on whose scale each comparison is a difference.
COMPARISONS = {"difference": "identity", "ratio": "log", "odds_ratio": "logit"}


@dataclass(frozen=True)
class Target:
    """Estimates on a working scale, with their gradient for the delta method."""

    values: Array  # (n,), on the working scale
    gradient: Array  # (n, k), with respect to the curve's parameters
    scale: str  # a key of SCALES


def means(curve: CurveEstimate, doses: Array) -> Target:
    """The curve at the doses, on its link's scale."""
    design = curve.basis(doses)
    return Target(design @ curve.params, design, curve.link)


def means_at_each(curve: CurveEstimate, *doses: Array) -> list[Target]:
    """The `means` at each set of doses."""
    # Rounding in a matrix product depends on the other rows. Evaluate each dose once, so that its contrast
    # with itself is exactly zero.
    distinct = np.unique(np.concatenate(doses))
    union, positions = means(curve, distinct), map(distinct.searchsorted, doses)
    return [Target(union.values[rows], union.gradient[rows], union.scale) for rows in positions]


def check_comparable(target: Target, scale: str, doses: Array, name: str) -> None:
    """Refuse a `scale` on which these means, at these doses, cannot be compared."""
    one_of("scale", scale, COMPARISONS)
    if scale == "odds_ratio" and target.scale != "logit":
        raise ValueError(
            'scale="odds_ratio" compares risks, which this curve does not hold. Fit a 0/1 outcome with '
            'family="binomial", or use scale="ratio".'
        )
    if scale == "ratio" and target.scale == "identity" and target.values.min(initial=1.0) <= 0:
        raise ValueError(
            f"A ratio needs a positive curve, but it is {target.values.min():.4g} at {name} = "
            f'{doses[target.values.argmin()]:.6g}. Use scale="difference".'
        )


def compare(high: Target, low: Target, scale: str, link: str) -> Target:
    """The difference, ratio or odds ratio of two sets of means, whose gradients are in the same parameters.

    The range of `link` contains all the means.
    """
    above, above_slope = change_link(high.values, high.scale, COMPARISONS[scale])
    below, below_slope = change_link(low.values, low.scale, COMPARISONS[scale])
    values = above - below
    gradient = above_slope[:, None] * high.gradient - below_slope[:, None] * low.gradient
    if scale != "difference":
        return Target(values, gradient, LOG.link_name)
    if link != "logit":
        return Target(values, gradient, IDENTITY.link_name)
    values = np.clip(values, -1 + 1e-15, 1 - 1e-15)
    return Target(np.arctanh(values), gradient / (1 - values**2)[:, None], ARCTANH.link_name)


def ratio_limits(log_odds: Array, loadings: Array, critical: float | Array) -> Array:
    """(n, 2): the least and greatest ratio of two risks, over the confidence ellipse of their log odds.

    The delta method would give a risk near one almost no variance, however uncertain its log odds.
    """
    # The first axis is the log odds ratio, so that a limit crosses one exactly when its test rejects.
    difference = loadings[0] - loadings[1]
    along = np.sum(loadings * difference, axis=2) / (np.linalg.norm(difference, axis=1) + 1e-300)
    across = np.sqrt(np.maximum(np.sum(loadings[0] ** 2, axis=1) - along[0] ** 2, 0.0))
    least, most = np.full(len(across), np.inf), np.full(len(across), -np.inf)
    for angles in np.linspace(0, 2 * np.pi, 360, endpoint=False).reshape(-1, 12, 1, 1):  # to bound the memory
        logs = log_expit(log_odds + critical * (along * np.cos(angles) + across * np.sin(angles)))
        ratios = logs[:, 0] - logs[:, 1]
        least, most = np.minimum(least, ratios.min(axis=0)), np.maximum(most, ratios.max(axis=0))
    with np.errstate(over="ignore"):
        return np.exp(np.column_stack([least, most]))


def slopes(curve: CurveEstimate, doses: Array) -> Target:
    """The curve's derivative on the outcome's scale. At a point mass it is that of the adjacent curve."""
    basis, family = curve.basis, curve.scale
    if basis.point_mass is not None:
        doses = np.where(doses == basis.point_mass, np.nextafter(doses, np.median(basis.knots)), doses)
    design, design_slope = basis(doses), basis(doses, 1)
    eta, eta_slope = design @ curve.params, design_slope @ curve.params
    first, second = family.slope(eta), family.curvature(eta)  # the derivatives of the inverse link
    gradient = first[:, None] * design_slope + (second * eta_slope)[:, None] * design
    return Target(first * eta_slope, gradient, IDENTITY.link_name)
