"""A table's complete rows, with each variable of the recipe worked out."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from e2bstat.inputs import sentences
from e2bstat.inputs.columns import (
    Column,
    Factor,
    as_numbers,
    is_missing,
    missing_rows,
    read_column,
    read_exactly,
    read_factor,
    rounded,
)
from e2bstat.inputs.containers import Vector, shared_index
from e2bstat.inputs.event import read_outcome
from e2bstat.inputs.formula.expressions import evaluate, makes_factor
from e2bstat.inputs.formula.syntax import Node
from e2bstat.inputs.formula.terms import Recipe
from e2bstat.inputs.limits import check_columns
from e2bstat.inputs.roles import role_of
from e2bstat.inputs.table import Table
from e2bstat.rows.blocks import Array


@dataclass(frozen=True)
class Reading:
    """Values may be infinite, or missing if the recipe keeps gaps. Factors have their own levels."""

    dose: Array
    outcome: Column | None
    variables: Mapping[Node, Column]  # empty when there is a matrix
    matrix: Array | None
    roles: Mapping[str, Column]
    role_columns: Mapping[str, str]
    labels: pd.Index | None  # of all the input's rows
    positions: Array | None  # of these rows in the input; None if they are all of it
    missing: Mapping[str, int]
    dropped: int  # for missing values, among the rows of the subset
    outside: int = 0  # of the subset

    @property
    def index(self) -> pd.Index | None:
        return _index(self.labels, self.positions)

    def by_variable(self, recipe: Recipe) -> "Reading":
        """With any `matrix` as `variables`, so that partitions with and without gaps are coded alike."""
        if self.matrix is None:
            return self
        columns = np.asarray(self.matrix.T, float)
        return replace(self, variables=dict(zip(recipe.variables, columns, strict=True)), matrix=None)

    def take(self, rows: Array) -> "Reading":
        """The rows where the mask is true."""
        return replace(
            self,
            dose=self.dose[rows],
            outcome=None if self.outcome is None else self.outcome[rows],
            variables={variable: values[rows] for variable, values in self.variables.items()},
            matrix=None if self.matrix is None else self.matrix[rows],
            roles={role: values[rows] for role, values in self.roles.items()},
            positions=np.flatnonzero(rows) if self.positions is None else self.positions[rows],
        )


def read(recipe: Recipe, table: Table) -> Reading:
    """Evaluate on all the rows, as R does, and then drop the incomplete ones with one mask."""
    nodes = recipe.others if table.matrix else (*recipe.others, *recipe.variables)
    labelled = {node for key, node in recipe.roles.items() if role_of(key).labels}
    exact = {name for node in nodes if node in labelled or makes_factor(node) for name in node.reads}
    columns = {
        name: (read_exactly if name in exact else read_column)(name, values)
        for name, values in table.columns.items()
    }
    total = rows = len(next(iter(columns.values())))
    values = _evaluated(nodes, columns, total)
    names = {**table.role_columns, **{key: node.text for key, node in recipe.roles.items()}}
    roles = {key: _role(key, names.get(key, key), given) for key, given in table.roles.items()}
    inside = _subset(roles.pop("subset"), names.get("subset", "subset")) if "subset" in roles else None
    required = _required(recipe, [*roles, *recipe.roles]) if recipe.keeps_gaps else nodes
    gaps = _gaps({node: values[node] for node in required}, columns)
    for key in (key for key in roles if role_of(key).drops):
        if (gap := missing_rows(roles[key])) is not None:
            gaps[names.get(key, key)] = gap
    matrix, kept = table.matrix.values if table.matrix else None, None
    outside = 0 if inside is None else total - int(inside.sum())
    if outside:
        gaps = {name: gap & inside for name, gap in gaps.items() if gap[inside].any()}
    if gaps or outside:
        kept = np.flatnonzero(~np.logical_or.reduce([*gaps.values(), *([] if inside is None else [~inside])]))
        values = {node: value[kept] for node, value in values.items()}
        matrix, rows = None if matrix is None else matrix[kept], len(kept)
    roles = {key: _kept(key, value, table, total, kept) for key, value in roles.items()}
    roles |= {key: _formula_role(key, node, values[node]) for key, node in recipe.roles.items()}
    dose = _numbers(recipe.dose, values[recipe.dose])
    outcome = None if recipe.outcome is None else _outcome(recipe.outcome, values[recipe.outcome])
    variables = {} if table.matrix else {node: rounded(values[node]) for node in recipe.variables}
    missing = {name: int(gap.sum()) for name, gap in gaps.items()}
    dropped = total - outside - rows
    return Reading(
        dose, outcome, variables, matrix, roles, names, table.index, kept, missing, dropped, outside
    )


def _required(recipe: Recipe, roles: Iterable[str]) -> tuple[Node, ...]:
    """What a row must have even where gaps are kept."""
    needs_outcome = any(role_of(key).needs_outcome for key in roles)
    return recipe.others if needs_outcome else (recipe.dose, *recipe.roles.values())


def _evaluated(nodes: Iterable[Node], columns: Mapping[str, Column], rows: int) -> dict[Node, Column]:
    values, count = {}, 0
    for node in nodes:
        value = values[node] = evaluate(node, columns, rows)
        if not isinstance(value, Factor) and value.ndim > 1:
            check_columns(count := count + value.shape[1], "The bases in the formula")
    return values


def _gaps(values: Mapping[Node, Column], columns: Mapping[str, Column]) -> dict[str, Array]:
    """The rows where a variable is missing, under the column that caused it, or else under its own name."""
    gaps: dict[str, Array] = {}
    for node, value in values.items():
        if (gap := missing_rows(value)) is None:
            continue
        causes = {name: gap & is_missing(columns[name]) for name in node.reads}
        if (own := gap & ~np.logical_or.reduce(list(causes.values()))).any():
            causes[node.text] = own
        gaps |= {name: gaps.get(name, False) | rows for name, rows in causes.items() if rows.any()}
    return gaps


def _subset(values: Column, name: str) -> Array:
    """As in R, a row for which the mask is missing is left out."""
    assert not isinstance(values, Factor)
    if (other := values[(values != 0) & (values != 1) & ~np.isnan(values)]).size:
        raise ValueError(
            f"subset must be true or false for each row, but {name!r} holds {other[0]:g}. Pass a mask, such "
            'as data["age"] >= 20.'
        )
    return values == 1


def _index(labels: pd.Index | None, positions: Array | None) -> pd.Index | None:
    """Positions stand in for labels, so that users can always tell which rows were kept."""
    if positions is None:
        return labels
    return pd.Index(positions) if labels is None else labels[positions]


def _outcome(node: Node, given: Column) -> Column:
    values = read_outcome(node.text, given)
    return values if isinstance(values, Factor) else _numbers(node, values)


def _numbers(node: Node, given: Column) -> Array:
    values = as_numbers(node.text, given)
    if values.ndim > 1:
        raise ValueError(sentences.several_columns(node.text))
    return values if values.flags.owndata else values.copy()


def _role(key: str, name: str, given: Vector) -> Column:
    return read_factor(name, given) if role_of(key).labels else as_numbers(name, read_column(name, given))


def _formula_role(key: str, node: Node, values: Column) -> Column:
    if not role_of(key).labels:
        return _numbers(node, values)
    return values if isinstance(values, Factor) else read_factor(node.text, _numbers(node, values))


def _kept(key: str, values: Column, table: Table, total: int, kept: Array | None) -> Column:
    if key == "weights":  # Finished weights may come from a fit that has dropped the same rows.
        given = table.roles[key]
        if kept is not None and len(given) == len(kept):
            shared_index({"the rows kept": _index(table.index, kept), key: given})
            return values
        shared_index({"the data": range(total) if table.index is None else table.index, key: given})
    return values if kept is None else values[kept]
