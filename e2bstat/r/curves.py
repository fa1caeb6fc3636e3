"""What R's model packages need of a curve: they vary its parameters, and average it over doses."""

from typing import Any

import numpy as np

from e2bstat.inference.rubin import same_functions
from e2bstat.r.description import Handle, curves_of
from e2bstat.results.prediction import read_doses
from e2bstat.rows.blocks import Array

MOST_STAND_INS = 20_000


def curve_with(results: Any, params: Any, doses: Any, link: bool, extrapolate: bool) -> Array:
    """The curve under any parameters."""
    doses = read_doses(doses, results.analysis.dose, results.dose_range, extrapolate)
    linear = results.curve.basis(doses) @ params
    return linear if link else results.curve.scale.mean(linear)


def links(results: Any) -> list[str]:
    """The link of each subgroup."""
    return [curve.curve.scale.link_name for curve in curves_of(results)]


def same_parameters(handles: list[Handle]) -> bool:
    """Whether each parameter means the same in all these results."""
    fits = [handle.results for handle in handles]
    if any(links(fit) != links(fits[0]) for fit in fits):
        return False
    subgroups = zip(*map(curves_of, fits), strict=True)
    return all(same_functions([each.curve.basis for each in curves]) for curves in subgroups)


def adjusted_for(results: Any) -> list[str]:
    """The names of the confounder terms and the fixed effects."""
    about = curves_of(results)[0].analysis
    return [*about.confounders, *(about.fixed_effects.names if about.fixed_effects else ())]


def degrees_of_freedom(results: Any, gradient: Array) -> Array:
    """Of the estimate behind each row of `gradient`. One that spans subgroups gets the least of theirs."""
    curves = curves_of(results)
    blocks = np.split(gradient, np.cumsum([len(curve.params) for curve in curves])[:-1], axis=1)
    each = [
        np.where(block.any(axis=1), curve._df(block), np.inf)
        for curve, block in zip(curves, blocks, strict=True)
    ]
    return np.min(each, axis=0)


def spread_doses(results: Any) -> Array:
    """Stand-ins for the doses, which a file does not hold: evenly spaced quantiles of their histogram."""
    lefts, rights, rows = np.hstack([_bins(part) for part in results.parts])
    running = np.cumsum(rows)
    count = min(results.nobs, MOST_STAND_INS)
    ranks = (np.arange(count * len(results.parts)) + 0.5) * running[-1] / (count * len(results.parts))
    found = np.searchsorted(running, ranks)
    doses = rights[found] - (running[found] - ranks) / rows[found] * (rights - lefts)[found]
    return np.sort(doses)[len(results.parts) // 2 :: len(results.parts)]


def _bins(results: Any) -> Array:
    """The left end, the right end and the rows of each bin, the tails and the shared doses included."""
    profile, (low, high) = results.profile, results.dose_range
    edges = np.r_[low, np.clip(profile.edges, low, high), high]
    lefts, rights = np.r_[edges[:-1], profile.points], np.r_[edges[1:], profile.points]
    return np.array([lefts, rights, np.r_[profile.binned[0], profile.at_points[0]]])
