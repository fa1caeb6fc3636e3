"""Rows of data, seen one block at a time, so that one piece of code serves memory, threads and Dask."""

import functools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from e2bstat.rows.threads import map_in_threads

Array = NDArray[Any]
BLOCK_ROWS = 8192
THREADED_ROWS = 200_000
LONG_ROWS = 2_000_000  # from here, narrow data gets longer blocks, so that threads seldom wait for each other
# The columns that decide which rows `keys.draw` takes.
KEYED = frozenset({"dose", "confounders", "outcome", "survey_weights", "absorbed"})
ABSENT = np.empty(0)  # in place of a column that the rows lack so far: arithmetic with it fails


@dataclass(frozen=True)
class Block:
    """Some rows of a study, as finite arrays whose first axis is the row."""

    dose: Array
    confounders: Array
    outcome: Array = field(default_factory=lambda: ABSENT)
    modifier: Array | None = None  # the effect modifier, along which the curve may change
    # Rates and survival times.
    exposure: Array | None = None  # time at risk, over its mean; a factor of all the row's weights
    time: Array = field(default_factory=lambda: ABSENT)  # of follow-up, cut at the horizon
    event: Array = field(default_factory=lambda: ABSENT)  # the codes of its levels, and later an `Ending`
    dispersion: Array | None = None  # the factor by which the row's follow-up multiplies its variance
    extrapolated: Array | None = None  # the outcome's derivative in the log hazard that is extrapolated
    # Missing outcomes. `outcome` is finite even where it is not observed.
    observed: Array | None = None  # whether the outcome is observed
    recorded: Array = field(default_factory=lambda: ABSENT)  # the outcome before it is transformed
    response_weights: Array | None = None  # the inverse probability that the outcome is observed
    auxiliary: Array | None = None  # the column of a kind of study that has no field of its own
    # The sampling design.
    survey_weights: Array | None = None  # of mean one over all rows
    clusters: Array | None = None  # integer codes
    second_clusters: Array | None = None  # the second dimension of two-way clusters
    places: Array | None = None  # the rows' positions in the tables of a complex survey
    absorbed: Array | None = None  # (n, factors): the codes of fixed effects
    keys: Array = field(default_factory=lambda: ABSENT)  # hashes that assign subsamples and folds
    # Set by the weighting method.
    log_base_weights: Array | None = None
    weights: Array = field(default_factory=lambda: ABSENT)  # final, of mean one
    # Set by the outcome model m(a, x).
    confounding: Array = field(default_factory=lambda: ABSENT)  # c = m(a, x) less its mean over x, at a
    subtracted: Array = field(default_factory=lambda: ABSENT)  # c, the c of a user's model, or zero
    offset: Array = field(default_factory=lambda: ABSENT)  # c on the link's scale, beside fixed effects
    row_curves: Array = field(default_factory=lambda: ABSENT)  # (n, k): m(., x) in a basis of the dose
    expected_dose: Array = field(default_factory=lambda: ABSENT)  # the dose's normal score, given x
    noise: Array = field(default_factory=lambda: ABSENT)  # residual variance, over the usual at its dose

    def __len__(self) -> int:
        return len(self.dose)

    @property
    def sample_weights(self) -> Array:
        """The survey weights, or ones."""
        return np.ones(len(self)) if self.survey_weights is None else self.survey_weights

    @property
    def counted_doses(self) -> Array:
        """The doses of the rows that have a positive sampling weight."""
        return self.dose if self.survey_weights is None else self.dose[self.survey_weights > 0]

    @property
    def log_base(self) -> Array | float:
        """The log base weights, or zero."""
        return 0.0 if self.log_base_weights is None else self.log_base_weights

    @property
    def adjusted(self) -> Array:
        """The outcome less what an outcome model has subtracted, which the curve is fitted to."""
        return self.outcome - self.subtracted if len(self.subtracted) else self.outcome

    @property
    def unconfounded(self) -> Array:
        """The outcome less the confounding that the built-in model found, whether or not it is subtracted."""
        return self.outcome - self.confounding if len(self.confounding) else self.outcome

    @property
    def relative_variance(self) -> Array | float:
        """Each row's relative variance: the modelled `noise` times `known_variance`."""
        return (self.noise if len(self.noise) else 1.0) * self.known_variance

    @property
    def known_variance(self) -> Array | float:
        """The known factor of each row's variance: `dispersion` times `response_weights`, or one."""
        dispersion = 1.0 if self.dispersion is None else self.dispersion
        return dispersion if self.response_weights is None else dispersion * self.response_weights

    @property
    def seen(self) -> Array:
        """Whether each row's outcome is observed."""
        return np.ones(len(self), bool) if self.observed is None else self.observed

    @property
    def observation_weights(self) -> Array:
        """The inverse probability weight of an observed outcome; zero for a missing one."""
        return np.ones(len(self)) if self.response_weights is None else self.seen * self.response_weights

    def as_recorded(self) -> "Block":
        """The block with its outcome as it was before missing ones were imputed."""
        return replace(self, outcome=self.recorded) if len(self.recorded) else self

    def complete_cases(self) -> "Block":
        """The rows that have an outcome, as it was recorded."""
        if self.observed is None:
            return self
        return replace(self.as_recorded(), response_weights=None).take(self.observed)

    def present(self) -> dict[str, Array]:
        """The columns that the rows have, by field."""
        return {name: x for name, x in vars(self).items() if x is not None and len(x) == len(self)}

    def per_time(self, values: Array) -> Array:
        """The values over each row's exposure, if it has one; zero for a row without time."""
        if self.exposure is None:
            return values
        return np.divide(values, self.exposure, out=np.zeros(len(self)), where=self.exposure > 0)

    def unweighted(self) -> "Block":
        """The block with the sampling weights alone as its final weights."""
        return replace(self, weights=self.sample_weights)

    def take(self, rows: slice | Array) -> "Block":
        return Block(**{name: _taken(values, rows) for name, values in self.present().items()})

    def changed(self, before: "Block") -> dict[str, Array]:
        """The columns that were added or replaced since `before`."""
        return {name: x for name, x in self.present().items() if x is not getattr(before, name)}


