"""How variables become the columns of the confounder matrix, decided once for all partitions."""

import functools
import itertools
import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from e2bstat.inputs.census import Census
from e2bstat.inputs.columns import Column, Factor, is_missing, is_tame
from e2bstat.inputs.event import Event
from e2bstat.inputs.follow_up import means_censored
from e2bstat.inputs.formula.syntax import Node
from e2bstat.inputs.formula.terms import Product, Recipe
from e2bstat.inputs.kept_gaps import LEVEL, Known, confounders_note
from e2bstat.inputs.limits import LARGEST, check_columns
from e2bstat.inputs.messages import counted, shown
from e2bstat.inputs.reading import Reading
from e2bstat.inputs.roles import ROLES, SECOND_GROUPS, RoleColumn, role_name, role_of
from e2bstat.inputs.study import Labels, Study, Term
from e2bstat.inputs.text import level_name, level_order
from e2bstat.rows.blocks import ABSENT, Array, Block, Rows
from e2bstat.rows.design import SamplingDesign

# A column is a product of picks: a variable, and which of its levels or basis columns (None for a number).
Pick = tuple[Node, int | None]
GAP = -1  # in the picks of a term's indicator, which is one where any of its variables is missing


@dataclass(frozen=True)
class Coding:
    labels: Labels
    picks: tuple[tuple[Pick, ...], ...]
    levels: Mapping[Node, pd.Index]
    roles: Mapping[str, RoleColumn]  # by key
    mean_weights: Mapping[str, float]
    notes: tuple[str, ...]
    event: Event | None
    gaps: Mapping[Node, Known]  # of the variables in terms that have an indicator
    lacks_outcomes: bool

    @classmethod
    def plan(cls, recipe: Recipe, census: Census) -> "Coding":
        """Name and count the columns, before any is allocated."""
        levels = {
            key: sorted(+counts, key=level_order)
            for key, counts in census.levels.items()
            if isinstance(key, Node)
        }
        present = {frozenset(term) for term in recipe.terms} if levels else set()
        options = [_options(term, present, levels, census) for term in recipe.terms]
        gappy = {node: known.gaps for node, known in census.known.items() if known.gaps}
        lacks_outcomes = bool(recipe.outcome and gappy.pop(recipe.outcome, 0))
        marked = {term for term in recipe.terms if not gappy.keys().isdisjoint(term)} if gappy else set()
        widths = [math.prod(map(len, choices)) for choices in options]
        names = [":".join([variable.text for variable in term]) for term in recipe.terms]
        widest = names[widths.index(max(widths))] if names else ""
        check_columns(sum(widths) + len(marked), f"The terms, of which {shown(widest)} is the widest,")
        picks: list[tuple[Pick, ...]] = []
        terms = []
        for name, term, choices in zip(names, recipe.terms, options, strict=True):
            start, reference = len(picks), None
            picks += itertools.product(*choices)
            if marked and term in marked:
                picks.append(tuple((variable, GAP) for variable in term))
            if levels and len(term) == 1 and len(levels.get(term[0], ())) > 1:
                reference = _name(((term[0], _reference(term[0], levels, census)),), levels)
            uses = term[0].uses if len(term) == 1 else tuple(name for node in term for name in node.uses)
            terms.append(Term(name, tuple(range(start, len(picks))), reference, uses))
        columns = tuple([_name(column, levels) for column in picks])
        if len(set(columns)) < len(columns):
            twice = next(name for name in columns if columns.count(name) > 1)
            raise ValueError(
                f"Two confounder columns would be named {shown(twice)}. Rename a column or level."
            )
        outcome = recipe.outcome.text if recipe.outcome else None
        event = (
            Event.of(str(outcome), census.levels["outcome"], census.orders)
            if "outcome" in census.levels
            else None
        )
        notes = [
            event.note if event else None,
            _outside(census),
            confounders_note(census.incomplete, {node.text: count for node, count in gappy.items()}),
            *(_unused(variable, census) for variable in levels),
        ]
        dose = recipe.dose
        transformed = not {dose.text, dose.text.strip("`")} & set(dose.uses)
        return cls(
            Labels(event.name if event else outcome, dose.text, columns, tuple(terms), transformed),
            tuple(picks),
            {variable: _index(found) for variable, found in levels.items()},
            {
                key: RoleColumn(name, _role_levels(key, census), _expression(recipe.roles.get(key)))
                for key, name in census.roles.items()
            },
            {role: total / census.rows for role, total in census.totals.items()},
            tuple(filter(None, notes)),
            event,
            {variable: census.known[variable] for term in marked for variable in term},
            lacks_outcomes,
        )

    def block(self, reading: Reading) -> Block:
        columns = _by_role({key: self._stored(key, reading) for key in self.roles if role_of(key).field})
        observed = (
            ~is_missing(reading.outcome) if self.lacks_outcomes and reading.outcome is not None else None
        )
        return Block(
            reading.dose,
            self._matrix(reading) if reading.matrix is None else reading.matrix,
            self._outcome(reading.outcome)
            if observed is None
            else np.where(observed, self._outcome(reading.outcome), 0.0),
            observed=observed,
            second_clusters=columns["groups"][1] if SECOND_GROUPS in self.roles else None,
            **{
                str(ROLES[name].field): np.column_stack(parts) if ROLES[name].several else parts[0]
                for name, parts in columns.items()
            },
        )

    def study(self, rows: Rows, census: Census, **fields: Any) -> Study:
        clusters = len(+census.levels["groups"]) if "groups" in self.roles else None
        return Study(
            rows,
            self.labels,
            missing=census.missing,
            rows_dropped=census.dropped,
            design=SamplingDesign("sample_weights" in self.mean_weights, clusters),
            has_base_weights="base_weights" in self.mean_weights,
            roles=_by_role(self.roles) | ({"missing": ()} if self.lacks_outcomes else {}),
            notes=self.notes,
            **fields,
        )

    def _outcome(self, values: Column | None) -> Array:
        if isinstance(values, Factor):
            return self.event.happened(values) if self.event else ABSENT
        return ABSENT if values is None else values

    def _stored(self, key: str, reading: Reading) -> Array:
        role, values = role_of(key), reading.roles[key]
        if isinstance(values, Factor):
            return values.recode(self.roles[key].levels)
        if role.weighs:
            values = values / self.mean_weights[key]
        return values if role.stored is None else role.stored(values)

    def _matrix(self, reading: Reading) -> Array:
        matrix = np.empty((len(reading.dose), len(self.picks)), order="F")
        if len(matrix) == 0:
            return matrix
        gaps = {variable: is_missing(reading.variables[variable]) for variable in self.gaps}
        values = {
            variable: found.recode(self.levels[variable]) if isinstance(found, Factor) else found
            for variable, found in reading.variables.items()
            if variable not in gaps or not gaps[variable].all()
        }

        def picked(variable: Node, position: int | None) -> Array:
            if variable in self.levels:
                return values[variable] == position
            return values[variable] if position is None else values[variable][:, position]

        for column, name, picks in zip(matrix.T, self.labels.columns, self.picks, strict=True):
            lacking = np.logical_or.reduce([gaps[variable] for variable, _ in picks if variable in gaps])
            if picks[0][1] == GAP:
                column[:] = lacking
                continue
            if not lacking.all():
                with np.errstate(all="ignore"):
                    column[:] = functools.reduce(np.multiply, itertools.starmap(picked, picks))
            if lacking.any():
                column[lacking] = self._fill(picks)
            if len(picks) > 1 and not is_tame(column):
                raise ValueError(
                    f"{shown(name)} has values near {LARGEST:.0e} or larger. Rescale its columns."
                )
        return matrix

    def _fill(self, picks: tuple[Pick, ...]) -> float:
        """A column's value where its term is missing. Such a row is at none of a factor's other levels."""
        if any(variable in self.levels for variable, _ in picks):
            return 0.0
        return math.prod(self.gaps[variable].fill(position) for variable, position in picks)


