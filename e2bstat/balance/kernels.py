"""Compiled loops over one block of columns, each in a form for row-major and for column-major data.

They centre as they read, so a column far from zero keeps its digits and is never copied. Those that run in
every pass are unrolled four rows or columns at a time, which saves most loads and stores of their totals.
The four rows lie a quarter of the block apart, since memory serves four streams faster than one.
"""

from typing import Any

import numpy as np

from e2bstat.rows.blocks import Array
from e2bstat.rows.compiling import compiled, matrix_type


def add_predictor(x: Array, center: Array, plain: Array, crossed: Array, dose: Array, out: Array) -> None:
    """Add (x − center) @ plain + dose * ((x − center) @ crossed) to `out`."""
    kernel = _kernel(x, _linear_by_row, _linear_by_column, "vector vector vector vector out_vector")
    kernel(x, center, plain, crossed, dose, out)


def weighted_sums(x: Array, center: Array, weights: Array, dose: Array) -> Array:
    """(2, p): the sums of x − center under `weights`, and under `weights * dose`."""
    out = np.zeros((2, x.shape[1]))
    kernel = _kernel(x, _sums_by_row, _sums_by_column, "vector vector vector out_matrix")
    kernel(x, center, weights, dose, out)
    return out


def power_sums(x: Array, center: Array, weights: Array) -> Array:
    """(2, p): the weighted sums of x − center and of its square."""
    out = np.zeros((2, x.shape[1]))
    _kernel(x, _powers_by_row, _powers_by_column, "vector vector out_matrix")(x, center, weights, out)
    return out


def empty_like(x: Array, width: int, dtype: Any) -> Array:
    """An (n, width) array in the order that `fill` needs for `x`."""
    return np.empty((len(x), width), dtype, order="C" if _by_row(x) else "F")


def fill(x: Array, center: Array, factor: Array, row_factor: Array, out: Array, start: int) -> None:
    """Write (x − center) * factor * row_factor[:, None] to the columns of `out` from `start` on."""
    kernel = _kernel(x, _fill_by_row, _fill_by_column, f"vector vector vector out_{matrix_type(out)} int")
    kernel(x, center, factor, row_factor, out if _by_row(x) else out.T, start)


def independent(gram: Array, threshold: float) -> Array:
    """Which columns keep over `threshold` of their sum of squares after regression on the earlier ones."""
    factor = gram.copy()
    compiled(_semidefinite_cholesky, "out_matrix float")(factor, threshold)
    return factor.diagonal() > 0


def _by_row(x: Array) -> bool:
    """Whether `x` is row-major."""
    return x.flags.c_contiguous and x.shape[1] > 1


def _kernel(x: Array, by_row: Any, by_column: Any, rest: str) -> Any:
    """The compiled loop for the layout of `x`. `rest` has the types of its other arguments."""
    return compiled(by_row, "matrix " + rest) if _by_row(x) else compiled(by_column, "strided " + rest)


def _linear_by_row(x: Array, center: Array, plain: Array, crossed: Array, dose: Array, out: Array) -> None:
    quarter = len(x) // 4
    for i0 in range(quarter):
        i1, i2, i3 = i0 + quarter, i0 + 2 * quarter, i0 + 3 * quarter
        d0, d1, d2, d3 = dose[i0], dose[i1], dose[i2], dose[i3]
        t0 = t1 = t2 = t3 = 0.0
        for j in range(x.shape[1]):
            c, p, q = center[j], plain[j], crossed[j]
            t0, t1 = t0 + (x[i0, j] - c) * (p + d0 * q), t1 + (x[i1, j] - c) * (p + d1 * q)
            t2, t3 = t2 + (x[i2, j] - c) * (p + d2 * q), t3 + (x[i3, j] - c) * (p + d3 * q)
        out[i0], out[i1], out[i2], out[i3] = out[i0] + t0, out[i1] + t1, out[i2] + t2, out[i3] + t3
    for i in range(4 * quarter, len(x)):
        total = 0.0
        for j in range(x.shape[1]):
            total += (x[i, j] - center[j]) * (plain[j] + dose[i] * crossed[j])
        out[i] += total


def _linear_by_column(x: Array, center: Array, plain: Array, crossed: Array, dose: Array, out: Array) -> None:
    whole = x.shape[1] - x.shape[1] % 4
    for j in range(0, whole, 4):
        # These make no copy, but tell the compiler the stride.
        x0, x1 = np.ascontiguousarray(x[:, j]), np.ascontiguousarray(x[:, j + 1])
        x2, x3 = np.ascontiguousarray(x[:, j + 2]), np.ascontiguousarray(x[:, j + 3])
        c0, c1, c2, c3 = center[j : j + 4]
        p0, p1, p2, p3 = plain[j : j + 4]
        q0, q1, q2, q3 = crossed[j : j + 4]
        for i in range(len(x0)):
            v0, v1, v2, v3 = x0[i] - c0, x1[i] - c1, x2[i] - c2, x3[i] - c3
            slopes = v0 * q0 + v1 * q1 + v2 * q2 + v3 * q3
            out[i] += v0 * p0 + v1 * p1 + v2 * p2 + v3 * p3 + dose[i] * slopes
    for j in range(whole, x.shape[1]):
        column, middle, intercept, slope = np.ascontiguousarray(x[:, j]), center[j], plain[j], crossed[j]
        for i in range(len(column)):
            out[i] += (column[i] - middle) * (intercept + dose[i] * slope)