class Rows(Protocol):
    """All the rows of a study. Functions passed in must be pure and picklable by cloudpickle."""

    def __len__(self) -> int: ...

    def map(self, function: Callable[[Block], Any]) -> list[Any]:
        """One small result per non-empty block, in row order."""

    def sum(self, function: Callable[[Block], tuple[Any, ...]]) -> tuple[Any, ...]:
        """Add up each element of the function's tuple over the blocks."""

    def assign(self, function: Callable[[Block], Block]) -> "Rows":
        """The same rows, with the columns that the function adds to each block or replaces."""

    def derive(self, function: Callable[[Block], Block]) -> "Rows":
        """As `assign`, but on Dask the columns are computed again in each pass, and not stored."""

    def sample(self, size: int, seed: int = 0) -> Block:
        """At most `size` rows in memory, drawn across the data and kept in order; all, if no more."""

    def collect(self, function: Callable[[Block], Array], name: str = "") -> Any:
        """A new array of one value for each row, of the kind of collection that the data came in."""

    def select(self, columns: Sequence[int]) -> "Rows":
        """The same rows with only these columns of the confounders."""

    def narrow(self) -> "Rows":
        """The rows for many passes that need neither the confounders nor `row_curves`, and so no read."""

    def drawn(self, size: int) -> Block | None:
        """The first rows of the subsample that `keys.hold` cached; None if there is no valid one."""


