"""An outcome of two categories, such as "Yes" and "No", read as 1 for one and 0 for the other."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

from e2bstat.inputs.columns import Column, Factor, as_numbers
from e2bstat.inputs.messages import shown
from e2bstat.inputs.text import alphabetical, check_spelling, level_name, looks_like_numbers, refuse_text
from e2bstat.rows.blocks import Array


@dataclass(frozen=True)
class Event:
    outcome: str
    level: str
    other: str

    @classmethod
    def of(cls, outcome: str, counts: Mapping[Any, int], orders: Collection[tuple[Any, ...]]) -> "Event":
        """The second level, as in R's glm: of a categorical's own order, if all partitions share one."""
        levels = [level for level, count in counts.items() if count]
        if len(levels) == 1:
            raise ValueError(f"The outcome {outcome} is {shown(levels[0])} on every row, so it has no curve.")
        if len(levels) > 2:
            refuse_text(outcome, levels)
        check_spelling(outcome, dict.fromkeys(levels, 1), "Mend the column.")
        if len(orders) != 1:
            levels.sort(key=alphabetical)
        return cls(outcome, level_name(levels[1]), level_name(levels[0]))

    @property
    def name(self) -> str:
        return f"{self.outcome}[{self.level}]"

    @property
    def note(self) -> str:
        return f"The event is {self.outcome} = {shown(self.level)}, coded 1; {shown(self.other)} is coded 0."

    def happened(self, outcome: Factor) -> Array:
        codes = [code for code, level in enumerate(outcome.levels) if level_name(level) == self.level]
        return (outcome.codes == (codes[0] if codes else -1)).astype(float)


def read_outcome(name: str, values: Column) -> Column:
    """Numbers, unless the values are at most two categories."""
    if not isinstance(values, Factor):
        return values
    used = values.without_unused().levels
    misread = values.origin == "text" and set(used) - {"0", "1"} and any(map(looks_like_numbers, used))
    numeric = values.origin != "formula" and not any(isinstance(level, str) for level in values.levels)
    return as_numbers(name, values) if len(used) > 2 or misread or numeric else values
