"""Where a curve's knots go."""

import numpy as np

from e2bstat.curves.basis import Basis, Recombined
from e2bstat.curves.settings import SETTINGS
from e2bstat.rows.blocks import Array
from e2bstat.rows.dose import Dose
from e2bstat.rows.ranks import quantiles


def splines(dose: Dose, pieces: int, degree: int, spread: float = 0.0) -> Basis:
    """B-splines with about equally many rows in each piece, or straight joins between few doses.

    The knots go this `spread` of the way to an even spacing in the dose's smoothed rank. They then neither
    crowd where doses are heaped nor skip a gap.
    """
    if dose.support is not None:
        return Basis.splines(dose.support, 1)
    breaks, rank = quantiles(dose.continuous, np.linspace(0.0, 1.0, pieces + 1)), dose.rank
    if spread:
        ranks = rank(breaks[1:-1])
        ranks += spread * (np.linspace(ranks[0], ranks[-1], len(ranks)) - ranks)
        breaks[2:-2] = np.interp(ranks[1:-1], rank.heights, rank.nodes)
    # A sparse tail spans much of the dose's range, so it gets knots of its own.
    tail = np.array([0.5, 0.15] if degree > 1 else []) / pieces
    breaks = np.unique(np.r_[breaks, quantiles(dose.continuous, np.r_[tail, 1 - tail])])
    # Doses that differ by rounding error alone must not each get a knot.
    apart = np.diff(breaks) > 1e-9 * np.median(np.diff(breaks))
    return Basis.splines(np.r_[breaks[:-1][apart], breaks[-1]], degree, dose.point_mass)


def cubic_splines(dose: Dose) -> Basis:
    """A basis whose size grows with the rows, and is large enough that the penalty decides the smoothness."""
    return splines(dose, int(np.clip(SETTINGS.pieces * dose.count**0.22, 6, 40)), 3, SETTINGS.spread)


def natural_splines(knots: Array, low: float, high: float) -> Recombined:
    """Cubic splines that are straight beyond the outer `knots`, for doses from `low` to `high`.

    A further piece at each end carries the line. A piece is straight when the coefficients of its four
    B-splines lie on a line through their centres, so those are interpolated between the free ones.
    """
    first, last = min(low, knots[0]), max(high, knots[-1])
    margin = (last - first) / 10
    cubic = Basis.splines(np.r_[first - margin, knots, last + margin], 3)
    free = cubic.centres[3:-3]
    # The line's own coefficient stands at the end of the doses, so that no column is negative among them.
    nodes = np.r_[low if np.all(low < free) else first, free, high if np.all(free < high) else last]
    return Recombined(cubic.knots, 3, Basis.splines(nodes, 1)(cubic.centres), None, nodes)