@dataclass(frozen=True)
class MemoryRows:
    """Rows held in NumPy arrays. The confounders may have any real type and order: blocks are converted."""

    whole: Block
    light: bool = False  # whether passes do so little with each row that short blocks would slow them
    held: Array | None = None  # the positions of a cached subsample: see `keys.hold`

    def __len__(self) -> int:
        return len(self.whole.dose)

    def map(self, function: Callable[[Block], Any]) -> list[Any]:
        return list(self._results(function))

    def sum(self, function: Callable[[Block], tuple[Any, ...]]) -> tuple[Any, ...]:
        return add_up(self._results(function))

    def assign(self, function: Callable[[Block], Block]) -> "MemoryRows":
        return self.with_columns(**self._gather(lambda block: function(block).changed(block)))

    def with_columns(self, **columns: Array) -> "MemoryRows":
        """The same rows with these whole columns added or replaced."""
        return MemoryRows(replace(self.whole, **columns), held=None if KEYED & set(columns) else self.held)

    def derive(self, function: Callable[[Block], Block]) -> "MemoryRows":
        return self.assign(function)

    def sample(self, size: int, seed: int = 0) -> Block:
        block = self.whole if len(self) <= size else self.whole.take(sample_positions(len(self), size, seed))
        return _contiguous(block)

    def collect(self, function: Callable[[Block], Array], name: str = "") -> Array:
        return self._gather(lambda block: {name: function(block)})[name]

    def select(self, columns: Sequence[int]) -> "MemoryRows":
        return MemoryRows(replace(self.whole, confounders=self.whole.confounders[:, list(columns)]))

    def narrow(self) -> "MemoryRows":
        return self

    def drawn(self, size: int) -> Block | None:
        return None if self.held is None else _contiguous(self.whole.take(self.held[:size]))

    def _gather(self, function: Callable[[Block], Mapping[str, Array]]) -> dict[str, Array]:
        """Whole columns, from the function's columns for each block."""
        starts = self._starts()
        first = function(self._block(0, starts.step))
        columns = {name: np.empty((len(self), *part.shape[1:]), part.dtype) for name, part in first.items()}

        def store(start: int) -> None:
            for name, part in (function(self._block(start, starts.step)) if start else first).items():
                np.copyto(columns[name][start : start + starts.step], part)

        list(self._run(store, starts))
        return columns

    def _results(self, function: Callable[[Block], Any]) -> Iterator[Any]:
        starts = self._starts()
        return self._run(lambda start: function(self._block(start, starts.step)), starts)

    def _starts(self) -> range:
        """Each block's first row. It is the same on any number of threads, so sums agree to the last bit."""
        count = len(self)
        if count <= BLOCK_ROWS * 3 // 2:
            return range(0, 1, max(count, 1))
        long = count >= (THREADED_ROWS if self.light else LONG_ROWS) and self.whole.confounders.shape[1] <= 32
        return range(0, count, BLOCK_ROWS * (4 if long else 1))

    def _block(self, start: int, size: int) -> Block:
        return _contiguous(self.whole if size >= len(self) else self.whole.take(slice(start, start + size)))

    def _run(self, task: Callable[[int], Any], starts: range) -> Iterator[Any]:
        return map(task, starts) if len(self) < THREADED_ROWS else map_in_threads(task, starts)


def sample_positions(rows: int, size: int, seed: int = 0) -> Array:
    """The increasing positions of the rows that `sample` draws."""
    if rows <= size:
        return np.arange(rows)
    return np.sort(np.random.default_rng(seed).choice(rows, size, replace=False, shuffle=False))


def add_up(parts: Iterable[tuple[Any, ...]]) -> tuple[Any, ...]:
    """The elementwise sum of the tuples, added in order."""
    return functools.reduce(lambda x, y: tuple(a + b for a, b in zip(x, y, strict=True)), parts)


def extremes(values: Array) -> tuple[float, float]:
    """The minimum and the maximum; infinite if there are no values, so that any other block's win."""
    return values.min(initial=np.inf), values.max(initial=-np.inf)


def concatenate(blocks: Sequence[Block]) -> Block:
    names = blocks[0].present()
    return Block(**{name: np.concatenate([getattr(block, name) for block in blocks]) for name in names})


def _taken(values: Array, rows: slice | Array) -> Array:
    """`values[rows]`. `take` is three times as fast, but needs positions and a contiguous array."""
    if isinstance(rows, np.ndarray) and rows.dtype != bool:
        if values.flags.c_contiguous:
            return values.take(rows, axis=0)
        if values.flags.f_contiguous:
            return values.T.take(rows, axis=-1).T
    return values[rows]


def _contiguous(block: Block) -> Block:
    """The block with float64 confounders whose rows, or else whose columns, are contiguous."""
    values = block.confounders
    if values.dtype == np.float64 and (values.flags.c_contiguous or values.strides[0] == values.itemsize):
        return block
    return replace(block, confounders=values.astype(float))
