"""Transforming a curve from the scale of one link to that of another, by the delta method."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from e2bstat.curves.basis import Basis
from e2bstat.inference.estimate import LINKS, CurveEstimate
from e2bstat.rows.blocks import Array

_PIECES = 64  # of the spline that approximates a transformed curve, at least


def widest_link(links: Iterable[str]) -> str:
    """The link whose range of means contains those of all the others."""
    return min(links, key=lambda link: (LINKS[link].lower, -LINKS[link].upper))


def change_link(values: Array, link: str, target: str) -> tuple[Array, Array]:
    """Values on the scale of `link` transformed to that of `target`, and the derivative of that map."""
    if link == target:
        return values, np.ones_like(values)
    transformed = LINKS[target].link(LINKS[link].mean(values))
    return transformed, LINKS[link].slope(values) / LINKS[target].slope(transformed)


def on_link(curve: CurveEstimate, doses: Array, link: str) -> tuple[Array, Array]:
    """The curve at the doses on that link's scale, (n,), and its gradient in the parameters, (n, k)."""
    design = curve.basis(doses)
    values, slope = change_link(design @ curve.params, curve.link, link)
    return values, slope[:, None] * design


def relinked(curve: CurveEstimate, link: str) -> CurveEstimate:
    """The same curve as a finer spline on that link's scale, with the delta method's covariance."""
    if link == curve.link:
        return curve
    breaks = np.unique(curve.basis.knots)
    steps = _PIECES // (len(breaks) - 1) + 1
    finer = np.union1d(breaks, np.linspace(breaks[:-1], breaks[1:], steps, endpoint=False))
    basis = Basis.splines(finer, curve.basis.degree, curve.basis.point_mass)
    nodes = basis.sites
    params, gradient = (np.linalg.solve(basis(nodes), values) for values in on_link(curve, nodes, link))
    parts = tuple(part.mapped(gradient) for part in curve.parts)
    return replace(curve, basis=basis, params=params, parts=parts, link=link)
