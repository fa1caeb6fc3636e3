"""Rows held in Dask partitions: each pass runs the in-memory code on one partition at a time."""

import copy
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import cloudpickle
import dask
import numpy as np
from dask.delayed import Delayed

from e2bstat.rows.blocks import ABSENT, KEYED, Array, Block, MemoryRows, add_up, concatenate, sample_positions
from e2bstat.rows.dask.fingerprint import Fingerprint, order_of

Step = Callable[[Block], Block]
BlockColumn = Callable[[Block], Array]
StoredColumns = tuple[Fingerprint, dict[str, Array]]  # the partition as it was read, and the columns added


@dataclass(frozen=True)
class BlockBuilder:
    """Builds a partition's block. It is called with each stored step's columns, then the input's parts."""

    read: Callable[..., Block]
    steps: tuple[Step, ...] = ()  # the functions applied to the input's blocks so far, in order
    stored: tuple[bool, ...] = ()  # whether each step's columns were persisted

    def __call__(self, *parts: Any) -> Block:
        count = sum(self.stored)
        return self.after_steps(self.read(*parts[count:]), parts[:count])

    def then(self, step: Step, *, stored: bool) -> "BlockBuilder":
        return BlockBuilder(self.read, (*self.steps, step), (*self.stored, stored))

    def after_steps(self, source: Block, persisted: Sequence[StoredColumns]) -> Block:
        """The block with every step applied, from the `persisted` columns where they still line up.

        After a sort or a merge, rows can come in any order. Stored columns are then computed again.
        """
        order, block, pending = order_of(source) if persisted else ABSENT, source, list(persisted)
        if persisted and not np.array_equal(order, persisted[-1][0].order):
            persisted[-1][0].require_same_rows(Fingerprint.of(source))
        for step, stored in zip(self.steps, self.stored, strict=True):
            before, columns = pending.pop() if stored else (None, {})
            if before is not None and np.array_equal(order, before.order):
                block = replace(block, **_writable(columns))
            else:
                block = step(block)
        return block


@dataclass(frozen=True)
class DaskRows:
    """The input is read afresh in each pass, so it need not fit in memory. Assigned columns are persisted."""

    partitions: tuple[tuple[Delayed, ...], ...]  # the arguments of `build`, for each partition that has rows
    build: BlockBuilder
    lengths: tuple[int, ...]
    collector: Callable[[BlockColumn, str], Any]  # applies a function to the input's blocks, lazily
    held: Block | None = None  # a cached subsample, to which each step is applied too

    def __len__(self) -> int:
        return sum(self.lengths)

    def map(self, function: Callable[[Block], Any]) -> list[Any]:
        parts = compute(partial(_in_memory, self.build, MemoryRows.map, function), self.partitions)
        return [result for results in parts for result in results]

    def sum(self, function: Callable[[Block], tuple[Any, ...]]) -> tuple[Any, ...]:
        # Added in row order, so that the sum does not depend on which worker did what.
        return add_up(compute(partial(_in_memory, self.build, MemoryRows.sum, function), self.partitions))

    def assign(self, function: Step) -> "DaskRows":
        added = _persisted(partial(_new_columns, self.build, function), self.partitions)
        partitions = tuple((new, *parts) for new, parts in zip(added, self.partitions, strict=True))
        return replace(self._with_step(function, stored=True), partitions=partitions)

    def derive(self, function: Step) -> "DaskRows":
        return self._with_step(function, stored=False)

    def sample(self, size: int, seed: int = 0) -> Block:
        starts = np.cumsum([0, *self.lengths])
        positions = sample_positions(len(self), size, seed)
        shares = np.split(positions, np.searchsorted(positions, starts[1:-1]))
        arguments = [
            (share - start, *parts)
            for share, start, parts in zip(shares, starts[:-1], self.partitions, strict=True)
            if len(share)
        ]
        return MemoryRows(concatenate(compute(partial(_take, self.build), arguments))).sample(size)

    def collect(self, function: BlockColumn, name: str = "") -> Any:
        steps = self.build.steps

        def column(block: Block) -> Array:
            for step in steps:
                block = step(block)
            return MemoryRows(block).collect(function)

        return self.collector(column, name)

    def select(self, columns: Sequence[int]) -> "DaskRows":
        build = self.build.then(lambda block: MemoryRows(block).select(columns).whole, stored=False)
        return replace(self, build=build, held=None)

    def narrow(self) -> "DaskRows":
        kept = _persisted(partial(_narrowed, self.build), self.partitions)
        partitions = tuple((columns,) for columns in kept)
        return replace(self, partitions=partitions, build=BlockBuilder(_from_columns))

    def drawn(self, size: int) -> Block | None:
        return None if self.held is None else self.held.take(slice(size))

    def _with_step(self, function: Step, *, stored: bool) -> "DaskRows":
        """The rows after one more step. The cached subsample is dropped if the step would change the draw."""
        step, held = partial(_assign, function), None
        if self.held is not None:
            after = step(self.held)
            held = None if KEYED & set(after.changed(self.held)) else after
        return replace(self, build=self.build.then(step, stored=stored), held=held)


