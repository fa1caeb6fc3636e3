"""Sums over the levels of fixed effects, for matrices that hold one variable in each row."""

import numpy as np

from e2bstat.rows.blocks import Array
from e2bstat.rows.compiling import compiled, matrix_type


def level_totals(matrix: Array, places: Array, weights: Array, levels: int) -> tuple[Array, Array]:
    """For the rows of `matrix`: weighted totals at each factor's `places`, (levels, m); and squares."""
    totals, squares = np.zeros((len(matrix), levels)), np.zeros(len(matrix))
    kernel = compiled(_level_totals, f"{matrix_type(matrix)} places vector out_matrix out_vector")
    kernel(matrix, places.astype(np.uint64), weights.astype(float), totals, squares)
    return totals.T, squares


def _level_totals(matrix: Array, places: Array, weights: Array, totals: Array, squares: Array) -> None:
    for column in range(len(matrix)):
        values, sums, square = matrix[column], totals[column], 0.0
        for row in range(len(values)):
            square += weights[row] * values[row] * values[row]
        squares[column] = square
        for own in places.reshape(-1, len(values)):
            level, total = own[0], 0.0  # a unit's rows mostly lie together, so a run is summed in a register
            for row in range(len(values)):
                if own[row] != level:
                    sums[level] += total
                    level, total = own[row], 0.0
                total += weights[row] * values[row]
            sums[level] += total


def subtract_levels(matrix: Array, places: Array, table: Array) -> None:
    """Take from the rows of `matrix` their entries of `table`, (levels, m), at each factor's `places`."""
    kernel = compiled(_subtract_levels, f"out_{matrix_type(matrix)} places matrix")
    kernel(matrix, places.astype(np.uint64), np.ascontiguousarray(table.T))


def _subtract_levels(matrix: Array, places: Array, table: Array) -> None:
    for column in range(len(matrix)):
        values, effects = matrix[column], table[column]
        for own in places.reshape(-1, len(values)):
            for row in range(len(values)):
                values[row] -= effects[own[row]]
