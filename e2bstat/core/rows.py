"""Rows of data, seen one block at a time, so that one piece of code serves memory, threads and Dask."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
BLOCK_ROWS = 8192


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
        return Block(self.dose[rows], self.confounders[rows], columns)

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


@dataclass(frozen=True)
class MemoryRows:
    """Rows held in NumPy arrays."""

    whole: Block

    def __len__(self) -> int:
        return len(self.whole)

    @property
    def names(self) -> frozenset[str]:
        return frozenset(self.whole.columns)

    def _blocks(self) -> Iterator[Block]:
        for start in range(0, len(self), BLOCK_ROWS):
            yield self.whole.take(slice(start, start + BLOCK_ROWS))

    def map(self, function: Callable[[Block], Any]) -> list[Any]:
        return [function(block) for block in self._blocks()]

    def sum(self, function: Callable[[Block], tuple[Any, ...]]) -> tuple[Any, ...]:
        parts = (function(block) for block in self._blocks())
        totals = next(parts)
        for part in parts:
            totals = tuple(total + addend for total, addend in zip(totals, part, strict=True))
        return totals

    def assign(self, function: Callable[[Block], Mapping[str, Array]]) -> "MemoryRows":
        parts = self.map(function)
        columns = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
        return MemoryRows(self.whole.with_columns(**columns))

    def sample(self, size: int, seed: int = 0) -> Block:
        if len(self) <= size:
            return self.whole
        return self.whole.take(np.sort(np.random.default_rng(seed).choice(len(self), size, replace=False)))

    def column(self, name: str) -> Array:
        return self.whole[name]
