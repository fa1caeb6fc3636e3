"""The model matrix: dummies, bases and interactions, decided once for all partitions."""

import functools
import itertools
import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from e2bstat.inputs.binary_outcome import event_indicator, two_levels
from e2bstat.inputs.columns import Factor, as_index, is_missing, surely_finite
from e2bstat.inputs.follow_up import means_censored
from e2bstat.inputs.formula.syntax import Node
from e2bstat.inputs.formula.terms import ModelTerms, Product
from e2bstat.inputs.limits import LARGEST, check_columns
from e2bstat.inputs.messages import counted, shown
from e2bstat.inputs.missing_indicator import Observed, indicator_note
from e2bstat.inputs.model_frame import ModelFrame
from e2bstat.inputs.roles import ROLES, SECOND_GROUPS, RoleColumn, role_name, role_of
from e2bstat.inputs.study import Labels, Study, Term
from e2bstat.inputs.text import level_name, level_order
from e2bstat.inputs.validation import InputSummary
from e2bstat.rows.blocks import ABSENT, Array, Block, Rows
from e2bstat.rows.design import SamplingDesign

# A column of the matrix is a product of components. Each is a variable, and which of its levels or basis
# columns to take: None for a plain number, and INDICATOR where the column marks the term's missing values.
Component = tuple[Node, int | None]
MatrixColumn = tuple[Component, ...]
Levels = Mapping[Node, list[Any]]  # of each factor, in the order of its dummies
INDICATOR = -1
_LOG_OF_ZERO = -1e4  # Finite, yet its exponential is exactly zero.


