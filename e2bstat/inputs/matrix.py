"""Numeric confounders that need no coding: copied if small, and otherwise shared and checked for changes."""

from dataclasses import dataclass

import numpy as np

from e2bstat.inputs.columns import surely_finite
from e2bstat.inputs.limits import LARGEST
from e2bstat.rows.blocks import THREADED_ROWS, Array
from e2bstat.rows.threads import map_in_threads

COPY_BYTES = 8 * 2**20
_CHUNK_ROWS = 4096
_CHUNKS_PER_CALL = 16
_POSITION_WEIGHTS = np.linspace(1.0, 2.0, _CHUNK_ROWS)


@dataclass(frozen=True)
class Matrix:
    """Finite real values. `checksums`, (chunks, columns), is set when the user can still write to them."""

    values: Array
    checksums: Array | None = None

    @classmethod
    def of(cls, values: Array, *, owned: bool = False) -> "Matrix | None":
        """The matrix, or None if a value may be missing, infinite or huge. `owned` values are not copied."""
        if owned or 8 * values.size <= COPY_BYTES or not values.flags.aligned:
            values = values.astype(np.float64, copy=not owned)
            return cls(values) if surely_finite(values.ravel(order="K")) else None
        checksums = _checksums(values, 1)
        return cls(values, checksums) if (np.abs(checksums) < LARGEST).all() else None

    def __getitem__(self, rows: Array) -> "Matrix":
        """A copy of these rows, which the user can no longer change."""
        return Matrix(self.values[rows])

    def require_unchanged(self, every: int = 1) -> None:
        """Refuse if the values were written to. Looks at one chunk of rows in `every`."""
        if self.checksums is None:
            return
        # The same sums can differ in their last digits when the number of threads changes.
        rounding = 1e-12 * np.abs(self.checksums).max(axis=0)
        if not (np.abs(_checksums(self.values, every) - self.checksums[::every]) <= rounding).all():
            raise ValueError(
                "The confounders were changed after the model was made. A large array is not copied, so "
                "make the model again, or pass confounders.copy()."
            )


def _checksums(values: Array, every: int) -> Array:
    """Column sums by chunk, weighted by position so that reordered rows show."""
    step = every * _CHUNK_ROWS

    def sums_from(first: int) -> list[Array]:
        starts = range(first, min(first + _CHUNKS_PER_CALL * step, len(values)), step)
        chunks = (values[start : start + _CHUNK_ROWS] for start in starts)
        with np.errstate(all="ignore"):
            return [_weighted_sum(chunk) for chunk in chunks]

    mapper = map_in_threads if len(values) >= every * THREADED_ROWS else map
    return np.concatenate(list(mapper(sums_from, range(0, len(values), _CHUNKS_PER_CALL * step))))


def _weighted_sum(chunk: Array) -> Array:
    # `dot` lets other threads run, but would copy a strided chunk.
    return (np.dot if chunk.flags.c_contiguous else np.matmul)(_POSITION_WEIGHTS[: len(chunk)], chunk)
