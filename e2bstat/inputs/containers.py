"""Lists, arrays, Series and frames, copied into a few forms that later changes by the user cannot reach."""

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
    """Whether the values have named columns: a frame, a dict or a structured array."""
    if isinstance(values, np.ndarray):
        return values.dtype.names is not None
    return isinstance(values, Mapping) or hasattr(type(values), "columns")


def all_numeric(dtypes: Iterable[Any]) -> bool:
    """Whether these are all NumPy's real numbers or booleans."""
    return all(isinstance(dtype, np.dtype) and dtype.kind in "fiub" for dtype in dtypes)


def as_array(option: str, values: Any) -> Array:
    """An array in which a masked value is NaN. It may share memory with `values`."""
    if isinstance(values, np.ma.MaskedArray):
        exact = all_numeric([values.dtype]) and not _has_long_integers(values.compressed())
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
    """Whether any value is so large that a float cannot hold it exactly."""
    return bool((np.abs(values.astype(float, copy=False)) >= 2**53).any())


def copy_vector(option: str, values: Any) -> Vector:
    """A copy of the values as an array or a Series, with one value a row."""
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


def copy_frame(option: str, data: Any) -> Any:
    """A pandas or polars frame that later writes to `data` do not change. It copies only if it must."""
    if isinstance(data, pd.DataFrame):
        _check_not_shifted(data)
        # Before pandas 3, a shallow copy sees later writes.
        return data.copy(deep=int(pd.__version__.split(".")[0]) < 3)
    if isinstance(data, np.ndarray) and data.dtype.names is not None:
        data = {name: data[name] for name in data.dtype.names}
    if isinstance(data, Mapping):
        vectors = {name: copy_vector(f"{option}[{shown(name)}]", values) for name, values in data.items()}
        index = shared_index({shown(name): values for name, values in vectors.items()})
        unlabelled = {name: x.array if isinstance(x, pd.Series) else x for name, x in vectors.items()}
        return pd.DataFrame(unlabelled, index, copy=False)
    if hasattr(data, "clone") and hasattr(data, "get_column"):
        return data.clone()
    if hasattr(data, "to_pandas"):
        # An Arrow table keeps its types, so that only the columns in use are converted.
        from_arrow = type(data).__module__.startswith("pyarrow")
        return data.to_pandas(types_mapper=pd.ArrowDtype) if from_arrow else data.to_pandas()
    raise ValueError(
        f"{option} must be a pandas, polars or Dask data frame, or a dict of columns, not "
        f"{type(data).__name__}. Read or collect it first."
    )


def column_names(frame: Any) -> list[str]:
    return [str(name) for name in frame.columns]


def row_labels(frame: Any) -> pd.Index | range:
    """A pandas frame's index, or the positions of the rows of a frame that has none."""
    return frame.index if isinstance(frame, pd.DataFrame) else range(len(frame))


def require_columns(names: Iterable[str], available: list[str], option: str, hint: str = "") -> None:
    """Refuse the first of the names in `option` that is not a column."""
    known = set(available)
    for name in names:
        if name not in known:
            raise ValueError(sentences.no_column(name, available, option) + hint)


def labels_of(frame: Any, names: list[str]) -> list[Any]:
    """The frame's own labels, which need not be text, for these names. Refuses a name that occurs twice."""
    available = column_names(frame)
    counts, labels = Counter(available), dict(zip(available, frame.columns, strict=True))
    for name in names:
        if counts[name] > 1:
            raise ValueError(sentences.named_twice(name, counts[name]))
    return [labels[name] for name in names]


def columns_of(frame: Any, names: list[str]) -> dict[str, Vector]:
    """These columns of a frame that `copy_frame` returned."""
    columns = {name: frame[label] for name, label in zip(names, labels_of(frame, names), strict=True)}
    if isinstance(frame, pd.DataFrame):
        return {name: columnar.as_pandas(values) for name, values in columns.items()}
    return {name: copy_vector(shown(name), values) for name, values in columns.items()}


def _check_not_shifted(frame: pd.DataFrame) -> None:
    """Refuse shifted columns, as pandas reads a file whose rows have one field more than its header."""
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