@dataclass(frozen=True)
class Coding:
    """All that turns a model frame into a `Block`, so that every partition gets the same columns."""

    labels: Labels
    columns: tuple[MatrixColumn, ...]
    levels: Levels
    roles: Mapping[str, RoleColumn]  # by key
    mean_weights: Mapping[str, float]
    notes: tuple[str, ...]
    event: str | None  # the level of a categorical outcome that is coded 1
    imputed: Mapping[Node, Observed]  # the variables of the terms that have a missing-value indicator
    lacks_outcomes: bool

    @classmethod
    def plan(cls, model: ModelTerms, summary: InputSummary) -> "Coding":
        """Name and count the columns, before any is allocated."""
        factors = [key for key in summary.levels if isinstance(key, Node)]
        levels = {variable: sorted(+summary.levels[variable], key=level_order) for variable in factors}
        missing = {node: observed.missing for node, observed in summary.observed.items() if observed.missing}
        lacks_outcomes = bool(model.outcome and missing.pop(model.outcome, 0))
        incomplete = {term for term in model.terms if missing and not missing.keys().isdisjoint(term)}
        columns, terms = _expand_terms(model, summary, levels, incomplete)
        names = tuple([_column_name(column, levels) for column in columns])
        if len(set(names)) < len(names):
            twice = shown(next(name for name in names if names.count(name) > 1))
            raise ValueError(f"Two confounder columns would be named {twice}. Rename a column or level.")

        outcome, event, notes = model.outcome.text if model.outcome else None, None, []
        if "outcome" in summary.levels:
            other, event = two_levels(str(outcome), summary.levels["outcome"], summary.outcome_orders)
            notes.append(f"The event is {outcome} = {shown(event)}, coded 1; {shown(other)} is coded 0.")
            outcome = f"{outcome}[{event}]"
        if summary.excluded:
            notes.append(f"The subset left out {counted(summary.excluded, 'row')}.")
        if summary.incomplete:
            notes.append(indicator_note(summary.incomplete, {node.text: n for node, n in missing.items()}))
        notes += filter(None, (_unused_note(variable, summary) for variable in factors))

        dose = model.dose
        transformed = not {dose.text, dose.text.strip("`")} & set(dose.uses)
        labels = Labels(outcome, dose.text, names, terms, transformed)
        roles = {key: _role_column(key, model, summary) for key in summary.role_names}
        means = {role: total / summary.rows for role, total in summary.weight_totals.items()}
        imputed = {variable: summary.observed[variable] for term in incomplete for variable in term}
        return cls(labels, columns, levels, roles, means, tuple(notes), event, imputed, lacks_outcomes)

    def block(self, frame: ModelFrame) -> Block:
        """The frame's rows as numbers. A missing outcome becomes zero, and is marked as not observed."""
        roles = _by_role({key: self._role(key, frame) for key in self.roles if role_of(key).field})
        fields: dict[str, Any] = {
            str(ROLES[name].field): np.column_stack(columns) if ROLES[name].several else columns[0]
            for name, columns in roles.items()
        }
        if SECOND_GROUPS in self.roles:
            fields["second_clusters"] = roles["groups"][1]
        outcome = ABSENT if frame.outcome is None else frame.outcome
        if isinstance(outcome, Factor):
            outcome = event_indicator(outcome, self.event) if self.event else ABSENT
        if self.lacks_outcomes and frame.outcome is not None:
            fields["observed"] = ~is_missing(frame.outcome)
            outcome = np.where(fields["observed"], outcome, 0.0)
        confounders = self._matrix(frame) if frame.matrix is None else frame.matrix.values
        return Block(frame.dose, confounders, outcome, **fields)

    def study(self, rows: Rows, summary: InputSummary, **fields: Any) -> Study:
        """The study of these coded rows, with any other `fields`."""
        clusters = len(+summary.levels["groups"]) if "groups" in self.roles else None
        return Study(
            rows,
            self.labels,
            missing=dict(summary.missing),
            rows_dropped=summary.dropped,
            design=SamplingDesign("sample_weights" in self.mean_weights, clusters),
            has_base_weights="base_weights" in self.mean_weights,
            roles=_by_role(self.roles) | ({"missing": ()} if self.lacks_outcomes else {}),
            notes=self.notes,
            **fields,
        )

    def _role(self, key: str, frame: ModelFrame) -> Array:
        """A role's values as the block holds them: labels as codes, and weights with a mean of one."""
        role, values = role_of(key), frame.roles[key]
        if isinstance(values, Factor):
            return values.recode(self.roles[key].levels)
        if role.is_weight:
            values = values / self.mean_weights[key]
        if role.logged:
            return np.log(values, out=np.full(len(values), _LOG_OF_ZERO), where=values > 0)
        return values

    def _matrix(self, frame: ModelFrame) -> Array:
        """(rows, columns): the model matrix of the confounders, without an intercept."""
        matrix = np.empty((len(frame.dose), len(self.columns)), order="F")
        if len(matrix) == 0:
            return matrix
        masks = {variable: is_missing(frame.variables[variable]) for variable in self.imputed}
        values = {
            variable: column.recode(as_index(self.levels[variable])) if isinstance(column, Factor) else column
            for variable, column in frame.variables.items()
            if variable not in masks or not masks[variable].all()
        }

        def component(variable: Node, position: int | None) -> Array:
            if variable in self.levels:
                return values[variable] == position
            return values[variable] if position is None else values[variable][:, position]

        for column, name, components in zip(matrix.T, self.labels.columns, self.columns, strict=True):
            missing = np.logical_or.reduce([masks[node] for node, _ in components if node in masks])
            if components[0][1] == INDICATOR:
                column[:] = missing
                continue
            if not missing.all():
                with np.errstate(all="ignore"):
                    column[:] = functools.reduce(np.multiply, itertools.starmap(component, components))
            if missing.any():
                column[missing] = self._fill(components)
            if len(components) > 1 and not surely_finite(column):
                raise ValueError(
                    f"{shown(name)} has values near {LARGEST:.0e} or larger. Rescale its columns."
                )
        return matrix

    def _fill(self, components: MatrixColumn) -> float:
        """The value imputed in a column where its term is missing. A factor's dummies get zero."""
        if any(variable in self.levels for variable, _ in components):
            return 0.0
        return math.prod(self.imputed[variable].fill(position) for variable, position in components)


