"""The dose at which a curve is highest or lowest, and the doses that cannot be ruled out.

A dose is ruled out when some other dose beats it by more than chance allows, over all the other doses at
once: multiple comparisons with the best. Whatever the curve's shape, that seldom happens to a best dose.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from e2bstat.inference.bands import largest_t_tail, pointwise_critical, square_root
from e2bstat.inference.estimate import CurveEstimate
from e2bstat.rows.blocks import Array

GOALS = {"max": 1.0, "min": -1.0}
_HALVINGS = 10  # of the gap between two doses of the grid


@dataclass(frozen=True)
class BestDose:
    """What `best_dose` returns.

    Attributes
    ----------
    dose : float
        Where the fitted curve is best.
    lower, upper : float
        The least and the greatest dose that cannot be ruled out as the best. Some between them may be.
    """

    dose: float
    lower: float
    upper: float


def best_dose(
    curve: CurveEstimate,
    grid: Array,
    points: Array,
    goal: str,
    alpha: float,
    df: Callable[[Array], float | Array],
) -> BestDose:
    """Among the doses that `grid` spans, and the `points` that stand alone. `df` is that of a gradient."""
    # Links increase, so the best dose is the same on their scale, where the curve is linear in its errors.
    params, root = GOALS[goal] * curve.params, square_root(curve.covariance)
    grid = _with_peak(grid, lambda doses: curve.basis(doses) @ params)
    doses = np.union1d(grid, points)

    def stands(dose: float) -> bool:
        # Its next neighbours test the slope, which tells most when the set is narrower than the grid.
        nearby = dose + np.array([-1e-5, 1e-5]) * np.ptp(doses)
        nearby = nearby[(grid.min(initial=np.inf) < nearby) & (nearby < grid.max(initial=-np.inf))]
        rivals = np.r_[doses[np.abs(doses - dose) > 1e-9 * np.ptp(doses)], nearby]
        gradient = curve.basis(np.sort(rivals)) - curve.basis(np.array([dose]))
        gains, loadings = gradient @ params, gradient @ root
        if not (gains > 0).any():
            return True
        lengths = np.maximum(np.linalg.norm(loadings, axis=1), 1e-150)
        rival = np.argmax(gains / lengths)
        size, freedom = gains[rival] / lengths[rival], float(np.min(df(gradient[[rival]])))
        if size > pointwise_critical(2 * alpha / len(gains), freedom):
            return False
        return (
            size < pointwise_critical(2 * alpha, freedom) or largest_t_tail(size, freedom, loadings) > alpha
        )

    best = int(np.argmax(curve.basis(doses) @ params))
    ends = (_first_standing(inwards, grid, stands) for inwards in (doses[: best + 1], doses[best:][::-1]))
    return BestDose(float(doses[best]), *ends)


def _with_peak(grid: Array, height: Callable[[Array], Array]) -> Array:
    if len(grid) < 2:
        return grid
    top = int(np.argmax(height(grid)))
    nearby = np.linspace(grid[max(top - 1, 0)], grid[min(top + 1, len(grid) - 1)], 2**_HALVINGS + 1)
    return np.union1d(grid, nearby[np.argmax(height(nearby))])


def _first_standing(inwards: Array, grid: Array, stands: Callable[[float], bool]) -> float:
    """From an end of the doses to the best, which is last."""
    place = next((place for place, dose in enumerate(inwards[:-1]) if stands(dose)), len(inwards) - 1)
    outer, inner = inwards[max(place - 1, 0)], inwards[place]
    if not place or not np.isin([outer, inner], grid).all():
        return float(inner)
    for _ in range(_HALVINGS):
        middle = (outer + inner) / 2
        outer, inner = (outer, middle) if stands(middle) else (middle, inner)
    return float(inner)
