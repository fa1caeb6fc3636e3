"""Products with features that are held in single precision, for speed."""

import numpy as np

from e2bstat.data.compiling import compiled, matrix_type
from e2bstat.data.rows import Array

_TILE_ROWS = 1024  # so that the totals stay in the processor's cache


def in_single(coefficients: Array) -> tuple[Array, Array]:
    """The coefficients in single precision, over sizes that keep them within its range."""
    sizes = np.abs(coefficients).max(axis=-1, keepdims=True, initial=1e-300)
    return (coefficients / sizes).astype(np.float32), sizes


def add_product(coefficients: Array, values: Array, total: Array) -> None:
    """Add their product to `total`, with no copy of `values` in double and no work for a zero."""
    kernel = compiled(_add_product, f"matrix {matrix_type(values)} out_matrix")
    kernel(np.ascontiguousarray(coefficients), np.ascontiguousarray(values), total)


def _add_product(coefficients: Array, values: Array, total: Array) -> None:
    """Four features at a time, which saves most loads and stores of the totals. The last may repeat."""
    last = len(values) - 1
    for start in range(0, values.shape[1], _TILE_ROWS):
        end = start + _TILE_ROWS
        for f0 in range(0, len(values), 4):
            f1, f2, f3 = min(f0 + 1, last), min(f0 + 2, last), min(f0 + 3, last)
            v0, v1 = values[f0, start:end], values[f1, start:end]
            v2, v3 = values[f2, start:end], values[f3, start:end]
            for place in range(len(total)):
                own, sums = coefficients[place], total[place, start:end]
                c0, c1, c2, c3 = own[f0], own[f1] * (f1 > f0), own[f2] * (f2 > f1), own[f3] * (f3 > f2)
                if c0 or c1 or c2 or c3:
                    for row in range(len(sums)):
                        sums[row] += c0 * v0[row] + c1 * v1[row] + c2 * v2[row] + c3 * v3[row]
