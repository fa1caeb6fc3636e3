"""Read Dask frames and arrays into a `Study`. Each partition is read as in memory, under one coding."""

import itertools
from collections.abc import Mapping
from typing import Any

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
from dask.delayed import Delayed

from e2bstat.inputs import containers, table
from e2bstat.inputs.coding import Coding
from e2bstat.inputs.formula.expressions import needs_whole_column
from e2bstat.inputs.formula.terms import ModelTerms
from e2bstat.inputs.messages import shown
from e2bstat.inputs.model_frame import ModelFrame, model_frame
from e2bstat.inputs.study import Study
from e2bstat.inputs.validation import InputSummary
from e2bstat.rows.dask.fingerprint import Fingerprint
from e2bstat.rows.dask.rows import BlockBuilder, BlockColumn, DaskRows, Pickled, compute, tasks

_AS_THEY_ARE = {"align_dataframes": False, "enforce_metadata": False}  # options of `map_partitions`


def check_arguments(arguments: Mapping[str, Any]) -> None:
    """Refuse arguments that cannot be read one partition at a time."""
    if "by" in arguments:
        raise ValueError("by cannot run on Dask. Filter the data, and fit each subgroup in turn.")
    lazy = next(option for option, value in arguments.items() if containers.is_dask(value))
    for option, value in arguments.items():
        if isinstance(value, str) and "data" in arguments and option != "data":
            continue
        if not isinstance(value, dd.DataFrame if option == "data" else dd.DataFrame | dd.Series | da.Array):
            raise ValueError(
                f"{lazy} is on Dask, but {option} is of type {type(value).__name__}. Pass Dask frames, "
                "Series or arrays with the same partitions throughout, or use a formula on a Dask frame."
            )


def no_columns(treatment: Any) -> Any:
    """An empty set of confounders, as a randomised trial has, in the treatment's partitions."""
    if isinstance(treatment, da.Array):
        return treatment.reshape(-1, 1)[:, :0] if treatment.ndim != 1 else treatment[:, None][:, :0]
    return (treatment.to_frame() if isinstance(treatment, dd.Series) else treatment)[[]]


def confounder_names(arguments: Mapping[str, Any]) -> list[str]:
    """Check the arguments of the array interface, and name the confounders."""
    check_arguments(arguments)
    confounders = arguments["confounders"]
    if isinstance(confounders, da.Array):
        if confounders.ndim not in (1, 2) or np.isnan(confounders.shape[1:]).any():
            raise ValueError(f"confounders must have shape (rows, columns), not {confounders.shape}.")
        return table.confounder_names(range(confounders.shape[1] if confounders.ndim == 2 else 1))
    frame = confounders.to_frame() if isinstance(confounders, dd.Series) else confounders
    names = table.confounder_names(frame.columns)
    for option in ("outcome", "treatment"):
        if isinstance(arguments.get(option), dd.Series) and arguments[option].name in names:
            raise ValueError(
                f"The {option} {shown(arguments[option].name)} is among the confounders. Drop it."
            )
    return names


