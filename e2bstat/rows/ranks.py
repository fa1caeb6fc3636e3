"""Smooth ranks, on which skewed and heavy-tailed variables are evenly spread, and a cosine basis in them."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from e2bstat.rows.blocks import Array
from e2bstat.rows.compiling import compiled, matrix_type
from e2bstat.rows.interpolation import interpolate

_LEVELS = np.linspace(0.0, 1.0, 51)


@dataclass(frozen=True, eq=False)
class RankTransform:
    """A smoothed distribution function: increasing onto [0, 1], and constant beyond the values fitted."""

    nodes: Array
    heights: Array

    def __call__(self, values: Array) -> Array:
        return interpolate(values, self.nodes, self.heights)

    @classmethod
    def fit(cls, values: Array, evenness: float = 0.0) -> "RankTransform":
        """Fit a mixture of five logistic distributions, one on each fifth of the values.

        Each is at least `evenness` times as wide as its neighbours, so that heaped values do not make a step.
        """
        points = quantiles(values, _LEVELS)
        low, high = points[0], points[-1]
        if low == high:
            return cls(np.array([low, low + 1]), np.zeros(2))
        widths = (points[[10, 20, 30, 40, 49]] - points[[1, 10, 20, 30, 40]]) / 2
        # Ties leave a fifth without width; half the gap to the next value keeps the map smooth there.
        widths = np.where(widths > 0, widths, np.diff(np.unique(points)).min() / 2)
        widths[1:-1] = np.maximum(widths[1:-1], evenness * np.sqrt(widths[:-2] * widths[2:]))
        nodes = np.sort(np.concatenate([points, low + (high - low) * _LEVELS[1:-1]]))
        heights = expit((nodes[:, None] - points[5::10]) / widths).sum(axis=1)
        return cls(nodes, (heights - heights[0]) / (heights[-1] - heights[0]))


def quantiles(values: Array, levels: Array) -> Array:
    """The observed values nearest to each level; many times quicker than np.quantile on short input."""
    return np.sort(values)[np.rint(levels * (len(values) - 1)).astype(np.intp)]


def symmetrising_log(values: Array) -> tuple[float, float]:
    """The median m, and the b for which log(1 + b (x − m)) puts it midway between the 5% and 95% points."""
    low, middle, high = quantiles(values, np.array([0.05, 0.5, 0.95])).tolist()
    if not low < middle < high:
        return middle, 0.0
    return middle, 1 / (middle - low) - 1 / (high - middle)


def cosine_basis(ranks: Array, last: int, sizes: Array | None = None) -> Array:
    """(last, ..., n): the cosine basis cos(k pi u) for k = 1 to `last`, at the values u in `ranks`.

    Each cosine is multiplied by its entry of `sizes`. The result has the precision of `ranks`.
    """
    first = np.multiply(np.pi, np.atleast_2d(ranks), dtype=np.float32, order="C")
    np.cos(first, out=first)  # ten times as quick as in double
    cosines = np.empty((len(first) * last, ranks.shape[-1]), ranks.dtype)
    kernel = compiled(_multiples, f"single vector out_{matrix_type(cosines)}")
    kernel(first, np.ones(last) if sizes is None else sizes, cosines)
    return cosines.reshape(*ranks.shape[:-1], last, ranks.shape[-1]).swapaxes(0, -2)


def _multiples(first: Array, sizes: Array, out: Array) -> None:
    """Chebyshev's recurrence, from the cosines of some angles to those of their multiples."""
    previous, current = np.empty(first.shape[1], out.dtype), np.empty(first.shape[1], out.dtype)
    for series in range(len(first)):
        cosines = first[series]
        for row in range(len(cosines)):
            previous[row], current[row] = 1.0, cosines[row]
        for order in range(len(sizes)):
            target, size = out[series * len(sizes) + order], sizes[order]
            for row in range(len(cosines)):
                target[row] = size * current[row]
                following = (cosines[row] + cosines[row]) * current[row] - previous[row]
                previous[row], current[row] = current[row], following
