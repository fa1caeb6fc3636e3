"""Histograms of the dose at each value of many two-valued columns, from one pass over the rows."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from e2bstat.balance.moments import weighted_rows
from e2bstat.rows.blocks import Array, Block, Rows
from e2bstat.rows.compiling import compiled

_HALF = 32  # bins on each side of the mean dose
_REACH = 4.0  # standard deviations, beyond which the outermost bin takes all
# For each field of a `Histogram`, its value in an empty bin and how two blocks' values combine.
_EMPTY = np.array([0, 0, 0, 0, np.inf, -np.inf, np.inf, -np.inf])
_COMBINE = (np.add, np.add, np.add, np.add, np.minimum, np.maximum, np.minimum, np.maximum)


@dataclass(frozen=True)
class DoseBins:
    """Bins of the standardised dose that are narrowest at its mean. The last is kept for a point mass."""

    center: float
    scale: float
    point_mass: float | None = None

    def standardise(self, doses: Array) -> Array:
        return (doses - self.center) / self.scale

    def index(self, doses: Array) -> Array:
        """The bin of each dose, as a float."""
        standard = self.standardise(doses)
        roots = np.copysign(np.sqrt(np.abs(standard) / _REACH), standard)
        index = np.clip(np.floor(_HALF * (1 + roots)), 0, 2 * _HALF - 1)
        return index if self.point_mass is None else np.where(doses == self.point_mass, 2 * _HALF, index)


@dataclass(frozen=True)
class Histogram:
    """Summaries of the rows of positive sampling weight in each bin, which is each field's last axis."""

    rows: Array
    weight: Array
    squared_weight: Array
    weighted_dose: Array  # the weighted sum of the standardised dose
    min_dose: Array
    max_dose: Array
    min_value: Array  # of the column
    max_value: Array

    def __add__(self, other: "Histogram") -> "Histogram":
        fields = zip(_COMBINE, vars(self).values(), vars(other).values(), strict=True)
        return Histogram(*(combine(left, right) for combine, left, right in fields))

    def __getitem__(self, index: tuple[int, ...] | Array) -> "Histogram":
        return Histogram(*(field[index] for field in vars(self).values()))


def histograms(rows: Rows, columns: Callable[[Block], Array], cuts: Array, bins: DoseBins) -> Histogram:
    """(columns, 2, bins): the histograms of the rows where a column is at most its cut, and of the rest."""

    def count(block: Block) -> tuple[Histogram]:
        block = weighted_rows(block)
        cells = np.tile(_EMPTY, (len(cuts) * 2 * (2 * _HALF + 1), 1))
        by_row = [bins.index(block.dose), block.sample_weights, bins.standardise(block.dose), block.dose]
        compiled(_count, "strided vector matrix out_matrix")(columns(block), cuts, np.array(by_row), cells)
        return (Histogram(*cells.T.reshape(len(_EMPTY), len(cuts), 2, -1)),)

    return rows.sum(count)[0]


def _count(x: Array, cuts: Array, by_row: Array, out: Array) -> None:
    """Accumulate into `out`, whose rows are (column, side, bin) and whose columns are the fields."""
    index, weights, standard, doses = by_row[0], by_row[1], by_row[2], by_row[3]
    bins = len(out) // (2 * len(cuts))
    for j in range(x.shape[1]):
        for i in range(x.shape[0]):
            value, weight = x[i, j], weights[i]
            cell = (2 * j + (value > cuts[j])) * bins + int(index[i])
            out[cell, 0] += 1.0
            out[cell, 1] += weight
            out[cell, 2] += weight * weight
            out[cell, 3] += weight * standard[i]
            out[cell, 4] = min(out[cell, 4], doses[i])
            out[cell, 5] = max(out[cell, 5], doses[i])
            out[cell, 6] = min(out[cell, 6], value)
            out[cell, 7] = max(out[cell, 7], value)
