"""B-splines at many doses. Each dose meets only a few, so a sum over the rows need not touch the rest."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from e2bstat.rows.blocks import Array
from e2bstat.rows.compiling import compiled


@dataclass(frozen=True)
class Banded:
    """An (n, size) matrix whose row i is zero but for `values[:, i]`, from column `first[i]` on."""

    first: Array
    values: Array
    size: int
    __array_ufunc__ = None  # so that `array @ banded` comes here

    @classmethod
    def splines(cls, knots: Array, degree: int, doses: Array) -> "Banded":
        """Beyond the outer knots, the last polynomial piece goes on."""
        first, values = np.zeros(len(doses), np.uint64), np.empty((degree + 1, len(doses)))
        compiled(_de_boor, "vector vector out_places out_matrix")(*_floats(knots, doses), first, values)
        return cls(first, values, len(knots) - degree - 1)

    @classmethod
    def of(cls, matrix: Array) -> "Banded":
        """With one band as wide as the matrix, for the compiled loops of training."""
        return cls(np.zeros(len(matrix), np.uint64), np.ascontiguousarray(matrix.T), matrix.shape[1])

    def with_indicator(self, rows: Array) -> "Banded":
        """With a last column that is one in these rows, whose other entries become zero."""
        width = len(self.values)
        first = np.where(rows, np.uint64(self.size + 1 - width), self.first)
        return Banded(first, np.where(rows, np.eye(width)[:, -1:], self.values), self.size + 1)

    def __matmul__(self, coefficients: Array) -> Array:
        columns = coefficients.reshape(self.size, -1).T
        out = np.empty((len(columns), len(self.first)))
        compiled(_times, "places matrix matrix out_matrix")(self.first, self.values, *_floats(columns), out)
        return out.T.reshape(len(self.first), *coefficients.shape[1:])

    def __rmatmul__(self, weights: Array) -> Array:
        rows = np.atleast_2d(weights)
        out = np.zeros((len(rows), self.size))
        compiled(_totals, "places matrix matrix out_matrix")(self.first, self.values, *_floats(rows), out)
        return out.reshape(*weights.shape[:-1], self.size)

    def gram(self, weights: Array, other: "Banded | Dense | None" = None) -> Array:
        """B'WB, or B'W times an `other` design at the same rows."""
        if isinstance(other, Dense):
            return (other.dense(weights).T @ self).T
        other = other or self
        out = np.zeros((self.size, other.size))
        compiled(_gram, "places matrix places matrix out_matrix")(
            self.first, self.values * weights, other.first, other.values, out
        )
        return (out + out.T) / 2 if other is self else out

    def quadratic(self, matrix: Array) -> Array:
        """(n,): each row times `matrix` times itself."""
        out = np.empty(len(self.first))
        compiled(_quadratic, "places matrix matrix out_vector")(
            self.first, self.values, *_floats(matrix), out
        )
        return out

    def dense(self, factors: Array | float = 1.0) -> Array:
        """(n, size), with each row times its factor."""
        out = np.zeros((len(self.first), self.size))
        starts = np.arange(0, out.size, self.size) + self.first.view(np.int64)
        for offset, values in enumerate(self.values * factors):
            out.reshape(-1)[starts + offset] = values
        return out

    def sparse(self) -> sparse.csr_array:
        width, count = self.values.shape
        columns = self.first.view(np.int64)[:, None] + np.arange(width)
        parts = self.values.T.ravel(), columns.ravel(), np.arange(0, columns.size + 1, width)
        return sparse.csr_array(parts, (count, self.size))


@dataclass(frozen=True)
class Dense:
    """An (n, size) matrix with the operations of `Banded`, by BLAS: the design of a surface or a panel."""

    values: Array
    __array_ufunc__ = None  # so that `array @ dense` comes here

    def __matmul__(self, coefficients: Array) -> Array:
        return self.values @ coefficients

    def __rmatmul__(self, weights: Array) -> Array:
        return weights @ self.values

    def gram(self, weights: Array) -> Array:
        rooted = self.dense(np.sqrt(weights))
        return rooted.T @ rooted

    def quadratic(self, matrix: Array) -> Array:
        return np.einsum("ij,ij->i", self.values @ matrix, self.values)

    def dense(self, factors: Array | float = 1.0) -> Array:
        return self.values * np.reshape(factors, (-1, 1))


def _floats(*arrays: Array) -> list[Array]:
    return [np.ascontiguousarray(array, dtype=float) for array in arrays]


def _de_boor(knots: Array, doses: Array, first: Array, values: Array) -> None:
    degree = len(values) - 1
    breaks = knots[degree:]
    length = len(knots) - 2 * degree - 1
    while length > 1:  # as in `interpolate`, one halving for all the rows at a time
        half = np.uint64(length // 2)
        for row in range(len(doses)):
            first[row] += half * np.uint64(breaks[first[row] + half] <= doses[row])
        length -= length // 2
    values[0] = 1.0
    for order in range(1, degree + 1):
        carried = values[order]
        carried[:] = 0.0
        for term in range(order):
            lows, highs, own = knots[degree + term + 1 - order :], knots[degree + term + 1 :], values[term]
            for row in range(len(doses)):
                low, high = lows[first[row]], highs[first[row]]
                share = own[row] / (high - low)
                own[row] = carried[row] + (high - doses[row]) * share
                carried[row] = (doses[row] - low) * share


def _times(first: Array, values: Array, columns: Array, out: Array) -> None:
    for column in range(len(columns)):
        for row in range(len(first)):
            total = 0.0
            for term in range(len(values)):
                total += values[term, row] * columns[column, first[row] + np.uint64(term)]
            out[column, row] = total


def _totals(first: Array, values: Array, weights: Array, out: Array) -> None:
    for column in range(len(weights)):
        for term in range(len(values)):
            totals = out[column, term:]
            for row in range(len(first)):
                totals[first[row]] += values[term, row] * weights[column, row]


def _gram(first: Array, values: Array, other_first: Array, others: Array, out: Array) -> None:
    for term in range(len(values)):
        for other in range(len(others)):
            totals = out[term:, other:]
            for row in range(len(first)):
                totals[first[row], other_first[row]] += values[term, row] * others[other, row]


def _quadratic(first: Array, values: Array, matrix: Array, out: Array) -> None:
    out[:] = 0.0
    for term in range(len(values)):
        for other in range(len(values)):
            entries = matrix[term:, other:]
            for row in range(len(first)):
                out[row] += values[term, row] * values[other, row] * entries[first[row], first[row]]