class Pickled:
    """A function that is serialised as plain bytes, by cloudpickle.

    Arrays that Dask ships itself can arrive read-only and unaligned, which compiled code refuses. For the
    same reason, a block is built in the task that uses it, and results are copied when they arrive.
    """

    def __init__(self, function: Callable[..., Any] | bytes) -> None:
        self.function = cloudpickle.loads(function) if isinstance(function, bytes) else function

    def __call__(self, *arguments: Any) -> Any:
        return self.function(*arguments)

    def __reduce__(self) -> tuple[Any, ...]:
        return Pickled, (cloudpickle.dumps(self.function, protocol=4),)


def tasks(function: Callable[..., Any], partitions: Iterable[Sequence[Any]]) -> list[Delayed]:
    """One task a partition. The function is one node of the graph, so each worker receives it once."""
    shared = dask.delayed(Pickled(function), traverse=False)
    call = dask.delayed(Pickled.__call__)
    name = getattr(function, "func", function).__name__.strip("_")
    return [
        call(shared, *parts, dask_key_name=(f"{name}-{shared.key}", position))
        for position, parts in enumerate(partitions)
    ]


def compute(function: Callable[..., Any], partitions: Iterable[Sequence[Any]]) -> tuple[Any, ...]:
    """The function's result on each partition."""
    return copy.deepcopy(dask.compute(*tasks(function, partitions)))


def _persisted(function: Callable[..., Any], partitions: Iterable[Sequence[Any]]) -> tuple[Delayed, ...]:
    """The function's result on each partition, computed now and kept on the workers."""
    kept = dask.persist(*tasks(function, partitions))
    # Waiting for all of them brings out any error here, and not in some later pass.
    compute(len, [(result,) for result in kept])
    return kept


def _writable(columns: dict[str, Array]) -> dict[str, Array]:
    return {name: np.require(values, None, ("A", "W")) for name, values in columns.items()}


def _narrowed(build: BlockBuilder, *parts: Any) -> dict[str, Array]:
    """A partition's columns without the wide ones. They are copies, since a view would keep it all alive."""
    block = build(*parts)
    block = replace(block, confounders=block.confounders[:, :0], row_curves=ABSENT, log_base_weights=None)
    return {name: values.copy() for name, values in block.present().items()}


def _from_columns(columns: dict[str, Array]) -> Block:
    return Block(**_writable(columns))


def _in_memory(build: BlockBuilder, method: Callable[..., Any], function: Any, *parts: Any) -> Any:
    """The result of a method of `MemoryRows` on one partition."""
    return method(MemoryRows(build(*parts)), function)


def _take(build: BlockBuilder, rows: Array, *parts: Any) -> Block:
    return build(*parts).take(rows)


def _assign(function: Step, block: Block) -> Block:
    return MemoryRows(block).assign(function).whole


def _new_columns(build: BlockBuilder, function: Step, *parts: Any) -> StoredColumns:
    """A partition's fingerprint, and the columns that the function adds to it or replaces."""
    count = sum(build.stored)
    source = build.read(*parts[count:])
    block = build.after_steps(source, parts[:count])
    return Fingerprint.of(source), _assign(function, block).changed(block)
