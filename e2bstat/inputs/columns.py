"""One column of any type, read as numbers or as a factor."""

from collections import Counter
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from e2bstat.inputs.limits import LARGEST
from e2bstat.inputs.messages import shown, spelt
from e2bstat.inputs.text import refuse_text
from e2bstat.rows.blocks import Array

_REAL = {"floating", "integer", "mixed-integer-float", "decimal", "boolean", "empty"}
_TEMPORAL = {"datetime64", "datetime", "date", "timedelta64", "timedelta", "time", "period"}


@dataclass(frozen=True)
class Factor:
    """A categorical variable. Its `origin` decides how strictly it is checked for misread text.

    The origins are "text", "categorical" (declared so in the data) and "formula" (made by `factor()`).
    "integers" are numbers too long for floats, held this way in case the formula makes them labels.
    """

    codes: Array  # positions in `levels`; -1 where missing
    levels: Array
    origin: str

    def __getitem__(self, rows: Array) -> "Factor":
        return replace(self, codes=self.codes[rows])

    def __len__(self) -> int:
        return len(self.codes)

    def counts(self, first: int | None = None) -> Counter[Any]:
        """Rows by level, unused levels included. No value may be missing."""
        counts = np.bincount(self.codes, minlength=len(self.levels))
        return Counter(dict(zip(self.levels[:first].tolist(), counts[:first].tolist(), strict=True)))

    def without_unused(self) -> "Factor":
        counts = np.bincount(self.codes.astype(int) + 1, minlength=len(self.levels) + 1)  # missing first
        return self.keep_levels(counts[1:] > 0)

    def keep_levels(self, kept: Array) -> "Factor":
        """The factor with only the levels where the mask is true. Rows at the others become missing."""
        codes = np.append(np.where(kept, np.cumsum(kept) - 1, -1), -1)
        return replace(self, codes=codes[self.codes], levels=self.levels[kept])

    def recode(self, levels: pd.Index) -> Array:
        """Each row's position in other `levels`."""
        return levels.get_indexer(as_index(self.levels))[self.codes]


Column = Array | Factor  # Numbers are float64, with NaN where missing.


def as_index(levels: Any) -> pd.Index:
    """The levels as an index that keeps their types: tuples stay tuples, and integers are not rounded."""
    return pd.Index(levels, dtype=object, tupleize_cols=False)


def read_column(name: str, values: Array | pd.Series) -> Column:
    """Numbers if the column holds only real numbers or booleans, otherwise a factor."""
    if isinstance(values.dtype, np.dtype) and values.dtype.kind in "fiub":
        return _floats(values.to_numpy() if isinstance(values, pd.Series) else values)
    series = values if isinstance(values, pd.Series) else pd.Series(values, copy=False)
    if isinstance(series.dtype, pd.CategoricalDtype):
        return read_factor(name, series)
    content = pd.api.types.infer_dtype(series, skipna=True)
    if content in _TEMPORAL or series.dtype.kind in "mMc" or content == "complex":
        raise ValueError(
            f"{shown(name)} holds {content} values, such as {shown(next(iter(series.dropna()), None))}. "
            "Turn them into real numbers, such as days since a start, or into categories."
        )
    if content in _REAL or series.dtype.kind in "fiub":
        return _floats(series.to_numpy(None if series.dtype == object else float, na_value=np.nan))
    factor = read_factor(name, series)
    return as_numbers(name, factor) if _all_real(factor) else factor


def read_lossless(name: str, values: Array | pd.Series) -> Column:
    """As `read_column`, but dates and long integers stay factors, which a formula may use as labels."""
    if pd.api.types.infer_dtype(values, skipna=True) in _TEMPORAL:
        return read_factor(name, values)
    column = read_column(name, values)
    if isinstance(column, Factor) or not (np.abs(column) >= 2**53).any() or values.dtype.kind == "f":
        return column
    return replace(read_factor(name, values), origin="integers")


def read_factor(name: str, values: Array | pd.Series) -> Factor:
    """Any column as categories. Blank text is missing."""
    if isinstance(values.dtype, pd.CategoricalDtype):
        codes, uniques, origin = pd.Categorical(values).codes, values.dtype.categories, "categorical"
    else:
        try:
            (codes, uniques), origin = pd.factorize(values), "text"
        except (TypeError, NotImplementedError) as error:
            raise ValueError(
                f"{shown(name)} holds lists or other containers. Give one value a row."
            ) from error
    levels = np.asarray(uniques, dtype=object)
    if uniques.dtype.kind in "fO":
        _check_exact(name, levels, uniques.dtype)
    blank = np.array([isinstance(level, str) and not level.strip() for level in levels], dtype=bool)
    factor = Factor(codes, levels, origin)
    return factor.keep_levels(~blank) if blank.any() else factor


def as_factor(name: str, column: Column) -> Factor:
    """The column as categories, if it is numbers."""
    return column if isinstance(column, Factor) else read_factor(name, column)


def _check_exact(name: str, levels: Array, dtype: Any) -> None:
    """Refuse labels that are floats so large that this type skips whole numbers there."""
    limit = 2.0 ** (24 if str(dtype).lower() == "float32" else 53)
    for level in levels:
        if isinstance(level, float | np.floating) and limit <= abs(float(level)) < np.inf:
            raise ValueError(
                f"{shown(name)} holds labels as floating-point numbers, such as {level:.0f}, which is too "
                "long to be exact: different labels may have merged. Read the column as text, with "
                f"{spelt('dtype=str', r='colClasses')}."
            )


def as_numbers(name: str, column: Column) -> Array:
    """The numbers in a column that must hold numbers."""
    if not isinstance(column, Factor):
        return column
    if not _all_real(column):
        refuse_text(name, column.levels)
    return np.append(_floats(column.levels), np.nan)[column.codes]


def integers_to_floats(column: Column) -> Column:
    """The column as `read_column` would have given it, if `read_lossless` kept long integers exact."""
    return as_numbers("", column) if isinstance(column, Factor) and column.origin == "integers" else column


def surely_finite(values: Array) -> bool:
    """Whether all values are certainly finite and below LARGEST, in one quick pass. False proves nothing."""
    return bool(np.vdot(values, values) < LARGEST**2)


def is_missing(column: Column) -> Array:
    if isinstance(column, Factor):
        return column.codes < 0
    return np.isnan(column) if column.ndim == 1 else np.asarray(np.isnan(column).any(axis=1))


def missing_rows(column: Column) -> Array | None:
    """A mask of the rows with a missing value, or None if there are none."""
    if not isinstance(column, Factor) and surely_finite(column.ravel(order="K")):
        return None
    missing = is_missing(column)
    return missing if missing.any() else None


def _floats(values: Array) -> Array:
    try:
        return np.ascontiguousarray(values, dtype=np.float64)
    except OverflowError:  # Python's integers have no limit.
        return np.array([min(max(value, -2 * LARGEST), 2 * LARGEST) for value in values], dtype=float)


def _all_real(factor: Factor) -> bool:
    return all(hasattr(level, "__float__") and not isinstance(level, str | bytes) for level in factor.levels)
