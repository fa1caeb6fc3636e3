"""Histograms of the dose on each side of many two-valued columns, from one pass over the rows."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from e2bstat.balance.moments import weighted_rows
from e2bstat.rows.blocks import Array, Block, Rows
from e2bstat.rows.compiling import compiled

_HALF = 32  # bins on each side of the mean dose
_REACH = 4.0  # standard deviations, beyond which the last bin takes all
_EMPTY = np.array([0, 0, 0, 0, np.inf, np.inf, np.inf, np.inf])


@dataclass(frozen=True)
class DoseBins:
    """They are narrowest at the mean. A point mass has the last one to itself."""

    center: float
    scale: float
    point_mass: float | None = None

    def standardise(self, doses: Array) -> Array:
        return (doses - self.center) / self.scale

    def places(self, doses: Array) -> Array:
        standard = self.standardise(doses)
        spread = np.copysign(np.sqrt(np.abs(standard) / _REACH), standard)
        places = np.clip(np.floor(_HALF * (1 + spread)), 0, 2 * _HALF - 1)
        return places if self.point_mass is None else np.where(doses == self.point_mass, 2 * _HALF, places)


@dataclass(frozen=True)
class Histogram:
    """Over the rows that have weight. Each property has one entry for each bin, on its last axis."""

    cells: Array  # (..., bins, 8): four sums and then four minima

    def __add__(self, other: "Histogram") -> "Histogram":
        cells = np.minimum(self.cells, other.cells)
        cells[..., :4] = self.cells[..., :4] + other.cells[..., :4]
        return Histogram(cells)

    @property
    def rows(self) -> Array:
        return self.cells[..., 0]

    @property
    def weight(self) -> Array:
        return self.cells[..., 1]

    @property
    def squared_weight(self) -> Array:
        return self.cells[..., 2]

    @property
    def mean(self) -> Array:
        """Of the standardised dose; zero in an empty bin."""
        return self.cells[..., 3] / np.where(self.weight > 0, self.weight, 1.0)

    @property
    def lowest(self) -> Array:
        return self.cells[..., 4]

    @property
    def highest(self) -> Array:
        return -self.cells[..., 5]

    def only_value(self) -> float | None:
        """That of the column, if all these rows share one."""
        least, greatest = self.cells[..., 6].min(), -self.cells[..., 7].min()
        return float(least) if least == greatest else None


def histograms(
    rows: Rows, columns: Callable[[Block], Array], cuts: Array, bins: DoseBins
) -> list[tuple[Histogram, Histogram]]:
    """For each column, that of the rows where it is at most its cut, and that of the rest."""

    def count(block: Block) -> tuple[Histogram]:
        block = weighted_rows(block)
        cells = np.tile(_EMPTY, (len(cuts) * 2 * (2 * _HALF + 1), 1))
        by_row = [bins.places(block.dose), block.sample_weights, bins.standardise(block.dose), block.dose]
        compiled(_count, "strided vector matrix out_matrix")(columns(block), cuts, np.array(by_row), cells)
        return (Histogram(cells.reshape(len(cuts), 2, -1, len(_EMPTY))),)

    (total,) = rows.sum(count)
    return [(Histogram(lower), Histogram(upper)) for lower, upper in total.cells]


def _count(x: Array, cuts: Array, by_row: Array, out: Array) -> None:
    places, weights, standard, doses = by_row[0], by_row[1], by_row[2], by_row[3]
    bins = len(out) // (2 * len(cuts))
    for j in range(x.shape[1]):
        for i in range(x.shape[0]):
            value, weight = x[i, j], weights[i]
            cell = (2 * j + (value > cuts[j])) * bins + int(places[i])
            out[cell, 0] += 1.0
            out[cell, 1] += weight
            out[cell, 2] += weight * weight
            out[cell, 3] += weight * standard[i]
            out[cell, 4] = min(out[cell, 4], doses[i])
            out[cell, 5] = min(out[cell, 5], -doses[i])
            out[cell, 6] = min(out[cell, 6], value)
            out[cell, 7] = min(out[cell, 7], -value)
