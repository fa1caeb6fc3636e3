"""Linear interpolation of unsorted values, on which np.interp loses its time to branch misprediction."""

import numpy as np

from e2bstat.rows.blocks import Array
from e2bstat.rows.compiling import compiled

_CELLS = 1024


def interpolate(values: Array, nodes: Array, heights: Array) -> Array:
    """As `np.interp`: constant beyond the nodes, which must not decrease."""
    out = np.empty(len(values))
    arrays = (np.ascontiguousarray(array, dtype=float) for array in (values, nodes, heights))
    compiled(_interpolate, "vector vector vector out_vector")(*arrays, out)
    return out


def _interpolate(values: Array, nodes: Array, heights: Array, out: Array) -> None:
    # A table over equal cells gives each binary search a start, and leaves it few steps.
    cells, low = min(len(values) // 8 + 1, _CELLS), nodes[0]
    scale = cells / max(nodes[-1] - low, 1e-300)

    def cell_of(value: float) -> np.uint64:
        place = (value - low) * scale
        return np.uint64(min(place, cells - 1.0) if place > 0 else 0.0)

    starts, length, last = np.zeros(cells + 1, np.uint64), 0, len(nodes) - 1
    for node in range(1, last):
        starts[cell_of(nodes[node]) + np.uint64(1)] += np.uint64(1)
    for cell in range(cells):
        length = max(length, int(np.int64(starts[cell + 1])))
        starts[cell + 1] += starts[cell]
    length = min(length + 1, last)
    lefts = np.empty(len(values), np.uint64)
    for row in range(len(values)):
        lefts[row] = min(starts[cell_of(values[row])], np.uint64(last - length))
    # Each step is taken for all the values at once, without a branch, so the processor overlaps them.
    while length > 1:
        half = np.uint64(length // 2)
        for row in range(len(values)):
            lefts[row] += half * np.uint64(nodes[lefts[row] + half] <= values[row])
        length -= length // 2
    for row in range(len(values)):
        left = lefts[row]
        right = left + np.uint64(length)
        share = min(max((values[row] - nodes[left]) / max(nodes[right] - nodes[left], 1e-300), 0.0), 1.0)
        out[row] = heights[left] + share * (heights[right] - heights[left])
