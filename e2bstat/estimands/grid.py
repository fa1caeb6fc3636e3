"""The doses at which a whole curve is drawn or searched."""

import numpy as np

from e2bstat.inference.estimate import CurveEstimate
from e2bstat.rows.blocks import Array


def check_limits(limits: tuple[float, float] | None) -> None:
    """Refuse `limits` that are not None or an increasing pair of numbers."""
    if limits is None:
        return
    ends = np.asarray(limits)
    if not (ends.shape == (2,) and ends.dtype.kind in "fiu" and ends[0] < ends[1]):
        raise ValueError(f"limits must be a low and a high dose, not {limits!r}.")


def along(curve: CurveEstimate, low: float, high: float) -> Array:
    """A grid for drawing the curve: even steps, plus more between close knots. Empty for a discrete dose."""
    basis = curve.basis
    if basis.point_mass is not None:
        # The line starts where the other doses do, not at the point mass.
        low, high = max(basis.knots[0], low), min(basis.knots[-1], high)
    if curve.support is not None or low >= high:
        return np.zeros(0)
    breaks = np.unique(np.clip(basis.knots, low, high))
    grid = np.union1d(np.linspace(low, high, 150), np.linspace(breaks[:-1], breaks[1:], 4, endpoint=False))
    if basis.degree == 0:  # both sides of each jump
        grid = np.union1d(grid, np.nextafter(breaks[1:-1], -np.inf))
    return grid[grid != basis.point_mass]


def apart(curve: CurveEstimate, low: float = -np.inf, high: float = np.inf) -> Array:
    """The isolated doses within the limits: the point mass, or each value of a discrete dose."""
    point_mass = [] if curve.basis.point_mass is None else [curve.basis.point_mass]
    points = np.array(point_mass) if curve.support is None else curve.support
    return points[(low <= points) & (points <= high)]


def between(curve: CurveEstimate, low: float, high: float) -> tuple[Array, Array]:
    """The grid and the isolated doses within the limits. Refuses limits that contain neither."""
    grid, points = along(curve, low, high), apart(curve, low, high)
    if not len(grid) + len(points):
        raise ValueError(f"No observed dose lies within the limits, {low:g} to {high:g}. Widen them.")
    return grid, points
