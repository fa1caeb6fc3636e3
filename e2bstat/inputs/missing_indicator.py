"""The missing-indicator method, for `missing="keep"`: counts of missing values, and what is imputed."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from e2bstat.inputs.columns import Column, Factor, is_missing
from e2bstat.inputs.messages import counted, missing_counts
from e2bstat.rows.blocks import Array


@dataclass(frozen=True)
class Observed:
    """A summary of a variable's observed values, which adds up over partitions."""

    missing: int = 0
    rows: int = 0  # observed
    total: Array | float = 0.0  # of each column of a number or a basis
    distinct: frozenset[float] = frozenset()  # a number's values, or three of them if it has more

    @classmethod
    def of(cls, values: Column) -> "Observed":
        rows = len(observed := drop_missing(values))
        missing = len(values) - rows
        if isinstance(observed, Factor) or not rows:
            return cls(missing, rows)
        low, high = observed.min(), observed.max()
        distinct = (
            [low, high, *observed[(observed > low) & (observed < high)][:1]] if observed.ndim == 1 else []
        )
        with np.errstate(all="ignore"):  # infinite values are refused later
            # In sorted order, so that not even rounding follows the order of the rows.
            total = (np.sort(observed, axis=0) if missing else observed).sum(axis=0)
        return cls(missing, rows, total, frozenset(map(float, distinct)))

    def __add__(self, other: "Observed") -> "Observed":
        few = frozenset(sorted(self.distinct | other.distinct)[:3])
        return Observed(self.missing + other.missing, self.rows + other.rows, self.total + other.total, few)

    def fill(self, column: int | None) -> float:
        """The value to impute: the mean, or the mode of a binary variable, so that it stays binary.

        Beside an indicator, any constant gives the same entropy weights.
        """
        mean = float(np.ravel(self.total)[column or 0]) / max(self.rows, 1)
        if len(self.distinct) not in (1, 2):
            return mean
        return min(sorted(self.distinct), key=lambda value: abs(value - mean))


def drop_missing(values: Column) -> Column:
    missing = is_missing(values)
    return values[~missing] if missing.any() else values


def indicator_note(rows: int, missing: Mapping[str, int]) -> str:
    """The summary's sentence on the rows that were kept without some confounder."""
    return (
        f"For the {counted(rows, 'row')} with a missing confounder ({missing_counts(missing)}), each gap was "
        "given an indicator and a filled value, or a level of its own (the missing-indicator method). This "
        "assumes that a value does not confound where it is missing."
    )