def _expand_terms(
    model: ModelTerms, summary: InputSummary, levels: Levels, incomplete: set[Product]
) -> tuple[tuple[MatrixColumn, ...], tuple[Term, ...]]:
    """The matrix's columns, and the terms that they code. An `incomplete` term ends with its indicator."""
    present = {frozenset(term) for term in model.terms} if levels else set()
    options = [[_components(node, term, present, levels, summary) for node in term] for term in model.terms]
    widths = [math.prod(map(len, choices)) for choices in options]
    names = [":".join([variable.text for variable in term]) for term in model.terms]
    widest = names[widths.index(max(widths))] if names else ""
    check_columns(sum(widths) + len(incomplete), f"The terms, of which {shown(widest)} is the widest,")
    columns: list[MatrixColumn] = []
    terms = []
    for name, term, choices in zip(names, model.terms, options, strict=True):
        start, reference = len(columns), None
        columns += itertools.product(*choices)
        if incomplete and term in incomplete:
            columns.append(tuple((variable, INDICATOR) for variable in term))
        if levels and len(term) == 1 and len(levels.get(term[0], ())) > 1:
            reference = _column_name(((term[0], _reference(term[0], levels, summary)),), levels)
        uses = term[0].uses if len(term) == 1 else tuple(name for node in term for name in node.uses)
        terms.append(Term(name, tuple(range(start, len(columns))), reference, uses))
    return tuple(columns), tuple(terms)


def _components(
    variable: Node, term: Product, present: set[frozenset[Node]], levels: Levels, summary: InputSummary
) -> list[Component]:
    """The dummies or the basis columns that one variable contributes to a term."""
    if not levels or variable not in levels:
        width = 1 if variable.is_column else summary.widths.get(variable, 1)
        return [(variable, position) for position in range(width)] if width > 1 else [(variable, None)]
    # As in R, a factor omits its reference level only if the term without that factor is there too.
    rest = frozenset(term) - {variable}
    omit = len(levels[variable]) > 1 and (not rest or rest in present)
    # Otherwise rows that lack the factor would share the reference level's slope.
    omit = omit and not (rest and summary.observed.get(variable, Observed()).missing)
    reference = _reference(variable, levels, summary) if omit else None
    return [(variable, code) for code in range(len(levels[variable])) if code != reference]


def _reference(variable: Node, levels: Levels, summary: InputSummary) -> int:
    """The code of the reference level: the most frequent, and of several, the first in sorted order."""
    return int(np.argmax([summary.levels[variable][level] for level in levels[variable]]))


def _column_name(components: MatrixColumn, levels: Levels) -> str:
    """A name such as "age:region[west]", "ns(age, 3)[2]" or "age[<NA>]"."""
    if components[0][1] == INDICATOR:
        return f"{':'.join(variable.text for variable, _ in components)}[<NA>]"
    parts = []
    for variable, position in components:
        if position is None:
            parts.append(variable.text)
        else:
            which = level_name(levels[variable][position]) if variable in levels else position + 1
            parts.append(f"{variable.text}[{which}]")
    return ":".join(parts)


def _role_column(key: str, model: ModelTerms, summary: InputSummary) -> RoleColumn:
    """A role's name and its levels in use. An event keeps its code for censoring even if no row has it."""
    levels = expression = None
    if (counts := summary.levels.get(key)) is not None:
        levels = as_index([x for x in counts if counts[x] or key == "event" and means_censored(x)])
    if (node := model.roles.get(key)) is not None and not node.is_column:
        expression = node.text if node.kind == "call" else f"({node.text})"
    return RoleColumn(summary.role_names[key], levels, expression)


def _by_role(columns: Mapping[str, Any]) -> dict[str, tuple[Any, ...]]:
    """Group the keys "absorb[1]", "absorb[2]" and the like under the name of their role."""
    roles: dict[str, tuple[Any, ...]] = {}
    for key, column in columns.items():
        roles[role_name(key)] = (*roles.get(role_name(key), ()), column)
    return roles


def _unused_note(variable: Node, summary: InputSummary) -> str | None:
    """The summary's sentence on a factor's levels that have no rows, if there are any."""
    unused = sorted((level for level, n in summary.levels[variable].items() if not n), key=level_order)
    listed = ", ".join(f"{variable.text}[{level_name(level)}]" for level in unused[:5])
    more = f" and {len(unused) - 5} more levels" if len(unused) > 5 else ""
    return f"Dropped {listed}{more}, which no row has." if unused else None
