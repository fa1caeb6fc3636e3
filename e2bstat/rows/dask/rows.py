"""Rows held in Dask partitions: each pass runs the in-memory code on one partition at a time."""

import copy
import functools
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import cloudpickle
import dask
import numpy as np
from dask.delayed import Delayed

from e2bstat.rows.blocks import ABSENT, KEYED, Array, Block, MemoryRows, concatenate, sample_positions
from e2bstat.rows.dask.fingerprint import Fingerprint, order_of

Step = Callable[[Block], Block]
Reader = Callable[[Block], Array]
Added = tuple[Fingerprint, dict[str, Array]]  # of a partition as it was read, and the columns assigned to it


@dataclass(frozen=True)
class Build:
    """Makes a partition's block from the columns that each step has stored, and then the input's parts."""

    read: Callable[..., Block]
    steps: tuple[Step, ...] = ()  # all that was done to the input's blocks
    stored: tuple[bool, ...] = ()  # whether each step's columns were persisted

    def __call__(self, *parts: Any) -> Block:
        count = sum(self.stored)
        return self.after_steps(self.read(*parts[count:]), parts[:count])

    def then(self, step: Step, *, stored: bool) -> "Build":
        return Build(self.read, (*self.steps, step), (*self.stored, stored))

    def after_steps(self, source: Block, added: Sequence[Added]) -> Block:
        """After a sort or a merge, rows can come in any order. Stored columns are then worked out again."""
        order, block, waiting = order_of(source) if added else ABSENT, source, list(added)
        if added and not np.array_equal(order, added[-1][0].order):
            added[-1][0].require_same_rows(Fingerprint.of(source))
        for step, stored in zip(self.steps, self.stored, strict=True):
            before, columns = waiting.pop() if stored else (None, {})
            if before is not None and np.array_equal(order, before.order):
                block = replace(block, **_usable(columns))
            else:
                block = step(block)
        return block


@dataclass(frozen=True)
class DaskRows:
    """The input is read afresh in each pass, so it need not fit in memory. Assigned columns are persisted."""

    partitions: tuple[tuple[Delayed, ...], ...]  # the arguments of `build`, for each partition that has rows
    build: Build
    lengths: tuple[int, ...]
    deliver: Callable[
        [tuple[Step, ...], Reader, str], Any
    ]  # a column after some steps, partitioned as the input
    held: Block | None = None  # a draw, to which each step is done too

    def __len__(self) -> int:
        return sum(self.lengths)

    def map(self, function: Callable[[Block], Any]) -> list[Any]:
        parts = compute(functools.partial(_map, self.build, function), self.partitions)
        return [result for results in parts for result in results]

    def sum(self, function: Callable[[Block], tuple[Any, ...]]) -> tuple[Any, ...]:
        # Added in row order, so that the sum does not depend on which worker did what.
        parts = compute(functools.partial(_sum, self.build, function), self.partitions)
        return tuple(sum(addends[1:], addends[0]) for addends in zip(*parts, strict=True))

    def assign(self, function: Step) -> "DaskRows":
        added = _persisted(functools.partial(_new_columns, self.build, function), self.partitions)
        return replace(
            self,
            partitions=tuple((new, *parts) for new, parts in zip(added, self.partitions, strict=True)),
            build=self.build.then(functools.partial(_assign, function), stored=True),
            held=self._held_after(function),
        )

    def derive(self, function: Step) -> "DaskRows":
        build = self.build.then(functools.partial(_assign, function), stored=False)
        return replace(self, build=build, held=self._held_after(function))

    def sample(self, size: int, seed: int = 0) -> Block:
        starts = np.cumsum([0, *self.lengths])
        positions = sample_positions(len(self), size, seed)
        shares = np.split(positions, np.searchsorted(positions, starts[1:-1]))
        arguments = [
            (share - start, *parts)
            for share, start, parts in zip(shares, starts[:-1], self.partitions, strict=True)
            if len(share)
        ]
        return MemoryRows(concatenate(compute(functools.partial(_take, self.build), arguments))).sample(size)

    def collect(self, function: Reader, name: str = "") -> Any:
        return self.deliver(self.build.steps, function, name)

    def select(self, columns: Sequence[int]) -> "DaskRows":
        step = functools.partial(_select, list(columns))
        return replace(self, build=self.build.then(step, stored=False), held=None)

    def narrow(self) -> "DaskRows":
        kept = _persisted(functools.partial(_narrowed, self.build), self.partitions)
        return replace(self, partitions=tuple((columns,) for columns in kept), build=Build(_from_columns))

    def drawn(self, size: int) -> Block | None:
        return None if self.held is None else self.held.take(slice(size))

    def _held_after(self, function: Step) -> Block | None:
        if self.held is None:
            return None
        after = _assign(function, self.held)
        return None if KEYED & set(after.changed(self.held)) else after


