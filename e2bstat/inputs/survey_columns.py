"""Read the options of a survey design (strata, clusters, replicate weights) from the user's data."""

from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from e2bstat.inputs import containers
from e2bstat.inputs.columns import Factor, as_numbers, read_column, read_factor
from e2bstat.inputs.formula.labels import columns_named, combined_labels
from e2bstat.rows.blocks import Array


@dataclass(frozen=True)
class Columns:
    """Where a survey's options are looked up, and the rows that they must line up with."""

    frame: Any  # None without a formula
    rows: pd.Index | range

    def vector(self, option: str, given: Any) -> containers.Vector:
        """An option's value for each row, from a column's name or from a vector of the right length."""
        if isinstance(given, str) and self.frame is not None:
            available = containers.column_names(self.frame)
            names = columns_named(option, given, available)
            containers.require_columns(sorted(names), available, option)
            return combined_labels(option, names, containers.columns_of(self.frame, list(names)))
        if containers.is_dask(given):
            raise ValueError(f"{option} is on Dask, but the data are in memory. Compute it first.")
        vector = containers.copy_vector(option, given)
        containers.shared_index({"the data": self.rows, option: vector})
        return vector

    def labels(self, option: str, given: Any) -> Factor:
        return read_factor(option, self.vector(option, given))

    def numbers(self, option: str, given: Any) -> Array:
        if isinstance(given, Real):
            return np.full(len(self.rows), float(given))
        return as_numbers(option, read_column(option, self.vector(option, given)))

    def matrix(self, option: str, given: Any) -> Array:
        """(replicates, rows), from a frame, a matrix or a list of names. Doubles are not copied."""
        if self.frame is not None and (names := named_columns(given)):
            containers.require_columns(sorted(names), containers.column_names(self.frame), option)
            given = self.frame[containers.labels_of(self.frame, names)]
        values = containers.as_array(option, given)
        if values.ndim != 2 or values.shape[1] < 2:
            raise ValueError(
                f"cov_kwds[{option!r}] needs a column for each of two or more replicates: a frame, an array "
                "of shape (rows, replicates), or with a formula, a list of the columns' names."
            )
        labelled = given if isinstance(given, pd.DataFrame) else values
        containers.shared_index({"the data": self.rows, f"cov_kwds[{option!r}]": labelled})
        if values.dtype.kind in "fiub":
            return values.T.astype(float, copy=False)
        return np.array([as_numbers(option, read_column(option, column)) for column in values.T])


def named_columns(given: Any) -> list[str]:
    """The columns that an option names, if it names any."""
    if isinstance(given, str):
        return [given]
    listed = isinstance(given, list | tuple | pd.Index) or getattr(given, "shape", ())[1:] == ()
    return list(given) if listed and np.iterable(given) and all(isinstance(x, str) for x in given) else []
