"""A small account of the rows, which adds up over partitions and decides whether the input is refused."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from e2bstat.inputs import sentences
from e2bstat.inputs.columns import Column, Factor, is_missing, is_tame
from e2bstat.inputs.formula.syntax import Node
from e2bstat.inputs.formula.terms import Recipe
from e2bstat.inputs.kept_gaps import Known, without_gaps
from e2bstat.inputs.limits import LARGEST, MAX_LEVELS
from e2bstat.inputs.messages import counted, shown
from e2bstat.inputs.reading import Reading
from e2bstat.inputs.roles import SECOND_GROUPS, role_of
from e2bstat.inputs.text import check_levels
from e2bstat.rows.blocks import Array

_HUGE = f"is larger than {LARGEST:.0e} in {{}}. Rescale it, or mark those values as missing."
_NO_LABEL = "is missing in {}. Give each row a label."


@dataclass
class Census:
    rows: int = 0  # kept
    dropped: int = 0
    missing: dict[str, int] = field(default_factory=dict)
    faults: dict[tuple[str, str], int] = field(default_factory=dict)  # rows by (name, complaint)
    widths: dict[Node, int] = field(default_factory=dict)  # of the numeric variables
    levels: dict[Node | str, Counter[Any]] = field(default_factory=dict)  # of the factors and groupings
    origins: dict[Node | str, str] = field(default_factory=dict)
    totals: dict[str, float] = field(default_factory=dict)  # of each kind of weight
    roles: dict[str, str] = field(default_factory=dict)  # what to call each role's column
    lowest: float = np.inf  # of the doses that have weight
    highest: float = -np.inf
    copies: set[tuple[str, str]] = field(default_factory=set)  # (role, a confounder with its values)
    outside: int = 0  # of the subset
    orders: set[tuple[Any, ...]] = field(default_factory=set)  # that a categorical outcome's levels come in
    known: dict[Node, Known] = field(default_factory=dict)  # if gaps are kept: the outcome, and the variables
    incomplete: int = 0  # rows that were kept without some confounder

    @classmethod
    def of(cls, recipe: Recipe, reading: Reading) -> "Census":
        census = cls(len(reading.dose), reading.dropped, dict(reading.missing), outside=reading.outside)
        census.roles = {key: reading.role_columns.get(key, key) for key in reading.roles}
        if census.rows == 0:
            return census
        census._count_faults(recipe.dose.text, reading.dose)
        outcome, variables = reading.outcome, reading.variables
        if recipe.keeps_gaps:
            outcome, variables = census._count_gaps(recipe, reading)
        if isinstance(outcome, Factor):
            census._count_levels("outcome", outcome)
            census.orders = set() if outcome.origin == "text" else {tuple(outcome.levels)}
        elif recipe.outcome is not None and outcome is not None:
            census._count_faults(recipe.outcome.text, outcome)
        for variable, values in variables.items():
            if isinstance(values, Factor):
                census._count_levels(variable, values)
            else:
                census.widths[variable] = 1 if values.ndim == 1 else values.shape[1]
                census._count_faults(variable.text, values)
        doses = reading.dose
        for key, values in reading.roles.items():
            census._count_role(key, reading.role_columns.get(key), values)
            if role_of(key).weighs and isinstance(values, np.ndarray) and not values.all():
                doses = np.where(values > 0, doses, np.nan)
        census.lowest = np.fmin.reduce(doses, initial=np.inf)
        census.highest = np.fmax.reduce(doses, initial=-np.inf)
        census.copies = _copies(recipe, reading)
        return census

    @classmethod
    def merge(cls, parts: Iterable["Census"]) -> "Census":
        whole = cls()
        for part in parts:
            if part.rows:
                whole.copies = whole.copies & part.copies if whole.rows else part.copies
            whole.rows += part.rows
            whole.dropped += part.dropped
            whole.outside += part.outside
            whole.incomplete += part.incomplete
            whole.known |= {key: whole.known.get(key, Known()) + each for key, each in part.known.items()}
            for name in ("missing", "faults", "totals"):
                sums = getattr(whole, name)
                sums.update({key: sums.get(key, 0) + value for key, value in getattr(part, name).items()})
            for key, counts in part.levels.items():
                whole.levels.setdefault(key, Counter()).update(counts)
            whole.widths |= part.widths
            whole.origins |= part.origins
            whole.roles |= part.roles
            whole.orders |= part.orders
            whole.lowest, whole.highest = min(whole.lowest, part.lowest), max(whole.highest, part.highest)
        return whole

    def check(self, recipe: Recipe, missing: str) -> None:
        """Refuse whatever is wrong with the input as a whole."""
        if self.dropped and missing == "raise":
            raise ValueError(sentences.values_missing(self.dropped, self.missing))
        if self.rows == 0 and self.dropped:
            raise ValueError(sentences.no_complete_rows(self.dropped, self.missing))
        if self.rows == 0 and self.outside:
            raise ValueError(f"subset is false for all {self.outside:,} rows. Check its condition.")
        if self.rows == 0:
            raise ValueError(f"There are no rows: {shown(recipe.dose.text)} is empty. Check any filter.")
        for variable in (variable for variable, known in self.known.items() if not known.rows):
            advice = "" if variable == recipe.outcome else ", or leave it out"
            raise ValueError(
                f"{shown(variable.text)} is missing in all {self.rows:,} rows. Check how it was read{advice}."
            )
        for (name, complaint), count in self.faults.items():
            raise ValueError(f"{shown(name)} {complaint.format(counted(count, 'row'))}")
        for key in self.levels:
            if isinstance(key, Node):
                self._check_factor(key)
        for role, name in sorted(self.copies) if self.lowest < self.highest else ():
            raise ValueError(f"The confounder {shown(name)} has the same values as the {role}. Leave it out.")

    def check_spread(self, recipe: Recipe) -> None:
        """Refuse rows, of the whole input or of a subgroup, that cannot show an effect of the dose."""
        for role, total in self.totals.items():
            if total == 0:
                raise ValueError(f"All {self.rows:,} {role} are zero. At least some must be positive.")
        if not self.lowest < self.highest:
            raise ValueError(
                f"The dose {shown(recipe.dose.text)} is constant over the {counted(self.rows, 'row')}"
                f"{', leaving aside those of zero weight' if self.totals else ''}. "
                "The treatment must take at least two values."
            )
        if any(key in self.levels and len(+self.levels[key]) < 2 for key in ("groups", SECOND_GROUPS)):
            raise ValueError(
                "groups has one cluster, and clustered errors need at least two. Pass finer groups."
            )

    def _check_factor(self, variable: Node) -> None:
        if variable in self.widths:
            raise ValueError(f"{shown(variable.text)} is text in only some partitions. Give it one type.")
        counts = +self.levels[variable]
        check_levels(variable.text, counts, self.origins[variable], len(counts), self.rows)

    def _count_gaps(self, recipe: Recipe, reading: Reading) -> tuple[Column | None, Mapping[Node, Column]]:
        """Return the known values of the outcome and of the variables. An empty column has no type."""
        columns = dict(reading.variables)
        self.incomplete = int(np.logical_or.reduce([*map(is_missing, columns.values())]).sum())
        if recipe.outcome is not None and reading.outcome is not None:
            columns[recipe.outcome] = reading.outcome
        self.known = {node: Known.of(values) for node, values in columns.items()}
        known = {node: without_gaps(values) for node, values in columns.items() if self.known[node].rows}
        return None if recipe.outcome is None else known.pop(recipe.outcome, None), known

    def _count_faults(self, name: str, values: Array) -> None:
        if is_tame(values):
            return
        sizes = np.abs(values).reshape(len(values), -1).max(axis=1)
        for complaint, wrong in ((sentences.UNDEFINED, ~np.isfinite(sizes)), (_HUGE, sizes > LARGEST)):
            if wrong.any():
                self.faults[name, complaint] = int(wrong.sum())

    def _count_role(self, key: str, column: str | None, values: Column) -> None:
        role, name = role_of(key), key if column is None else f"{key}={column}"
        if isinstance(values, Factor):
            if bad := int(np.count_nonzero(values.codes < 0)):
                self.faults[name, _NO_LABEL] = bad
            else:
                self._count_levels(key, values)
            return
        if bad := self.rows - int(np.count_nonzero(role.rule.allows(values))):
            self.faults[name, role.rule.complaint] = bad
        if role.weighs:
            self.totals[key] = 0.0 if bad else float(values.sum())

    def _count_levels(self, key: Node | str, factor: Factor) -> None:
        if isinstance(key, Node) and len(factor.levels) > MAX_LEVELS:
            factor = factor.without_unused()
            if len(factor.levels) > MAX_LEVELS:  # Refuse now, before an identifier's values are all listed.
                check_levels(
                    key.text, factor.counts(10 * MAX_LEVELS), factor.origin, len(factor.levels), self.rows
                )
        self.levels[key], self.origins[key] = factor.counts(), factor.origin


def _copies(recipe: Recipe, reading: Reading) -> set[tuple[str, str]]:
    """The confounders that equal the dose or the outcome in every row."""
    found = set()
    for role, values in (("dose", reading.dose), ("outcome", reading.outcome)):
        if not isinstance(values, np.ndarray):
            continue
        if reading.matrix is None:
            suspects = [(node, x) for node, x in reading.variables.items() if not isinstance(x, Factor)]
        else:
            same_start = (reading.matrix[0] == values[0]).nonzero()[0]
            suspects = [(recipe.terms[position][0], reading.matrix[:, position]) for position in same_start]
        for node, column in suspects:
            if all(np.array_equal(column[:stop], values[:stop], equal_nan=True) for stop in (64, None)):
                found.add((role, node.text))
    return found
