"""The model frame, as in R: each variable of the model evaluated, on the rows that are kept."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from e2bstat.inputs import sentences
from e2bstat.inputs.binary_outcome import read_outcome
from e2bstat.inputs.columns import (
    Column,
    Factor,
    as_numbers,
    integers_to_floats,
    is_missing,
    missing_rows,
    read_column,
    read_factor,
    read_lossless,
)
from e2bstat.inputs.containers import Vector, shared_index
from e2bstat.inputs.formula.expressions import evaluate, makes_factor
from e2bstat.inputs.formula.syntax import Node
from e2bstat.inputs.formula.terms import ModelTerms
from e2bstat.inputs.limits import check_columns
from e2bstat.inputs.matrix import Matrix
from e2bstat.inputs.roles import role_of
from e2bstat.inputs.table import Table, tabulate
from e2bstat.rows.blocks import Array


@dataclass(frozen=True)
class ModelFrame:
    """Not yet validated: values may be infinite, or missing under missing="keep"."""

    dose: Array
    outcome: Column | None
    variables: Mapping[Node, Column]  # empty when there is a matrix
    matrix: Matrix | None  # the confounders, if they need no coding
    roles: Mapping[str, Column]  # weights, clusters and so on, by key
    role_columns: Mapping[str, str]  # the column's name, for the roles that have one
    labels: pd.Index | None  # of all the input's rows
    positions: Array | None  # of these rows in the input; None if they are all of it
    missing: Mapping[str, int]  # missing values by column, in the rows dropped
    dropped: int  # rows of the subset that were dropped for missing values
    excluded: int  # rows that `subset` left out

    @property
    def index(self) -> pd.Index | None:
        """The labels of the rows kept."""
        return _index(self.labels, self.positions)

    def by_variable(self, model: ModelTerms) -> "ModelFrame":
        """With any `matrix` split into `variables`, so that complete and incomplete partitions agree."""
        if self.matrix is None:
            return self
        columns = np.asarray(self.matrix.values.T, float)
        return replace(self, variables=dict(zip(model.variables, columns, strict=True)), matrix=None)

    def take(self, rows: Array) -> "ModelFrame":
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


def model_frame(model: ModelTerms, arguments: Mapping[str, Any]) -> ModelFrame:
    """Evaluate the variables on all the rows, as R does, and then drop the incomplete rows with one mask."""
    table = tabulate(model, arguments)
    nodes = model.others if table.matrix else (*model.others, *model.variables)
    columns = _read_columns(model, nodes, table)
    total = len(next(iter(columns.values())))
    values = _evaluate_all(nodes, columns, total)
    names = {**table.role_columns, **{key: node.text for key, node in model.roles.items()}}
    roles = {key: _role(key, names.get(key, key), given) for key, given in table.roles.items()}

    excluded = _excluded(roles.pop("subset", np.empty(0)), names.get("subset", "subset"))  # may be empty
    required = _required(model, [*roles, *model.roles]) if model.missing == "keep" else nodes
    masks = _missing_by_column({node: values[node] for node in required}, columns)
    for key, column in roles.items():
        if role_of(key).drops and (mask := missing_rows(column)) is not None:
            masks[names.get(key, key)] = mask
    matrix, kept = table.matrix, None
    if n_excluded := int(excluded.sum()):
        masks = {name: mask & ~excluded for name, mask in masks.items() if mask[~excluded].any()}
    if masks or n_excluded:
        kept = np.flatnonzero(~np.logical_or.reduce([*masks.values(), *([excluded] if n_excluded else [])]))
        values = {node: column[kept] for node, column in values.items()}
        matrix = None if matrix is None else matrix[kept]

    roles = {key: _kept_rows(key, column, table, total, kept) for key, column in roles.items()}
    roles |= {key: _formula_role(key, node, values[node]) for key, node in model.roles.items()}
    dose = _numbers(model.dose, values[model.dose])
    outcome = None if model.outcome is None else _outcome(model.outcome, values[model.outcome])
    variables = {} if matrix else {node: integers_to_floats(values[node]) for node in model.variables}
    missing = {name: int(mask.sum()) for name, mask in masks.items()}
    dropped = total - n_excluded - len(dose)
    return ModelFrame(
        dose, outcome, variables, matrix, roles, names, table.index, kept, missing, dropped, n_excluded
    )


def _read_columns(model: ModelTerms, nodes: Sequence[Node], table: Table) -> dict[str, Column]:
    """The columns that the variables use. Those that may become labels keep their exact values."""
    labels = {node for key, node in model.roles.items() if role_of(key).labels}
    exact = {name for node in nodes if node in labels or makes_factor(node) for name in node.reads}
    readers = {name: read_lossless if name in exact else read_column for node in nodes for name in node.reads}
    return {name: read(name, table.columns[name]) for name, read in readers.items()}


def _required(model: ModelTerms, roles: Iterable[str]) -> tuple[Node, ...]:
    """The variables that a row must have even under missing="keep"."""
    needs_outcome = any(role_of(key).needs_outcome for key in roles)
    return model.others if needs_outcome else (model.dose, *model.roles.values())


def _evaluate_all(nodes: Iterable[Node], columns: Mapping[str, Column], rows: int) -> dict[Node, Column]:
    """Each variable's values. Stops as soon as the spline and polynomial bases have too many columns."""
    values, count = {}, 0
    for node in nodes:
        value = values[node] = evaluate(node, columns, rows)
        if not isinstance(value, Factor) and value.ndim > 1:
            check_columns(count := count + value.shape[1], "The bases in the formula")
    return values