def read_study(model: ModelTerms, arguments: Mapping[str, Any]) -> Study:
    """The study, after one pass that validates the rows and finds the levels of the factors."""
    check_arguments(arguments)
    _check_rowwise(model)
    column_names = {option: value for option, value in arguments.items() if isinstance(value, str)}
    collections = {option: value for option, value in arguments.items() if option not in column_names}
    if (data := collections.get("data")) is not None:
        needed = set(containers.labels_of(data, table.needed_columns(model, arguments)))
        collections["data"] = data[[label for label in data.columns if label in needed]]
    collections = dict(sorted(collections.items(), key=lambda item: not isinstance(item[1], da.Array)))
    options, partitions = tuple(collections), _partitions(collections)

    # These functions are sent to the workers, so they must not refer to the collections.
    def read(*parts: Any) -> ModelFrame:
        if isinstance(parts[-1], tuple):
            parts = (*parts[:-1], *parts[-1])
        frame = model_frame(model, table.snapshot(dict(zip(options, parts, strict=True)) | column_names))
        return frame.by_variable(model) if model.missing == "keep" else frame

    def summarise(*parts: Any) -> tuple[InputSummary, bool]:
        """A partition's summary, and whether its labels tell the rows kept from those dropped."""
        frame = read(*parts)
        unique = frame.positions is None or frame.labels is None or frame.labels.is_unique
        return InputSummary.of(model, frame), unique

    summaries, unique = zip(*compute(summarise, partitions), strict=True)
    summary = InputSummary.merge(summaries)
    summary.check(model)
    summary.check_variation(model)
    coding = Coding.plan(model, summary)
    as_array = any(isinstance(value, da.Array) for value in collections.values())
    padded = as_array or not (collections[_leader(collections)].known_divisions and all(unique))
    sizes = [part.rows + part.dropped + part.excluded for part in summaries]

    def collect(column: BlockColumn, name: str) -> da.Array | dd.Series:
        """A value for each row, lazily, in the partitions and the kind of collection of the input."""

        def series(*parts: Any) -> pd.Series:
            frame = read(*parts)
            return _series(frame, column(coding.block(frame)) if len(frame.dose) else [], name, padded)

        if as_array:
            chunks = tasks(lambda *parts: series(*parts).to_numpy(copy=True), partitions)
            return da.concatenate(
                [da.from_delayed(x, (n,), float) for x, n in zip(chunks, sizes, strict=True)]
            )
        # Only a Series derived from the input itself is matched to it row for row by `data.assign`.
        return dd.map_partitions(Pickled(series), *collections.values(), meta=(name, float), **_AS_THEY_ARE)

    lengths = [part.rows for part in summaries]
    filled = tuple(itertools.compress(partitions, lengths))
    build = BlockBuilder(Pickled(lambda *parts: coding.block(read(*parts))))
    if len(filled[0]) > 1:
        _check_repeatable(build, filled[0])
    rows = DaskRows(filled, build, tuple(filter(None, lengths)), Pickled(collect))
    return coding.study(rows, summary, in_memory=False)


def _series(frame: ModelFrame, values: Any, name: str, padded: bool) -> pd.Series:
    """Values of the rows kept, with their labels. If `padded`, the other rows keep their places, as NaN."""
    if not padded or frame.positions is None:
        return pd.Series(np.asarray(values), frame.index, name=name)
    whole = np.full(len(values) + frame.dropped + frame.excluded, np.nan)
    whole[frame.positions] = values
    return pd.Series(whole, frame.labels, name=name)


def _check_repeatable(build: BlockBuilder, parts: tuple[Delayed, ...]) -> None:
    """Refuse a partition whose rows differ between two reads.

    Arrays cut from one sorted or merged frame each repeat that work, and so can each get another order.
    """
    (first,), (second,) = (compute(lambda *parts: Fingerprint.of(build(*parts)), [parts]) for _ in range(2))
    first.require_same_rows(second)


def _check_rowwise(model: ModelTerms) -> None:
    """Refuse a function, such as `ns` or `scale`, whose value in a row depends on the other rows."""
    for variable in (*model.others, *model.variables):
        for node in variable.walk():
            if needs_whole_column(node):
                raise ValueError(
                    f"{shown(node.text)} cannot run on Dask, because it needs the whole column. "
                    "Write powers as I(x^2), or compute the columns first. Scaling is never needed."
                )


def _leader(collections: Mapping[str, Any]) -> str:
    """The argument whose partitions the others must match."""
    return "data" if "data" in collections else "confounders"


def _partitions(collections: Mapping[str, Any]) -> list[tuple[Delayed, ...]]:
    """For each partition of the rows: a chunk of each array, and then one tuple of the frames' parts."""
    leader = _leader(collections)
    lead = collections[leader]
    arrays = {key: _chunks(key, x, lead) for key, x in collections.items() if isinstance(x, da.Array)}
    counts = {key: len(arrays[key]) if key in arrays else x.npartitions for key, x in collections.items()}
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
        together = dd.map_partitions(_packed, *frames, meta=(None, object), **_AS_THEY_ARE)
        # Tuning would merge the files of a narrow selection, and so put the arguments out of step.
        with dask.config.set({"optimization.tune.active": False}):
            parts.append(together.to_delayed())
    return list(zip(*parts, strict=True))


def _packed(*parts: Any) -> tuple[Any, ...]:
    return parts


def _chunks(option: str, array: da.Array, lead: Any) -> list[Delayed]:
    """An array's chunks of whole rows, cut as those of the leading array `lead` are."""
    if array.ndim == 0:
        raise ValueError(f"{option} needs one value a row, but is a single number.")
    chunks: dict[int, Any] = dict.fromkeys(range(1, array.ndim), -1)
    if isinstance(lead, da.Array) and array.shape[0] == lead.shape[0]:
        chunks[0] = lead.chunks[0]
    return list(array.rechunk(chunks).to_delayed().ravel().tolist())
