"""Rows of data, seen one block at a time, so that one piece of code serves memory, threads and Dask."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from e2bstat.core.threads import map_in_threads

Array = NDArray[Any]
BLOCK_ROWS = 8192
THREADED_ROWS = 200_000
LONG_ROWS = 2_000_000  # from here, narrow data gets longer blocks, so that threads seldom wait for each other


@dataclass(frozen=True)
class Block:
    """Some rows: finite float64 arrays whose first axis is the row.

    `columns` may hold "outcome", "sample_weights" (mean one over all rows), "log_base_weights",
    "groups" (integer codes), "weights" (final, mean one), and whatever a later step assigns.
    """

    dose: Array
    confounders: Array
    columns: Mapping[str, Array] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.dose)

    def __getitem__(self, name: str) -> Array:
        return self.columns[name]

    @property
    def sample_weights(self) -> Array:
        return self.columns["sample_weights"] if "sample_weights" in self.columns else np.ones(len(self))

    def take(self, rows: slice | Array) -> "Block":
        columns = {name: values[rows] for name, values in self.columns.items()}
        return Block(self.dose[rows], _taken(self.confounders, rows), columns)

    def with_columns(self, **columns: Array) -> "Block":
        return replace(self, columns={**self.columns, **columns})


class Rows(Protocol):
    """All the rows of a study. Functions passed in must be pure and picklable by cloudpickle."""

    def __len__(self) -> int: ...

    @property
    def names(self) -> frozenset[str]:
        """The keys of each block's `columns`."""

    def map(self, function: Callable[[Block], Any]) -> list[Any]:
        """One small result per non-empty block, in row order."""

    def sum(self, function: Callable[[Block], tuple[Any, ...]]) -> tuple[Any, ...]:
        """Add up each element of the function's tuple over the blocks."""

    def assign(self, function: Callable[[Block], Mapping[str, Array]]) -> "Rows":
        """The same rows with more columns."""

    def sample(self, size: int, seed: int = 0) -> Block:
        """At most `size` rows in memory, drawn across the data and kept in order; all, if no more."""

    def column(self, name: str) -> Any:
        """A whole column, of the kind of collection that the data came in."""

    def select(self, columns: Sequence[int]) -> "Rows":
        """The same rows with only these columns of the confounders."""


@dataclass(frozen=True)
class MemoryRows:
    """Rows held in NumPy arrays. The confounders may have any real type and order: blocks are converted."""

    whole: Block

    def __len__(self) -> int:
        return len(self.whole.dose)

    @property
    def names(self) -> frozenset[str]:
        return frozenset(self.whole.columns)

    def map(self, function: Callable[[Block], Any]) -> list[Any]:
        return list(self._results(function))

    def sum(self, function: Callable[[Block], tuple[Any, ...]]) -> tuple[Any, ...]:
        parts = self._results(function)
        totals = next(parts)
        for part in parts:
            totals = tuple(total + addend for total, addend in zip(totals, part, strict=True))
        return totals

    def assign(self, function: Callable[[Block], Mapping[str, Array]]) -> "MemoryRows":
        starts = self._starts()
        first = function(self._block(0, starts.step))
        columns = {name: np.empty((len(self), *part.shape[1:]), part.dtype) for name, part in first.items()}

        def store(start: int) -> None:
            for name, part in (function(self._block(start, starts.step)) if start else first).items():
                np.copyto(columns[name][start : start + starts.step], part)

        list(self._run(store, starts))
        return MemoryRows(self.whole.with_columns(**columns))

    def sample(self, size: int, seed: int = 0) -> Block:
        return _readable(
            self.whole if len(self) <= size else self.whole.take(sample_positions(len(self), size, seed))
        )

    def column(self, name: str) -> Array:
        return self.whole[name]

    def select(self, columns: Sequence[int]) -> "MemoryRows":
        return MemoryRows(replace(self.whole, confounders=self.whole.confounders[:, list(columns)]))

    def _results(self, function: Callable[[Block], Any]) -> Iterator[Any]:
        starts = self._starts()
        return self._run(lambda start: function(self._block(start, starts.step)), starts)

    def _starts(self) -> range:
        """The same on any number of threads, so that sums agree to the last bit."""
        count = len(self)
        if count <= BLOCK_ROWS * 3 // 2:
            return range(0, 1, max(count, 1))
        return range(
            0, count, BLOCK_ROWS * (4 if count >= LONG_ROWS and self.whole.confounders.shape[1] <= 32 else 1)
        )

    def _block(self, start: int, size: int) -> Block:
        return _readable(self.whole if size >= len(self) else self.whole.take(slice(start, start + size)))

    def _run(self, task: Callable[[int], Any], starts: range) -> Iterator[Any]:
        return map(task, starts) if len(self) < THREADED_ROWS else map_in_threads(task, starts)


def sample_positions(rows: int, size: int, seed: int = 0) -> Array:
    """The increasing positions of the rows that `sample` draws."""
    if rows <= size:
        return np.arange(rows)
    return np.sort(np.random.default_rng(seed).choice(rows, size, replace=False, shuffle=False))


def concatenate(blocks: Sequence[Block]) -> Block:
    return Block(
        np.concatenate([block.dose for block in blocks]),
        np.concatenate([block.confounders for block in blocks]),
        {name: np.concatenate([block[name] for block in blocks]) for name in blocks[0].columns},
    )


def _taken(values: Array, rows: slice | Array) -> Array:
    """`take` is thrice as quick as indexing, but needs positions, and would copy any other layout whole."""
    if isinstance(rows, np.ndarray) and rows.dtype != bool and values.flags.c_contiguous:
        return values.take(rows, axis=0)
    return values[rows]


def _readable(block: Block) -> Block:
    """With float64 confounders whose rows, or else whose columns, are contiguous."""
    values = block.confounders
    if values.dtype == np.float64 and (values.flags.c_contiguous or values.strides[0] == values.itemsize):
        return block
    return Block(block.dose, values.astype(float), block.columns)
