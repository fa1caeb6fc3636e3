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
    for start in range(0, values.shape[1], _TILE_ROWS):
        for feature in range(len(values)):
            own = values[feature, start : start + _TILE_ROWS]
            for place in range(len(total)):
                coefficient, sums = coefficients[place, feature], total[place, start : start + _TILE_ROWS]
                if coefficient:
                    for row in range(len(own)):
                        sums[row] += coefficient * own[row]
