"""Lists, arrays, Series and frames, held in a few forms that later changes by the user cannot reach."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from e2bstat.inputs import columnar, sentences
from e2bstat.inputs.messages import shown
from e2bstat.rows.blocks import Array

Vector: TypeAlias = Array | pd.Series


def is_dask(values: Any) -> bool:
    return type(values).__module__.startswith("dask")


def is_frame(values: Any) -> bool:
    if isinstance(values, np.ndarray):
        return values.dtype.names is not None
    return isinstance(values, Mapping) or hasattr(type(values), "columns")


def is_plain(dtypes: Iterable[Any]) -> bool:
    """Whether these are all NumPy's real numbers or booleans."""
    return all(isinstance(dtype, np.dtype) and dtype.kind in "fiub" for dtype in dtypes)


def as_array(option: str, values: Any) -> Array:
    """An array in which a masked value is NaN. It may share memory with `values`."""
    if isinstance(values, np.ma.MaskedArray):
        exact = is_plain([values.dtype]) and not _has_long_integers(values.compressed())
        return np.asarray(np.ma.filled(values.astype(float if exact else object), np.nan))
    if hasattr(values, "toarray"):
        raise ValueError(f"{option} is a sparse matrix. Pass {option}.toarray().")
    try:
        array = np.asarray(values)
    except (ValueError, TypeError, RuntimeError) as error:
        raise ValueError(f"{option} cannot be read as an array: {error}") from error
    # NumPy turns a list's numbers into text if one element is text, and into floats if one is NaN.
    rounded = isinstance(values, list | tuple) and array.dtype.kind == "f" and _has_long_integers(array)
    if array.dtype.kind in "UT" or rounded:
        return np.asarray(values, dtype=object)
    return array if array.dtype.isnative else array.astype(array.dtype.newbyteorder("="))


def _has_long_integers(values: Array) -> bool:
    return bool((np.abs(values.astype(float, copy=False)) >= 2**53).any())


def hold_vector(option: str, values: Any) -> Vector:
    """A copy, with one value a row."""
    if isinstance(values, pd.DataFrame) and values.shape[1] == 1:
        values = values.iloc[:, 0]
    if isinstance(values, pd.Index) and not isinstance(values.dtype, np.dtype):
        values = values.array
    values = columnar.as_pandas(values)
    if isinstance(values, pd.Series | pd.api.extensions.ExtensionArray):
        return values.copy()
    array = as_array(option, values)
    if array.ndim == 2 and array.shape[1] == 1:
        array = array[:, 0]
    if array.ndim == 0:
        hint = " A column can be given by name only with a formula." if isinstance(values, str) else ""
        raise ValueError(f"{option} needs one value a row, not {shown(values)}.{hint}")
    if array.ndim > 1:
        raise ValueError(f"{option} needs one value a row, but has shape {array.shape}. Pass one column.")
    return array.copy()


def hold_frame(option: str, data: Any) -> Any:
    """A pandas or polars frame that keeps today's values, without copying more than it must."""
    if isinstance(data, pd.DataFrame):
        _check_not_shifted(data)
        # Before pandas 3, a shallow copy sees later writes.
        return data.copy(deep=int(pd.__version__.split(".")[0]) < 3)
    if isinstance(data, np.ndarray) and data.dtype.names is not None:
        data = {name: data[name] for name in data.dtype.names}
    if isinstance(data, Mapping):
        vectors = {name: hold_vector(f"{option}[{shown(name)}]", values) for name, values in data.items()}
        index = shared_index({shown(name): values for name, values in vectors.items()})
        return pd.DataFrame(
            {name: _unlabelled(values) for name, values in vectors.items()}, index, copy=False
        )
    if hasattr(data, "clone") and hasattr(data, "get_column"):
        return data.clone()
    if hasattr(data, "to_pandas"):
        return columnar.frame_as_pandas(data)
    raise ValueError(
        f"{option} must be a pandas, polars or Dask data frame, or a dict of columns, not "
        f"{type(data).__name__}. Read or collect it first."
    )


def column_names(frame: Any) -> list[str]:
    return [str(name) for name in frame.columns]


def labels_of(frame: Any, names: list[str]) -> list[Any]:
    """The frame's own labels, which need not be text, for these names."""
    available = column_names(frame)
    counts, labels = Counter(available), dict(zip(available, frame.columns, strict=True))
    for name in names:
        if counts[name] > 1:
            raise ValueError(sentences.named_twice(name, counts[name]))
    return [labels[name] for name in names]


def columns_of(frame: Any, names: list[str]) -> dict[str, Vector]:
    """These columns of a frame that `hold_frame` returned."""
    found = {name: frame[label] for name, label in zip(names, labels_of(frame, names), strict=True)}
    if isinstance(frame, pd.DataFrame):
        return {name: columnar.as_pandas(values) for name, values in found.items()}
    return {name: hold_vector(shown(name), values) for name, values in found.items()}


def _check_not_shifted(frame: pd.DataFrame) -> None:
    """When the rows of a file have one field more than its header, pandas moves every column by one."""
    index = frame.index
    if frame.empty or index.nlevels > 1 or index.name is not None or index.dtype.kind not in "fO":
        return
    if not str(frame.columns[-1]).startswith("Unnamed: ") and frame.iloc[:, -1].isna().all():
        raise ValueError(
            f"The last column, {shown(frame.columns[-1])}, is empty and the index holds values such as "
            f"{shown(index[0])}, so the columns seem to be shifted by one. Read the file with "
            "index_col=False, or drop the empty column if they are not."
        )


def shared_index(parts: Mapping[str, Any]) -> pd.Index | None:
    """Check that the parts have the same rows, and return their labels if any part has some."""
    first, rows = next(((name, len(part)) for name, part in parts.items()), ("", 0))
    index, owner = None, ""
    for name, part in parts.items():
        if len(part) != rows:
            raise ValueError(
                f"{name} has {len(part):,} rows, but {first} has {rows:,}. Give them the same rows."
            )
        labels = part.index if isinstance(part, pd.Series | pd.DataFrame) else part
        if not isinstance(labels, pd.Index):
            continue
        if index is None:
            index, owner = labels, name
        elif not index.equals(labels):
            raise ValueError(
                f"{name} and {owner} have different indexes, so their rows may not correspond. Align them, "
                "or pass .to_numpy() to match rows by position."
            )
    return index


def _unlabelled(values: Any) -> Any:
    return values.array if isinstance(values, pd.Series) else values
