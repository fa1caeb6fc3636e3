"""Quantities read off a curve, each on a working scale where a symmetric interval stays in range."""

from dataclasses import dataclass

import numpy as np
from scipy.special import log_expit

from e2bstat.curves.family import FAMILIES, Family
from e2bstat.inference.estimate import CurveEstimate
from e2bstat.inference.links import carry
from e2bstat.inputs.checks import one_of
from e2bstat.rows.blocks import Array


def _tanh_slope(values: Array) -> Array:
    return 1 - np.tanh(values) ** 2


IDENTITY, LOG = FAMILIES["gaussian"], FAMILIES["poisson"]
# A difference of two probabilities lies between -1 and 1.
ARCTANH = Family("arctanh", np.arctanh, np.tanh, _tanh_slope, -1.0, 1.0)
SCALES = {scale.link_name: scale for scale in (*FAMILIES.values(), ARCTANH)}
# Each is a difference on the scale of a link.
COMPARISONS = {"difference": "identity", "ratio": "log", "odds_ratio": "logit"}


@dataclass(frozen=True)
class Target:
    values: Array  # (n,), on the working scale
    gradient: Array  # (n, k), with respect to the curve's parameters
    scale: str  # a key of SCALES


def means(curve: CurveEstimate, doses: Array) -> Target:
    design = curve.basis(doses)
    return Target(design @ curve.params, design, curve.link)


def means_at_each(curve: CurveEstimate, *doses: Array) -> list[Target]:
    """The `means` at each set of doses."""
    # A product's rounding depends on its other rows, so each dose is worked out once, to cancel with itself.
    distinct = np.unique(np.concatenate(doses))
    found = means(curve, distinct)
    return [
        Target(found.values[rows], found.gradient[rows], found.scale)
        for rows in map(distinct.searchsorted, doses)
    ]


def check_comparable(found: Target, scale: str, doses: Array, name: str) -> None:
    """Refuse a `scale` on which these means, at these doses, cannot be compared."""
    one_of("scale", scale, COMPARISONS)
    if scale == "odds_ratio" and found.scale != "logit":
        raise ValueError(
            'scale="odds_ratio" compares risks, which this curve does not hold. Fit a 0/1 outcome with '
            'family="binomial", or use scale="ratio".'
        )
    if scale == "ratio" and found.scale == "identity" and found.values.min(initial=1.0) <= 0:
        raise ValueError(
            f"A ratio needs a positive curve, but it is {found.values.min():.4g} at {name} = "
            f'{doses[found.values.argmin()]:.6g}. Use scale="difference".'
        )


def compare(high: Target, low: Target, scale: str, link: str) -> Target:
    """One set of means against another, with gradients in the same parameters. `link` holds them all."""
    on = COMPARISONS[scale]
    (above, above_slope), (below, below_slope) = (carry(each.values, each.scale, on) for each in (high, low))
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

    The delta method would take a risk near one to be all but known, however unsure its log odds.
    """
    # The first axis is that of their difference, so that a limit crosses one just where its test says.
    apart = loadings[0] - loadings[1]
    along = np.sum(loadings * apart, axis=2) / (np.linalg.norm(apart, axis=1) + 1e-300)
    across = np.sqrt(np.maximum(np.sum(loadings[0] ** 2, axis=1) - along[0] ** 2, 0.0))
    least, most = np.full(len(across), np.inf), np.full(len(across), -np.inf)
    for angles in np.linspace(0, 2 * np.pi, 360, endpoint=False).reshape(-1, 12, 1, 1):  # to bound the memory
        logs = log_expit(log_odds + critical * (along * np.cos(angles) + across * np.sin(angles)))
        ratios = logs[:, 0] - logs[:, 1]
        least, most = np.minimum(least, ratios.min(axis=0)), np.maximum(most, ratios.max(axis=0))
    with np.errstate(over="ignore"):
        return np.exp(np.column_stack([least, most]))


def slopes(curve: CurveEstimate, doses: Array) -> Target:
    """Slopes on the outcome's scale. A point mass has none, so there it is that of the curve beside it."""
    if curve.basis.point_mass is not None:
        doses = np.where(
            doses == curve.basis.point_mass, np.nextafter(doses, np.median(curve.basis.knots)), doses
        )
    design, design_slope = curve.basis(doses), curve.basis(doses, 1)
    linked, linked_slope = design @ curve.params, design_slope @ curve.params
    bend = curve.scale.bend(linked)
    gradient = curve.scale.slope(linked)[:, None] * design_slope + (bend * linked_slope)[:, None] * design
    return Target(curve.scale.slope(linked) * linked_slope, gradient, IDENTITY.link_name)
