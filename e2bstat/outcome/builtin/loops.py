"""Array arithmetic that NumPy does too slowly. None of it is statistics."""

import numpy as np
from scipy.linalg import blas, lapack

from e2bstat.rows.blocks import Array
from e2bstat.rows.compiling import compiled, matrix_type

_TILE_ROWS = 1024  # so that the totals stay in the processor's cache


def to_single(coefficients: Array) -> tuple[Array, Array]:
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


def standardised(values: Array, columns: Array, centres: Array, scales: Array) -> Array:
    """((values[:, columns] − centres) / scales).T"""
    z = np.empty((len(columns), len(values)))
    kernel = compiled(_standardise, "strided places vector vector out_matrix")
    kernel(values, columns.astype(np.uint64), np.ascontiguousarray(centres), 1 / scales, z)
    return z


def _standardise(values: Array, columns: Array, centres: Array, factors: Array, out: Array) -> None:
    for start in range(0, len(values), 64):  # a few rows at a time, which are fetched once for all columns
        for place in range(len(columns)):
            column, z = values[start : start + 64, columns[place]], out[place, start : start + 64]
            centre, factor = centres[place], factors[place]
            for row in range(len(column)):
                z[row] = (column[row] - centre) * factor


def triangle_inverse(lower: Array) -> Array:
    """A lower triangle's inverse, in place. By halves it is twice as quick as LAPACK's own."""
    half = len(lower) // 2
    if half < 32:
        lower[:] = lapack.dtrtri(lower, lower=True)[0]
        return lower
    corner = blas.dtrmm(1.0, triangle_inverse(lower[:half, :half]), lower[half:, :half], side=1, lower=True)
    lower[half:, :half] = blas.dtrmm(
        -1.0, triangle_inverse(lower[half:, half:]), corner, lower=True, overwrite_b=True
    )
    return lower


def reciprocals(tile: Array) -> Array:
    """In place, and four times as quick as NumPy's reciprocal."""
    compiled(_invert, "out_single")(tile)
    return tile


def _invert(tile: Array) -> None:
    entries = tile.reshape(-1)
    for place in range(len(entries)):
        entries[place] = np.float32(1) / entries[place]


def reciprocal_sums(mixing: Array, tile: Array, out: Array) -> None:
    """out = (1 / tile) @ mixing.T, which is too narrow a product for BLAS to do well."""
    compiled(_sums, "single out_single out_single")(mixing, tile, out)


def _sums(mixing: Array, tile: Array, out: Array) -> None:
    for row in range(len(tile)):
        kernel = tile[row]
        for landmark in range(len(kernel)):
            kernel[landmark] = np.float32(1) / kernel[landmark]
        for place in range(len(mixing)):
            total = np.float32(0)
            for landmark in range(len(kernel)):
                total += mixing[place, landmark] * kernel[landmark]
            out[row, place] = total


def add_cluster_means(matrix: Array, clusters: Array, roots: Array, pull: Array) -> None:
    """Quasi-demeaning: add to each entry its root, times its cluster's `pull` and sum under the roots."""
    edges = np.flatnonzero(np.diff(clusters, prepend=-1, append=-1)).astype(np.uint64)
    kernel = compiled(_add_cluster_means, f"places places vector vector out_{matrix_type(matrix)}")
    kernel(edges, clusters[edges[:-1]].astype(np.uint64), roots, pull, matrix)


def _add_cluster_means(edges: Array, clusters: Array, roots: Array, pull: Array, matrix: Array) -> None:
    """Between two `edges` lies a run of rows from one of the `clusters`."""
    for column in range(len(matrix)):
        values, sums = matrix[column], np.zeros(len(pull))
        for run in range(len(clusters)):
            total = 0.0
            for row in range(edges[run], edges[run + 1]):
                total += roots[row] * values[row]
            sums[clusters[run]] += total
        for run in range(len(clusters)):
            shift = pull[clusters[run]] * sums[clusters[run]]
            for row in range(edges[run], edges[run + 1]):
                values[row] += roots[row] * shift


def cross(values: Array, centres: Array, scales: Array, doses: Array, out: Array) -> None:
    """Each row of `values`, centred and scaled, times each row of `doses`."""
    kernel = compiled(_columns, f"{matrix_type(values)} vector vector matrix out_{matrix_type(out)}")
    kernel(values, centres, scales, doses, out)


def _columns(values: Array, centres: Array, scales: Array, doses: Array, out: Array) -> None:
    for feature in range(len(values)):
        own, centre, scale = values[feature], centres[feature], scales[feature]
        for function in range(len(doses)):
            column, along = out[feature * len(doses) + function], doses[function]
            for row in range(len(own)):
                column[row] = (own[row] - centre) * scale * along[row]
