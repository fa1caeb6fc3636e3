"""The dose at which a curve is highest or lowest, and a confidence set for it.

The set comes from multiple comparisons with the best: a dose is rejected when another beats it by more than
the critical value of the largest t statistic over all the others. This assumes nothing of the curve's shape.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from e2bstat.inference.bands import largest_t_tail, pointwise_critical, square_root
from e2bstat.inference.estimate import CurveEstimate
from e2bstat.rows.blocks import Array

GOALS = {"max": 1.0, "min": -1.0}
_BISECTIONS = 10  # of the interval between two doses of the grid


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
    """The best dose in the range of `grid` or among the isolated `points`, with its confidence limits.

    `df` gives the degrees of freedom of a contrast from its gradient.
    """
    # Links are increasing, so the best dose is the same on their scale, which is linear in the parameters.
    params, root = GOALS[goal] * curve.params, square_root(curve.covariance)
    grid = _with_peak(grid, lambda doses: curve.basis(doses) @ params)
    doses = np.union1d(grid, points)

    def accepted(dose: float) -> bool:
        # Two very close rivals test the slope, which matters most when the set is narrower than the grid.
        nearby = dose + np.array([-1e-5, 1e-5]) * np.ptp(doses)
        nearby = nearby[(grid.min(initial=np.inf) < nearby) & (nearby < grid.max(initial=-np.inf))]
        rivals = np.r_[doses[np.abs(doses - dose) > 1e-9 * np.ptp(doses)], nearby]
        gradient = curve.basis(np.sort(rivals)) - curve.basis(np.array([dose]))
        gains, loadings = gradient @ params, gradient @ root
        if not (gains > 0).any():
            return True
        errors = np.maximum(np.linalg.norm(loadings, axis=1), 1e-150)
        rival = np.argmax(gains / errors)
        t, t_df = gains[rival] / errors[rival], float(np.min(df(gradient[[rival]])))
        # The critical value lies between the pointwise one and Bonferroni's. Simulate only between them.
        if t > pointwise_critical(2 * alpha / len(gains), t_df):
            return False
        return t < pointwise_critical(2 * alpha, t_df) or largest_t_tail(t, t_df, loadings) > alpha

    best = int(np.argmax(curve.basis(doses) @ params))
    sides = doses[: best + 1], doses[best:][::-1]
    return BestDose(float(doses[best]), *(_confidence_limit(side, grid, accepted) for side in sides))


def _with_peak(grid: Array, height: Callable[[Array], Array]) -> Array:
    """The grid, plus the maximiser of `height` on a finer grid around its highest point."""
    if len(grid) < 2:
        return grid
    top = int(np.argmax(height(grid)))
    nearby = np.linspace(grid[max(top - 1, 0)], grid[min(top + 1, len(grid) - 1)], 2**_BISECTIONS + 1)
    return np.union1d(grid, nearby[np.argmax(height(nearby))])


def _confidence_limit(inwards: Array, grid: Array, accepted: Callable[[float], bool]) -> float:
    """The first accepted dose, by bisection. `inwards` runs from an end of the range to the best dose."""
    first = next((index for index, dose in enumerate(inwards[:-1]) if accepted(dose)), len(inwards) - 1)
    outer, inner = inwards[max(first - 1, 0)], inwards[first]
    if not first or not np.isin([outer, inner], grid).all():
        return float(inner)
    for _ in range(_BISECTIONS):
        middle = (outer + inner) / 2
        outer, inner = (outer, middle) if accepted(middle) else (middle, inner)
    return float(inner)