def _by_role(columns: Mapping[str, Any]) -> dict[str, tuple[Any, ...]]:
    """From each column's key to each role's name."""
    roles: dict[str, tuple[Any, ...]] = {}
    for key, column in columns.items():
        roles[role_name(key)] = (*roles.get(role_name(key), ()), column)
    return roles


def _options(
    term: Product, present: set[frozenset[Node]], levels: Mapping[Node, list[Any]], census: Census
) -> list[list[Pick]]:
    """For each variable of a term, the picks that it contributes."""
    options: list[list[Pick]] = []
    for variable in term:
        if levels and variable in levels:
            # As in R, a factor omits its reference level only if the term without that factor is there too.
            rest = frozenset(term) - {variable}
            omit = len(levels[variable]) > 1 and (not rest or rest in present)
            # Otherwise rows that lack the factor would share the reference level's slope.
            omit = omit and not (rest and census.known.get(variable, Known()).gaps)
            reference = _reference(variable, levels, census) if omit else None
            options.append([(variable, code) for code in range(len(levels[variable])) if code != reference])
        elif not variable.is_column and census.widths.get(variable, 1) > 1:
            options.append([(variable, position) for position in range(census.widths[variable])])
        else:
            options.append([(variable, None)])
    return options


def _reference(variable: Node, levels: Mapping[Node, list[Any]], census: Census) -> int:
    """The most frequent level; of several, the first in sorted order."""
    return int(np.argmax([census.levels[variable][level] for level in levels[variable]]))


def _name(picks: tuple[Pick, ...], levels: Mapping[Node, list[Any]]) -> str:
    if picks[0][1] == GAP:
        return f"{':'.join(variable.text for variable, _ in picks)}[{LEVEL}]"
    parts = []
    for variable, position in picks:
        if position is None:
            parts.append(variable.text)
        else:
            which = level_name(levels[variable][position]) if variable in levels else position + 1
            parts.append(f"{variable.text}[{which}]")
    return ":".join(parts)


def _expression(node: Node | None) -> str | None:
    if node is None or node.is_column:
        return None
    return node.text if node.kind == "call" else f"({node.text})"


def _role_levels(key: str, census: Census) -> pd.Index | None:
    """Those in use. An event keeps its code for censoring, which shows that the others are events."""
    if key not in census.levels:
        return None
    counts = census.levels[key]
    return _index([level for level in counts if counts[level] or key == "event" and means_censored(level)])


def _index(levels: list[Any]) -> pd.Index:
    return pd.Index(levels, dtype=object, tupleize_cols=False)


def _outside(census: Census) -> str | None:
    return f"The subset left out {counted(census.outside, 'row')}." if census.outside else None


def _unused(variable: Node, census: Census) -> str | None:
    unused = sorted((level for level, count in census.levels[variable].items() if not count), key=level_order)
    if not unused:
        return None
    listed = ", ".join(f"{variable.text}[{level_name(level)}]" for level in unused[:5])
    more = f" and {len(unused) - 5} more levels" if len(unused) > 5 else ""
    return f"Dropped {listed}{more}, which no row has."
