"""Validation of the rows, from a small summary of them, so that memory and Dask refuse the same input."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from e2bstat.inputs import sentences
from e2bstat.inputs.columns import Column, Factor, is_missing, surely_finite
from e2bstat.inputs.formula.syntax import Node
from e2bstat.inputs.formula.terms import ModelTerms
from e2bstat.inputs.limits import LARGEST, MAX_LEVELS
from e2bstat.inputs.messages import counted, shown
from e2bstat.inputs.missing_indicator import Observed, drop_missing
from e2bstat.inputs.model_frame import ModelFrame
from e2bstat.inputs.roles import SECOND_GROUPS, role_of
from e2bstat.inputs.text import check_levels
from e2bstat.rows.blocks import Array

_HUGE = f"is larger than {LARGEST:.0e} in {{}}. Rescale it, or mark those values as missing."
_NO_LABEL = "is missing in {}. Give each row a label."
_UPDATED = ("missing", "invalid", "weight_totals", "role_names", "widths", "origins", "outcome_orders")


@dataclass
class InputSummary:
    """Counts, levels and ranges of a model frame. Those of Dask's partitions merge into that of the whole."""

    rows: int = 0  # kept
    dropped: int = 0  # for missing values
    excluded: int = 0  # by `subset`
    missing: Counter[str] = field(default_factory=Counter)  # by column, in the rows dropped
    role_names: dict[str, str] = field(default_factory=dict)  # each role's column, or else its option
    invalid: Counter[tuple[str, str]] = field(default_factory=Counter)  # rows by (name, error message)
    widths: dict[Node, int] = field(default_factory=dict)  # the columns of each numeric variable
    levels: dict[Node | str, Counter[Any]] = field(default_factory=dict)  # rows by level, of each factor
    origins: dict[Node | str, str] = field(default_factory=dict)  # see `Factor.origin`
    outcome_orders: set[tuple[Any, ...]] = field(default_factory=set)  # of a categorical outcome's levels
    weight_totals: Counter[str] = field(default_factory=Counter)  # by role
    min_dose: float = np.inf  # over the rows of positive weight
    max_dose: float = -np.inf
    copies: set[tuple[str, str]] = field(default_factory=set)  # ("dose" or "outcome", an equal confounder)
    # Under missing="keep" only.
    observed: dict[Node, Observed] = field(default_factory=dict)  # of the outcome and the variables
    incomplete: int = 0  # rows that were kept without some confounder

    @classmethod
    def of(cls, model: ModelTerms, frame: ModelFrame) -> "InputSummary":
        names = {key: frame.role_columns.get(key, key) for key in frame.roles}
        summary = cls(len(frame.dose), frame.dropped, frame.excluded, Counter(frame.missing), names)
        if summary.rows == 0:
            return summary
        summary._count_invalid(model.dose.text, frame.dose)
        outcome, variables = frame.outcome, frame.variables
        if model.missing == "keep":
            outcome, variables = summary._count_missing(model, frame)
        if isinstance(outcome, Factor):
            summary._count_levels("outcome", outcome)
            summary.outcome_orders = set() if outcome.origin == "text" else {tuple(outcome.levels)}
        elif model.outcome is not None and outcome is not None:
            summary._count_invalid(model.outcome.text, outcome)
        for variable, values in variables.items():
            if isinstance(values, Factor):
                summary._count_levels(variable, values)
            else:
                summary.widths[variable] = 1 if values.ndim == 1 else values.shape[1]
                summary._count_invalid(variable.text, values)
        doses = frame.dose
        for key, values in frame.roles.items():
            summary._count_role(key, frame.role_columns.get(key), values)
            if role_of(key).is_weight and isinstance(values, np.ndarray) and not values.all():
                doses = np.where(values > 0, doses, np.nan)
        summary.min_dose = np.fmin.reduce(doses, initial=np.inf)
        summary.max_dose = np.fmax.reduce(doses, initial=-np.inf)
        summary.copies = _copies(model, frame)
        return summary

    @classmethod
    def merge(cls, parts: Iterable["InputSummary"]) -> "InputSummary":
        """The summary of all the partitions together."""
        whole = cls()
        for part in parts:
            if part.rows:
                whole.copies = whole.copies & part.copies if whole.rows else part.copies
            whole.rows += part.rows
            whole.dropped += part.dropped
            whole.excluded += part.excluded
            whole.incomplete += part.incomplete
            # `update` adds the counts of a Counter, and takes the union of a dict or a set.
            for name in _UPDATED:
                getattr(whole, name).update(getattr(part, name))
            for key, counts in part.levels.items():
                whole.levels.setdefault(key, Counter()).update(counts)
            for variable, observed in part.observed.items():
                whole.observed[variable] = whole.observed.get(variable, Observed()) + observed
            whole.min_dose = min(whole.min_dose, part.min_dose)
            whole.max_dose = max(whole.max_dose, part.max_dose)
        return whole

    def check(self, model: ModelTerms) -> None:
        """Refuse whatever is wrong with the input as a whole."""
        if self.dropped and model.missing == "raise":
            raise ValueError(sentences.values_missing(self.dropped, self.missing))
        if self.rows == 0 and self.dropped:
            raise ValueError(sentences.no_complete_rows(self.dropped, self.missing))
        if self.rows == 0 and self.excluded:
            raise ValueError(f"subset is false for all {self.excluded:,} rows. Check its condition.")
        if self.rows == 0:
            raise ValueError(f"There are no rows: {shown(model.dose.text)} is empty. Check any filter.")
        for variable in (variable for variable, observed in self.observed.items() if not observed.rows):
            advice = "" if variable == model.outcome else ", or leave it out"
            raise ValueError(
                f"{shown(variable.text)} is missing in all {self.rows:,} rows. Check how it was read{advice}."
            )
        for (name, error), count in self.invalid.items():
            raise ValueError(f"{shown(name)} {error.format(counted(count, 'row'))}")
        for variable in (key for key in self.levels if isinstance(key, Node)):
            if variable in self.widths:
                raise ValueError(f"{shown(variable.text)} is text in only some partitions. Give it one type.")
            counts = +self.levels[variable]
            check_levels(variable.text, counts, self.origins[variable], len(counts), self.rows)
        for role, name in sorted(self.copies) if self.min_dose < self.max_dose else ():
            raise ValueError(f"The confounder {shown(name)} has the same values as the {role}. Leave it out.")

    def check_variation(self, model: ModelTerms) -> None:
        """Refuse a study or a subgroup that has no weight, a constant dose or a single cluster."""
        for role, total in self.weight_totals.items():
            if total == 0:
                raise ValueError(f"All {self.rows:,} {role} are zero. At least some must be positive.")
        if not self.min_dose < self.max_dose:
            raise ValueError(
                f"The dose {shown(model.dose.text)} is constant over the {counted(self.rows, 'row')}"
                f"{', leaving aside those of zero weight' if self.weight_totals else ''}. "
                "The treatment must take at least two values."
            )
        if any(key in self.levels and len(+self.levels[key]) < 2 for key in ("groups", SECOND_GROUPS)):
            raise ValueError(
                "groups has one cluster, and clustered errors need at least two. Pass finer groups."
            )

    def _count_missing(
        self, model: ModelTerms, frame: ModelFrame
    ) -> tuple[Column | None, Mapping[Node, Column]]:
        """Fill in `observed`, and return the observed values of the outcome and of the variables.

        A column with no observed value has no type, and is left out.
        """
        columns = dict(frame.variables)
        self.incomplete = int(np.logical_or.reduce([*map(is_missing, columns.values())]).sum())
        if model.outcome is not None and frame.outcome is not None:
            columns[model.outcome] = frame.outcome
        self.observed = {node: Observed.of(values) for node, values in columns.items()}
        observed = {node: drop_missing(x) for node, x in columns.items() if self.observed[node].rows}
        return None if model.outcome is None else observed.pop(model.outcome, None), observed

    def _count_invalid(self, name: str, values: Array) -> None:
        """Count the rows whose values are infinite, undefined or too large to square."""
        if surely_finite(values):
            return
        sizes = np.abs(values).reshape(len(values), -1).max(axis=1)
        for error, wrong in ((sentences.UNDEFINED, ~np.isfinite(sizes)), (_HUGE, sizes > LARGEST)):
            if wrong.any():
                self.invalid[name, error] = int(wrong.sum())

    def _count_role(self, key: str, column: str | None, values: Column) -> None:
        """Count a role's invalid values, and its levels or its total weight."""
        role, name = role_of(key), key if column is None else f"{key}={column}"
        if isinstance(values, Factor):
            if bad := int(np.count_nonzero(values.codes < 0)):
                self.invalid[name, _NO_LABEL] = bad
            else:
                self._count_levels(key, values)
            return
        if bad := self.rows - int(np.count_nonzero((values >= role.least) & (np.abs(values) < LARGEST))):
            self.invalid[name, role.error] = bad
        if role.is_weight:
            self.weight_totals[key] = 0 if bad else values.sum().item()

    def _count_levels(self, key: Node | str, factor: Factor) -> None:
        if isinstance(key, Node) and len(factor.levels) > MAX_LEVELS:
            factor = factor.without_unused()
            if len(factor.levels) > MAX_LEVELS:  # Refuse now, before an identifier's values are all listed.
                first_counts = factor.counts(10 * MAX_LEVELS)
                check_levels(key.text, first_counts, factor.origin, len(factor.levels), self.rows)
        self.levels[key], self.origins[key] = factor.counts(), factor.origin


def _copies(model: ModelTerms, frame: ModelFrame) -> set[tuple[str, str]]:
    """The confounders that equal the dose or the outcome in every row."""
    copies = set()
    for role, values in (("dose", frame.dose), ("outcome", frame.outcome)):
        if not isinstance(values, np.ndarray):
            continue
        if frame.matrix is None:
            candidates = [(node, x) for node, x in frame.variables.items() if not isinstance(x, Factor)]
        else:
            same_start = (frame.matrix.values[0] == values[0]).nonzero()[0]
            candidates = [(model.terms[j][0], frame.matrix.values[:, j]) for j in same_start]
        for node, column in candidates:  # The first 64 rows rule out most of them quickly.
            if all(np.array_equal(column[:stop], values[:stop], equal_nan=True) for stop in (64, None)):
                copies.add((role, node.text))
    return copies
