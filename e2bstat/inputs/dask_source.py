"""Studies of Dask frames and arrays. Each partition is read as in-memory data is, under one coding."""

import functools
import itertools
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
from dask.delayed import Delayed

from e2bstat.inputs import containers, table
from e2bstat.inputs.census import Census
from e2bstat.inputs.coding import Coding
from e2bstat.inputs.formula.expressions import needs_whole_column
from e2bstat.inputs.formula.terms import Recipe
from e2bstat.inputs.messages import shown
from e2bstat.inputs.reading import Reading, read
from e2bstat.inputs.study import Study
from e2bstat.rows.blocks import Array, Block, MemoryRows
from e2bstat.rows.dask.fingerprint import Fingerprint
from e2bstat.rows.dask.rows import Build, DaskRows, Parcel, Reader, Step, compute, each


def check_pieces(pieces: Mapping[str, Any]) -> None:
    """Refuse arguments that cannot be read one partition at a time."""
    if "by" in pieces:
        raise ValueError("by cannot run on Dask. Filter the data, and fit each subgroup in turn.")
    lazy = next(option for option, value in pieces.items() if containers.is_dask(value))
    for option, value in pieces.items():
        if isinstance(value, str) and "data" in pieces and option != "data":
            continue
        if not isinstance(value, dd.DataFrame if option == "data" else dd.DataFrame | dd.Series | da.Array):
            raise ValueError(
                f"{lazy} is on Dask, but {option} is of type {type(value).__name__}. Pass Dask frames, "
                "Series or arrays with the same partitions throughout, or use a formula on a Dask frame."
            )


def no_columns(treatment: Any) -> Any:
    """The confounders of a trial, in the treatment's partitions."""
    if isinstance(treatment, da.Array):
        return treatment.reshape(-1, 1)[:, :0] if treatment.ndim != 1 else treatment[:, None][:, :0]
    return (treatment.to_frame() if isinstance(treatment, dd.Series) else treatment)[[]]


def confounder_names(pieces: Mapping[str, Any]) -> list[str]:
    """Check the arguments of the array interface, and name the confounders."""
    check_pieces(pieces)
    confounders = pieces["confounders"]
    if isinstance(confounders, da.Array):
        if confounders.ndim not in (1, 2) or np.isnan(confounders.shape[1:]).any():
            raise ValueError(f"confounders must have shape (rows, columns), not {confounders.shape}.")
        return table.confounder_names(range(confounders.shape[1] if confounders.ndim == 2 else 1))
    frame = confounders.to_frame() if isinstance(confounders, dd.Series) else confounders
    names = table.confounder_names(frame.columns)
    for option in ("outcome", "treatment"):
        if isinstance(pieces.get(option), dd.Series) and pieces[option].name in names:
            raise ValueError(f"The {option} {shown(pieces[option].name)} is among the confounders. Drop it.")
    return names


def whole_study(recipe: Recipe, pieces: Mapping[str, Any], missing: str) -> Study:
    """All the complete rows, after one pass that counts them and finds the levels of the factors."""
    check_pieces(pieces)
    _check_rowwise(recipe)
    collections = {option: value for option, value in pieces.items() if not isinstance(value, str)}
    if "data" in collections:
        needed = set(containers.labels_of(pieces["data"], table.needed_columns(recipe, pieces)))
        collections["data"] = pieces["data"][[label for label in pieces["data"].columns if label in needed]]
    collections = dict(sorted(collections.items(), key=lambda item: not isinstance(item[1], da.Array)))
    reader = _PartitionReader(
        recipe, tuple(collections), {k: v for k, v in pieces.items() if k not in collections}
    )
    partitions = _partitions(collections)
    censuses, unique = zip(*compute(reader.census, partitions), strict=True)
    census = Census.merge(censuses)
    census.check(recipe, missing)
    census.check_spread(recipe)
    coding = Coding.plan(recipe, census)
    lengths = tuple(part.rows for part in censuses)
    sizes = tuple(part.rows + part.dropped + part.outside for part in censuses)
    deliver: functools.partial[Any]
    if any(isinstance(value, da.Array) for value in collections.values()):
        deliver = functools.partial(_deliver_array, reader, coding, partitions, sizes)
    else:
        lead = collections[_leader(collections)]
        padded = not (lead.known_divisions and all(unique))
        deliver = functools.partial(_deliver_series, reader, coding, tuple(collections.values()), padded)
    filled = tuple(itertools.compress(partitions, lengths))
    rows = DaskRows(
        filled, Build(functools.partial(reader.block, coding)), tuple(filter(None, lengths)), deliver
    )
    if len(filled[0]) > 1:
        _check_in_step(rows.build, filled[0])
    return coding.study(rows, census, in_memory=False)


def _check_in_step(build: Build, parts: tuple[Delayed, ...]) -> None:
    """Arrays cut from one sorted or merged frame each repeat that work, and so each get another order."""

    def fingerprint(*parts: Any) -> Fingerprint:
        return Fingerprint.of(build(*parts))

    (first,), (second,) = (compute(fingerprint, [parts]) for _ in range(2))
    first.require_same_rows(second)


