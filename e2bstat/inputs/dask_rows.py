"""Rows held in Dask partitions: each pass runs the in-memory code on one partition at a time."""

import functools
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import dask
import numpy as np
from dask.delayed import Delayed

from e2bstat.core.rows import Array, Block, MemoryRows, concatenate, sample_positions

Step = Callable[[Block], Block]


@dataclass(frozen=True)
class DaskRows:
    """The input is read afresh in each pass, so it need not fit in memory. Assigned columns are persisted."""

    parts: tuple[Delayed, ...]  # a Block for each partition that has rows
    lengths: tuple[int, ...]
    names: frozenset[str]
    deliver: Callable[[tuple[Step, ...], str], Any]  # a column after some steps, partitioned as the input
    steps: tuple[Step, ...] = ()  # all that was done to the input's blocks

    def __len__(self) -> int:
        return sum(self.lengths)

    def map(self, function: Callable[[Block], Any]) -> list[Any]:
        parts = dask.compute(*each(functools.partial(_map, function), self.parts))
        return [result for results in parts for result in results]

    def sum(self, function: Callable[[Block], tuple[Any, ...]]) -> tuple[Any, ...]:
        # Added in row order, so that the sum does not depend on which worker did what.
        parts = dask.compute(*each(functools.partial(_sum, function), self.parts))
        return tuple(sum(addends[1:], addends[0]) for addends in zip(*parts, strict=True))

    def assign(self, function: Callable[[Block], Mapping[str, Array]]) -> "DaskRows":
        added = dask.persist(*each(functools.partial(_new_columns, function), self.parts))
        # Waiting for all of them brings out any error here, and not in some later pass.
        names = dask.compute(*each(_names, added))[0]
        return replace(
            self,
            parts=each(_attach, self.parts, added),
            names=self.names | names,
            steps=(*self.steps, functools.partial(_assign, function)),
        )

    def sample(self, size: int, seed: int = 0) -> Block:
        starts = np.cumsum([0, *self.lengths])
        positions = sample_positions(len(self), size, seed)
        shares = np.split(positions, np.searchsorted(positions, starts[1:-1]))
        taken = [
            dask.delayed(Block.take)(part, share - start)
            for part, share, start in zip(self.parts, shares, starts[:-1], strict=True)
            if len(share)
        ]
        return MemoryRows(concatenate(dask.compute(*taken))).sample(size)

    def column(self, name: str) -> Any:
        return self.deliver(self.steps, name)

    def select(self, columns: Sequence[int]) -> "DaskRows":
        step = functools.partial(_select, list(columns))
        return replace(self, parts=each(step, self.parts), steps=(*self.steps, step))


def each(function: Callable[..., Any], *arguments: Iterable[Delayed]) -> tuple[Delayed, ...]:
    """One task a partition. The function is one node of the graph, so each worker receives it once."""
    shared = dask.delayed(functools.partial(function), traverse=False)
    call = dask.delayed(_call)
    name = getattr(function, "func", function).__name__.strip("_")
    return tuple(
        call(shared, *parts, dask_key_name=(f"{name}-{shared.key}", position))
        for position, parts in enumerate(zip(*arguments, strict=True))
    )


def _call(function: Callable[..., Any], *arguments: Any) -> Any:
    return function(*arguments)


def _map(function: Callable[[Block], Any], block: Block) -> list[Any]:
    return MemoryRows(block).map(function)


def _sum(function: Callable[[Block], tuple[Any, ...]], block: Block) -> tuple[Any, ...]:
    return MemoryRows(block).sum(function)


def _assign(function: Callable[[Block], Mapping[str, Array]], block: Block) -> Block:
    return MemoryRows(block).assign(function).whole


def _select(columns: list[int], block: Block) -> Block:
    return MemoryRows(block).select(columns).whole


def _landmarks(block: Block) -> Array:
    """A few doses, which tell whether a partition was read in the same order again."""
    return np.append(block.dose[:: max(1, len(block) // 64)], len(block))


def _new_columns(
    function: Callable[[Block], Mapping[str, Array]], block: Block
) -> tuple[Array, dict[str, Array]]:
    columns = _assign(function, block).columns
    return _landmarks(block), {
        name: new for name, new in columns.items() if new is not block.columns.get(name)
    }


def _names(added: tuple[Array, dict[str, Array]]) -> frozenset[str]:
    return frozenset(added[1])


def _attach(block: Block, added: tuple[Array, dict[str, Array]]) -> Block:
    before, now = added[0], _landmarks(block)
    if before.shape != now.shape or not np.allclose(before, now, rtol=1e-12, atol=0):
        raise ValueError(
            "The Dask data came in another order, or with other values, when it was read again, as can "
            "happen after a shuffle or a merge. Write it to Parquet first, or pass data.persist()."
        )
    return block.with_columns(**added[1])