def _missing_by_column(values: Mapping[Node, Column], columns: Mapping[str, Column]) -> dict[str, Array]:
    """Masks of the rows where a variable is missing, by the column at fault, or else by the variable."""
    masks: dict[str, Array] = {}
    for node, value in values.items():
        if (missing := missing_rows(value)) is None:
            continue
        causes = {name: missing & is_missing(columns[name]) for name in node.reads}
        if (introduced := missing & ~np.logical_or.reduce(list(causes.values()))).any():
            causes[node.text] = introduced
        masks |= {name: masks.get(name, False) | rows for name, rows in causes.items() if rows.any()}
    return masks


def _excluded(values: Column, name: str) -> Array:
    """A mask of the rows that `subset` leaves out. As in R, these include the rows where it is missing."""
    assert not isinstance(values, Factor)
    if (other := values[(values != 0) & (values != 1) & ~np.isnan(values)]).size:
        raise ValueError(
            f"subset must be true or false for each row, but {name!r} holds {other[0]:g}. Pass a mask, such "
            'as data["age"] >= 20.'
        )
    return values != 1


def _index(labels: pd.Index | None, positions: Array | None) -> pd.Index | None:
    """The labels at these positions. Without labels the positions serve, to show which rows were kept."""
    if positions is None:
        return labels
    return pd.Index(positions) if labels is None else labels[positions]


def _outcome(node: Node, given: Column) -> Column:
    values = read_outcome(node.text, given)
    return values if isinstance(values, Factor) else _numbers(node, values)


def _numbers(node: Node, given: Column) -> Array:
    """The variable as a vector of floats that owns its memory."""
    values = as_numbers(node.text, given)
    if values.ndim > 1:
        raise ValueError(sentences.several_columns(node.text))
    return values if values.flags.owndata else values.copy()


def _role(key: str, name: str, given: Vector) -> Column:
    """A role that was given as an option, as labels or as numbers."""
    return read_factor(name, given) if role_of(key).labels else as_numbers(name, read_column(name, given))


def _formula_role(key: str, node: Node, values: Column) -> Column:
    """A role that the formula computed, as labels or as numbers."""
    if not role_of(key).labels:
        return _numbers(node, values)
    return values if isinstance(values, Factor) else read_factor(node.text, _numbers(node, values))


def _kept_rows(key: str, values: Column, table: Table, total: int, kept: Array | None) -> Column:
    """A role's values on the rows kept."""
    if key == "weights":  # Finished weights may come from a fit that has dropped the same rows.
        given = table.roles[key]
        if kept is not None and len(given) == len(kept):
            shared_index({"the rows kept": _index(table.index, kept), key: given})
            return values
        shared_index({"the data": range(total) if table.index is None else table.index, key: given})
    return values if kept is None else values[kept]