@dataclass(frozen=True)
class _PartitionReader:
    """What a worker does with one partition of each argument."""

    recipe: Recipe
    options: tuple[str, ...]
    column_names: Mapping[str, str]

    def read(self, *parts: Any) -> Reading:
        if isinstance(parts[-1], tuple):
            parts = (*parts[:-1], *parts[-1])
        pieces = table.hold_pieces({**dict(zip(self.options, parts, strict=True)), **self.column_names})
        reading = read(self.recipe, table.tabulate(self.recipe, pieces))
        return reading.by_variable(self.recipe) if self.recipe.keeps_gaps else reading

    def census(self, *parts: Any) -> tuple[Census, bool]:
        """And whether labels tell the rows that were kept from those that were not."""
        reading = self.read(*parts)
        unique = reading.positions is None or reading.labels is None or reading.labels.is_unique
        return Census.of(self.recipe, reading), unique

    def block(self, coding: Coding, *parts: Any) -> Block:
        return coding.block(self.read(*parts))

    def series(
        self, coding: Coding, steps: tuple[Step, ...], column: Reader, name: str, padded: bool, *parts: Any
    ) -> pd.Series:
        """If `padded`, the rows that were dropped keep their places, as NaN."""
        reading = self.read(*parts)
        values = np.empty(0)
        if len(reading.dose):
            block = functools.reduce(lambda block, step: step(block), steps, coding.block(reading))
            values = MemoryRows(block).collect(column)
        if not padded or reading.positions is None:
            return pd.Series(values, reading.index, name=name)
        whole = np.full(len(values) + reading.dropped + reading.outside, np.nan)
        whole[reading.positions] = values
        return pd.Series(whole, reading.labels, name=name)

    def array(self, coding: Coding, steps: tuple[Step, ...], column: Reader, name: str, *parts: Any) -> Array:
        return self.series(coding, steps, column, name, True, *parts).to_numpy(copy=True)


def _check_rowwise(recipe: Recipe) -> None:
    for variable in (*recipe.others, *recipe.variables):
        for node in variable.walk():
            if needs_whole_column(node):
                raise ValueError(
                    f"{shown(node.text)} cannot run on Dask, because it needs the whole column. "
                    "Write powers as I(x^2), or compute the columns first. Scaling is never needed."
                )


def _leader(collections: Mapping[str, Any]) -> str:
    return "data" if "data" in collections else "confounders"


def _partitions(collections: Mapping[str, Any]) -> list[tuple[Delayed, ...]]:
    """For each partition of the rows: a chunk of each array, and then one tuple of the frames' parts."""
    leader = _leader(collections)
    lead = collections[leader]
    arrays = {
        key: _chunks(key, value, lead) for key, value in collections.items() if isinstance(value, da.Array)
    }
    counts = {
        key: len(arrays[key]) if key in arrays else value.npartitions for key, value in collections.items()
    }
    for option, count in counts.items():
        if count != counts[leader]:
            raise ValueError(
                f"{option} has {count:,} partitions, but {leader} has {counts[leader]:,}. "
                "Take them from one Dask frame, or give them the same rows and partitions."
            )
    frames = [value for key, value in collections.items() if key not in arrays]
    parts = list(arrays.values())
    if frames:
        # In one graph, a sort or a merge that they share runs once. Apart, each would get its own order.
        together = dd.map_partitions(
            _packed, *frames, meta=(None, object), align_dataframes=False, enforce_metadata=False
        )
        # Tuning would merge the files of a narrow selection, and so put the arguments out of step.
        with dask.config.set({"optimization.tune.active": False}):
            parts.append(together.to_delayed())
    return list(zip(*parts, strict=True))


def _packed(*parts: Any) -> tuple[Any, ...]:
    return parts


def _chunks(option: str, array: da.Array, lead: Any) -> list[Delayed]:
    if array.ndim == 0:
        raise ValueError(f"{option} needs one value a row, but is a single number.")
    chunks: dict[int, Any] = dict.fromkeys(range(1, array.ndim), -1)
    if isinstance(lead, da.Array) and array.shape[0] == lead.shape[0]:
        chunks[0] = lead.chunks[0]
    return list(array.rechunk(chunks).to_delayed().ravel().tolist())


def _deliver_array(
    reader: _PartitionReader,
    coding: Coding,
    partitions: list[tuple[Delayed, ...]],
    lengths: tuple[int, ...],
    steps: tuple[Step, ...],
    column: Reader,
    name: str,
) -> da.Array:
    parts = each(functools.partial(reader.array, coding, steps, column, name), partitions)
    chunks = [da.from_delayed(part, (length,), float) for part, length in zip(parts, lengths, strict=True)]
    return da.concatenate(chunks)


def _deliver_series(
    reader: _PartitionReader,
    coding: Coding,
    collections: tuple[Any, ...],
    padded: bool,
    steps: tuple[Step, ...],
    column: Reader,
    name: str,
) -> dd.Series:
    # Only a Series derived from the input itself is matched to it row for row by `data.assign`.
    return dd.map_partitions(
        Parcel(functools.partial(reader.series, coding, steps, column, name, padded)),
        *collections,
        meta=(name, float),
        align_dataframes=False,
        enforce_metadata=False,
    )