def _sums_by_row(x: Array, center: Array, weights: Array, dose: Array, out: Array) -> None:
    plain, crossed, quarter = out[0], out[1], len(x) // 4
    for i0 in range(quarter):
        i1, i2, i3 = i0 + quarter, i0 + 2 * quarter, i0 + 3 * quarter
        w0, w1, w2, w3 = weights[i0], weights[i1], weights[i2], weights[i3]
        d0, d1, d2, d3 = w0 * dose[i0], w1 * dose[i1], w2 * dose[i2], w3 * dose[i3]
        for j in range(x.shape[1]):
            c = center[j]
            x0, x1, x2, x3 = x[i0, j] - c, x[i1, j] - c, x[i2, j] - c, x[i3, j] - c
            plain[j] += w0 * x0 + w1 * x1 + w2 * x2 + w3 * x3
            crossed[j] += d0 * x0 + d1 * x1 + d2 * x2 + d3 * x3
    for i in range(4 * quarter, len(x)):
        for j in range(x.shape[1]):
            value = (x[i, j] - center[j]) * weights[i]
            plain[j] += value
            crossed[j] += value * dose[i]


def _sums_by_column(x: Array, center: Array, weights: Array, dose: Array, out: Array) -> None:
    last = x.shape[1] - 1
    for j0 in range(0, x.shape[1], 4):
        j1, j2, j3 = min(j0 + 1, last), min(j0 + 2, last), min(j0 + 3, last)  # the last may repeat
        x0, x1 = np.ascontiguousarray(x[:, j0]), np.ascontiguousarray(x[:, j1])
        x2, x3 = np.ascontiguousarray(x[:, j2]), np.ascontiguousarray(x[:, j3])
        c0, c1, c2, c3 = center[j0], center[j1], center[j2], center[j3]
        p0 = p1 = p2 = p3 = q0 = q1 = q2 = q3 = 0.0
        for i in range(len(x0)):
            v0, v1, v2, v3 = x0[i] - c0, x1[i] - c1, x2[i] - c2, x3[i] - c3
            w, d = weights[i], weights[i] * dose[i]
            p0, p1, p2, p3 = p0 + w * v0, p1 + w * v1, p2 + w * v2, p3 + w * v3
            q0, q1, q2, q3 = q0 + d * v0, q1 + d * v1, q2 + d * v2, q3 + d * v3
        out[0, j0], out[0, j1], out[0, j2], out[0, j3] = p0, p1, p2, p3
        out[1, j0], out[1, j1], out[1, j2], out[1, j3] = q0, q1, q2, q3


def _powers_by_row(x: Array, center: Array, weights: Array, out: Array) -> None:
    first, second, quarter = out[0], out[1], len(x) // 4
    for i0 in range(quarter):
        i1, i2, i3 = i0 + quarter, i0 + 2 * quarter, i0 + 3 * quarter
        w0, w1, w2, w3 = weights[i0], weights[i1], weights[i2], weights[i3]
        for j in range(x.shape[1]):
            c = center[j]
            x0, x1, x2, x3 = x[i0, j] - c, x[i1, j] - c, x[i2, j] - c, x[i3, j] - c
            first[j] += w0 * x0 + w1 * x1 + w2 * x2 + w3 * x3
            second[j] += w0 * x0 * x0 + w1 * x1 * x1 + w2 * x2 * x2 + w3 * x3 * x3
    for i in range(4 * quarter, len(x)):
        weight = weights[i]
        for j in range(x.shape[1]):
            value = x[i, j] - center[j]
            first[j] += weight * value
            second[j] += weight * value * value


def _powers_by_column(x: Array, center: Array, weights: Array, out: Array) -> None:
    for j in range(x.shape[1]):
        column = np.ascontiguousarray(x[:, j])
        middle, first, second = center[j], 0.0, 0.0
        for i in range(len(column)):
            value = column[i] - middle
            first += weights[i] * value
            second += weights[i] * value * value
        out[0, j], out[1, j] = first, second


def _fill_by_row(x: Array, center: Array, factor: Array, row_factor: Array, out: Array, start: int) -> None:
    for i in range(x.shape[0]):
        target, scale = out[i, start:], row_factor[i]
        for j in range(x.shape[1]):
            target[j] = (x[i, j] - center[j]) * factor[j] * scale


def _fill_by_column(
    x: Array, center: Array, factor: Array, row_factor: Array, out: Array, start: int
) -> None:
    for j in range(x.shape[1]):
        column, target = np.ascontiguousarray(x[:, j]), out[start + j]
        middle, scale = center[j], factor[j]
        for i in range(len(column)):
            target[i] = (column[i] - middle) * scale * row_factor[i]


def _semidefinite_cholesky(matrix: Array, threshold: float) -> None:
    """Cholesky's factor in the lower triangle, with a zero pivot for each linearly dependent column."""
    for i in range(len(matrix)):
        for j in range(i + 1):
            residual = matrix[i, j]
            for k in range(j):
                residual -= matrix[i, k] * matrix[j, k]
            if j < i:
                matrix[i, j] = residual / matrix[j, j] if matrix[j, j] > 0 else 0.0
            else:
                matrix[i, i] = np.sqrt(residual) if residual > threshold * matrix[i, i] else 0.0
