"""Missing values under `missing="keep"`: how many each variable has, and the value that fills them."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from e2bstat.inputs.columns import Column, Factor, is_missing
from e2bstat.inputs.messages import counted, listed_gaps
from e2bstat.rows.blocks import Array

LEVEL = "<NA>"  # names a term's indicator of missing values, as in age[<NA>]


@dataclass(frozen=True)
class Known:
    """A variable's values that are not missing. It adds up over partitions."""

    gaps: int = 0
    rows: int = 0
    total: Array | float = 0.0  # of each column of a number or a basis
    distinct: frozenset[float] = frozenset()  # a number's values, or three of them if it has more

    @classmethod
    def of(cls, values: Column) -> "Known":
        rows = len(known := without_gaps(values))
        gaps = len(values) - rows
        if isinstance(known, Factor) or not rows:
            return cls(gaps, rows)
        low, high = known.min(), known.max()
        distinct = [low, high, *known[(known > low) & (known < high)][:1]] if known.ndim == 1 else []
        with np.errstate(all="ignore"):  # infinite values are refused later
            # In sorted order, so that not even rounding follows the order of the rows.
            total = (np.sort(known, axis=0) if gaps else known).sum(axis=0)
        return cls(gaps, rows, total, frozenset(map(float, distinct)))

    def __add__(self, other: "Known") -> "Known":
        distinct = frozenset(sorted(self.distinct | other.distinct)[:3])
        return Known(self.gaps + other.gaps, self.rows + other.rows, self.total + other.total, distinct)

    def fill(self, column: int | None) -> float:
        """The mean. A number with two values takes the commoner, and so stays a pair of levels.

        Beside an indicator, any constant gives the same entropy weights.
        """
        mean = float(np.ravel(self.total)[column or 0]) / max(self.rows, 1)
        if len(self.distinct) not in (1, 2):
            return mean
        return min(sorted(self.distinct), key=lambda value: abs(value - mean))


def without_gaps(values: Column) -> Column:
    gaps = is_missing(values)
    return values[~gaps] if gaps.any() else values


def confounders_note(rows: int, gaps: Mapping[str, int]) -> str | None:
    if not rows:
        return None
    return (
        f"For the {counted(rows, 'row')} with a missing confounder ({listed_gaps(gaps)}), each gap was given "
        "an indicator and a filled value, or a level of its own (the missing-indicator method). This assumes "
        "that a value does not confound where it is missing."
    )
