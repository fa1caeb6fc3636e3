"""An outcome of two categories, such as "Yes" and "No", read as 1 for one and 0 for the other."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from e2bstat.inputs.columns import Column, Factor, as_numbers
from e2bstat.inputs.messages import shown
from e2bstat.inputs.text import alphabetical, check_spelling, level_name, looks_like_numbers, refuse_text
from e2bstat.rows.blocks import Array


def two_levels(outcome: str, counts: Mapping[Any, int], orders: Collection[tuple[Any, ...]]) -> list[str]:
    """The names of the levels coded 0 and 1, as in R's glm.

    They are in alphabetical order, or in a categorical's own order if all partitions have the same `orders`.
    """
    levels = [level for level, count in counts.items() if count]
    if len(levels) == 1:
        raise ValueError(f"The outcome {outcome} is {shown(levels[0])} on every row, so it has no curve.")
    if len(levels) > 2:
        refuse_text(outcome, levels)
    check_spelling(outcome, levels, "Mend the column.")
    return list(map(level_name, levels if len(orders) == 1 else sorted(levels, key=alphabetical)))


def event_indicator(outcome: Factor, event: str) -> Array:
    """1 where the outcome is the level named `event`, and 0 elsewhere."""
    codes = [code for code, level in enumerate(outcome.levels) if level_name(level) == event]
    return np.isin(outcome.codes, codes[:1]).astype(float)


def read_outcome(name: str, values: Column) -> Column:
    """The outcome as numbers, or as a factor if its values are at most two categories."""
    if not isinstance(values, Factor):
        return values
    used = values.without_unused().levels
    misread = values.origin == "text" and set(used) - {"0", "1"} and any(map(looks_like_numbers, used))
    numeric = values.origin != "formula" and not any(isinstance(level, str) for level in values.levels)
    return as_numbers(name, values) if len(used) > 2 or misread or numeric else values