class Parcel:
    """A function that travels as plain bytes.

    Arrays that Dask ships itself can arrive read-only and unaligned, which compiled code refuses. For the
    same reason, a block is built in the task that uses it, and results are copied when they arrive.
    """

    def __init__(self, function: Callable[..., Any] | bytes) -> None:
        self.function = cloudpickle.loads(function) if isinstance(function, bytes) else function

    def __call__(self, *arguments: Any) -> Any:
        return self.function(*arguments)

    def __reduce__(self) -> tuple[Any, ...]:
        return Parcel, (cloudpickle.dumps(self.function, protocol=4),)


def each(function: Callable[..., Any], partitions: Iterable[Sequence[Any]]) -> list[Delayed]:
    """One task a partition. The function is one node of the graph, so each worker receives it once."""
    shared = dask.delayed(Parcel(function), traverse=False)
    call = dask.delayed(Parcel.__call__)
    name = getattr(function, "func", function).__name__.strip("_")
    return [
        call(shared, *parts, dask_key_name=(f"{name}-{shared.key}", position))
        for position, parts in enumerate(partitions)
    ]


def compute(function: Callable[..., Any], partitions: Iterable[Sequence[Any]]) -> tuple[Any, ...]:
    return copy.deepcopy(dask.compute(*each(function, partitions)))


def _persisted(function: Callable[..., Any], partitions: Iterable[Sequence[Any]]) -> tuple[Delayed, ...]:
    kept = dask.persist(*each(function, partitions))
    # Waiting for all of them brings out any error here, and not in some later pass.
    compute(len, [(result,) for result in kept])
    return kept


def _usable(columns: dict[str, Array]) -> dict[str, Array]:
    return {name: np.require(values, None, ("A", "W")) for name, values in columns.items()}


def _narrowed(build: Build, *parts: Any) -> dict[str, Array]:
    """Copies, since a view would keep the whole partition alive."""
    block = build(*parts)
    block = replace(block, confounders=block.confounders[:, :0], own_curves=ABSENT, log_base_weights=None)
    return {name: values.copy() for name, values in block.present().items()}


def _from_columns(columns: dict[str, Array]) -> Block:
    return Block(**_usable(columns))


def _map(build: Build, function: Callable[[Block], Any], *parts: Any) -> list[Any]:
    return MemoryRows(build(*parts)).map(function)


def _sum(build: Build, function: Callable[[Block], tuple[Any, ...]], *parts: Any) -> tuple[Any, ...]:
    return MemoryRows(build(*parts)).sum(function)


def _take(build: Build, rows: Array, *parts: Any) -> Block:
    return build(*parts).take(rows)


def _assign(function: Step, block: Block) -> Block:
    return MemoryRows(block).assign(function).whole


def _select(columns: list[int], block: Block) -> Block:
    return MemoryRows(block).select(columns).whole


def _new_columns(build: Build, function: Step, *parts: Any) -> Added:
    count = sum(build.stored)
    source = build.read(*parts[count:])
    block = build.after_steps(source, parts[:count])
    return Fingerprint.of(source), _assign(function, block).changed(block)
