"""What marginaleffects, insight and mice need of a curve: they vary its coefficients and average it."""

from typing import Any

import numpy as np

from e2bstat.inference.rubin import same_functions
from e2bstat.r.description import Handle, curves_of
from e2bstat.results.prediction import read_doses
from e2bstat.rows.blocks import Array

MOST_QUANTILES = 20_000


def curve_with(results: Any, params: Any, doses: Any, link: bool, extrapolate: bool) -> Array:
    """The curve at `doses` under the coefficients `params`, on the scale of the link or of the outcome."""
    doses = read_doses(doses, results.analysis.dose, results.dose_range, extrapolate)
    linear = results.curve.basis(doses) @ params
    return linear if link else results.curve.scale.mean(linear)


def links(results: Any) -> list[str]:
    """The name of each subgroup's link function."""
    return [curve.curve.scale.link_name for curve in curves_of(results)]


def same_parameters(handles: list[Handle]) -> bool:
    """Whether all these results have the same links and bases, so that their coefficients can be pooled."""
    fits = [handle.results for handle in handles]
    if any(links(fit) != links(fits[0]) for fit in fits):
        return False
    subgroups = zip(*map(curves_of, fits), strict=True)
    return all(same_functions([fit.curve.basis for fit in curves]) for curves in subgroups)


def adjusted_for(results: Any) -> list[str]:
    """The names of the confounder terms and the fixed effects."""
    analysis = curves_of(results)[0].analysis
    return [*analysis.confounders, *(analysis.fixed_effects.names if analysis.fixed_effects else ())]


def degrees_of_freedom(results: Any, gradient: Array) -> Array:
    """The degrees of freedom of the estimate behind each row of `gradient`; across subgroups, the least."""
    curves = curves_of(results)
    blocks = np.split(gradient, np.cumsum([len(curve.params) for curve in curves])[:-1], axis=1)
    pairs = zip(curves, blocks, strict=True)
    return np.min([np.where(block.any(axis=1), curve._df(block), np.inf) for curve, block in pairs], axis=0)


def spread_doses(results: Any) -> Array:
    """Evenly spaced quantiles of the doses' histogram, in place of the doses that a saved file lacks."""
    lefts, rights, rows = np.hstack([_bins(part) for part in results.parts])
    cumulative, imputations = np.cumsum(rows), len(results.parts)
    count = min(results.nobs, MOST_QUANTILES) * imputations
    ranks = (np.arange(count) + 0.5) * cumulative[-1] / count
    bins = np.searchsorted(cumulative, ranks)
    doses = rights[bins] - (cumulative[bins] - ranks) / rows[bins] * (rights - lefts)[bins]
    return np.sort(doses)[imputations // 2 :: imputations]


def _bins(results: Any) -> Array:
    """Each bin's left end, right end and count, with the tails and any point masses as bins too."""
    profile, (low, high) = results.profile, results.dose_range
    edges = np.r_[low, np.clip(profile.edges, low, high), high]
    lefts, rights = np.r_[edges[:-1], profile.points], np.r_[edges[1:], profile.points]
    return np.array([lefts, rights, np.r_[profile.binned[0], profile.at_points[0]]])
