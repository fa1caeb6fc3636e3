"""Holes in the support of the dose: intervals with no rows, although many rows lie on each side."""

import numpy as np

from e2bstat.rows.blocks import Array, Block, Rows
from e2bstat.rows.dose import FEW_DOSES
from e2bstat.rows.point_mass import LEAST_ROWS, THIN_SHARE

LEAST_WIDTH = 0.1  # of the range without its thin tails: a curve bridges a narrower hole
NEIGHBOURS = 10  # distinct doses on each side, whose spacing a hole's width is judged against
ALPHA = 0.01  # the type I error of the search for holes, and of that for gaps in overlap


def find_holes(rows: Rows, sample: Array) -> list[tuple[float, float]]:
    """The doses on either side of each hole. A `sample` of the doses suggests them, and all the rows decide.

    The stretch beside a point mass at an end is no hole, and nor are the steps of a dose that is rounded.
    """
    ordered, distinct = np.sort(sample), np.unique(sample)
    tail = max(LEAST_ROWS, int(THIN_SHARE * len(sample)))
    if len(distinct) <= FEW_DOSES or len(sample) < 2 * tail:
        return []
    low, high = max(ordered[tail - 1], distinct[1]), min(ordered[-tail], distinct[-2])
    least, widths = LEAST_WIDTH * (ordered[-tail] - ordered[tail - 1]), np.diff(distinct)
    holes = []
    for i in np.flatnonzero((widths >= least) & (low <= distinct[:-1]) & (distinct[1:] <= high)):
        around = widths[max(i - NEIGHBOURS, 0) : i + NEIGHBOURS + 1]
        # The chance that one of so many uniform spacings takes this share of their sum.
        p_value = (1 - widths[i] / around.sum()) ** (len(around) - 1)
        if len(widths) * p_value <= ALPHA:  # Bonferroni's correction
            holes.append(_nearest(rows, distinct[i] + widths[i] / 2))
    return [(below, above) for below, above in holes if above - below >= least]


def _nearest(rows: Rows, dose: float) -> tuple[float, float]:
    """The nearest observed doses below and above this one."""

    def sides(block: Block) -> tuple[float, float]:
        doses = block.counted_doses
        return doses[doses <= dose].max(initial=-np.inf), doses[doses > dose].min(initial=np.inf)

    below, above = zip(*rows.map(sides), strict=True)
    return float(max(below)), float(min(above))
