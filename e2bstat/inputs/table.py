"""The user's input in one form, whether it came as arrays or as a formula with a frame.

`pieces` maps each argument's name ("data", "treatment", "sample_weights" and so on) to its value.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from e2bstat.inputs import columnar, containers, sentences
from e2bstat.inputs.containers import Vector
from e2bstat.inputs.formula.expressions import width
from e2bstat.inputs.formula.labels import columns_named, combined
from e2bstat.inputs.formula.syntax import column
from e2bstat.inputs.formula.terms import Formula, Recipe
from e2bstat.inputs.limits import check_columns
from e2bstat.inputs.matrix import Matrix
from e2bstat.inputs.messages import shown
from e2bstat.inputs.roles import absorbs, role_keys, role_name


@dataclass(frozen=True)
class Table:
    """The columns that a recipe uses, all of one length, before any is checked."""

    columns: Mapping[str, Vector]
    matrix: Matrix | None  # all the confounders, in place of their columns, when they need no work
    roles: Mapping[str, Vector]  # by key; those that the formula gives are in the recipe
    role_columns: Mapping[str, str]  # the column's name, for the roles given by name
    index: pd.Index | None


@dataclass(frozen=True)
class Confounders:
    """The `confounders` argument."""

    names: list[str]
    values: Matrix | pd.DataFrame
    index: pd.Index | None

    @classmethod
    def hold(cls, given: Any) -> "Confounders":
        given = columnar.as_pandas(given)
        if isinstance(given, pd.api.extensions.ExtensionArray | pd.CategoricalIndex):
            given = {0: given}
        if isinstance(given, pd.Series):
            given = given.to_frame()
        if not containers.is_frame(given):
            array = containers.as_array("confounders", given)
            if array.ndim not in (1, 2):
                raise ValueError(f"confounders must have shape (rows, columns), not {array.shape}.")
            array = array[:, None] if array.ndim == 1 else array
            names = confounder_names(range(array.shape[1]))
            matrix = Matrix.hold(array) if array.dtype.kind in "fiub" else None
            return cls(names, matrix or pd.DataFrame(array, columns=names, copy=True), None)
        frame = containers.hold_frame("confounders", given)
        names = confounder_names(frame.columns)
        columns = containers.column_names(frame)
        containers.labels_of(frame, columns)
        if not isinstance(frame, pd.DataFrame) or columnar.has_arrow(frame):
            frame = pd.DataFrame(containers.columns_of(frame, columns), copy=False)
        frame = frame.set_axis(names, axis=1)
        matrix = Matrix.hold(frame.to_numpy(np.float64)) if containers.is_plain(frame.dtypes) else None
        return cls(names, matrix or frame, frame.index if isinstance(given, pd.DataFrame) else None)

    def spot_check(self) -> None:
        """Refuse a borrowed array that was refilled, rescaled or reordered, at a fraction of a pass."""
        if isinstance(self.values, Matrix):
            self.values.require_unchanged(every=16)


def confounder_names(labels: Any) -> list[str]:
    """Columns that are merely numbered are called x1, x2 and so on."""
    check_columns(len(labels), "confounders, read as (rows, columns),")
    if list(labels) == list(range(len(labels))):
        return [f"x{position + 1}" for position in range(len(labels))]
    return [str(label) for label in labels]


def hold_pieces(pieces: Mapping[str, Any], has_frame: bool = False) -> dict[str, Any]:
    """Take the arguments into our keeping. With a frame, text names one of its columns."""
    held: dict[str, Any] = {}
    for option, given in pieces.items():
        if option == "confounders":
            held[option] = Confounders.hold(given)
        elif option == "data":
            held[option] = containers.hold_frame(option, given)
        elif isinstance(given, str) and (has_frame or "data" in pieces):
            held[option] = given
        else:
            held[option] = containers.hold_vector(option, given)
    return held


def array_recipe(given: Mapping[str, Any], names: list[str], needs_columns: bool) -> Recipe:
    """One term for each column. A Series lends its name, unless that is taken."""
    if needs_columns and not names:
        trial = ", or None if the dose was assigned at random" * ("outcome" in given)
        raise ValueError(f"confounders has no columns. Give at least one{trial}.")
    taken = set(names)
    responses = {}
    for option, default in (("treatment", "dose"), ("outcome", "time" if "event" in given else "outcome")):
        if option not in given:
            continue
        # Dask arrays have a name too, which means nothing to the user.
        name = None if hasattr(given[option], "chunks") else getattr(given[option], "name", None)
        name = name if isinstance(name, str) and name and name not in taken else default
        while name in taken:
            name += "_"
        taken.add(name)
        responses[option] = column(name)
    return Recipe(responses.get("outcome"), responses["treatment"], tuple((column(name),) for name in names))


def formula_recipe(formula: Formula, pieces: Mapping[str, Any]) -> Recipe:
    """Expand a formula against the columns of `pieces["data"]`."""
    available = containers.column_names(pieces["data"])
    check_names(formula, pieces)
    reserved = {name for names in option_columns(pieces).values() for name in names}
    recipe = formula.recipe([name for name in available if name not in reserved], pieces)
    check_columns(sum(math.prod(map(width, term)) for term in recipe.terms), "The terms of the formula")
    for variable in recipe.variables:
        if variable.text.startswith("Unnamed: ") and variable.text not in formula.tree.uses:
            raise ValueError(
                f". takes in {shown(variable.text)}, a column that had no name in its file. Read the file "
                "with index_col=0 if it numbers the rows, or drop the column."
            )
    return recipe


def check_names(formula: Formula, pieces: Mapping[str, Any]) -> None:
    """Refuse a name that is not a column."""
    for key in formula.roles.keys() & pieces.keys():
        raise ValueError(sentences.given_twice(role_name(key)))
    available = containers.column_names(pieces["data"])
    named = [("The formula", name) for name in formula.tree.uses]
    named += [(option, name) for option, names in option_columns(pieces).items() for name in names]
    known = set(available)
    for option, name in named:
        if name not in known:
            misread = len(available) == 1 or any(label.startswith("Unnamed: ") for label in available[1:])
            hint = " If these are not the file's names, read it with another sep= or skiprows=." * misread
            raise ValueError(sentences.no_column(name, available, option) + hint)


def option_columns(pieces: Mapping[str, Any]) -> dict[str, tuple[str, ...]]:
    """The columns of `pieces["data"]` behind each option that was given as text."""
    available = containers.column_names(pieces["data"])
    return {key: columns_named(key, text, available) for key, text in pieces.items() if isinstance(text, str)}


def needed_columns(recipe: Recipe, pieces: Mapping[str, Any]) -> list[str]:
    used = [name for node in (*recipe.variables, *recipe.others) for name in node.reads]
    return list(
        dict.fromkeys([*used, *(name for names in option_columns(pieces).values() for name in names)])
    )


def tabulate(recipe: Recipe, pieces: Mapping[str, Any]) -> Table:
    """The table of pieces that `hold_pieces` returned."""
    return _frame_table(recipe, pieces) if "data" in pieces else _array_table(recipe, pieces)


def _array_table(recipe: Recipe, pieces: Mapping[str, Any]) -> Table:
    confounders: Confounders = pieces["confounders"]
    values = confounders.values
    vectors = {option: part for option, part in pieces.items() if option not in ("confounders", "weights")}
    rows = values.values if isinstance(values, Matrix) else range(len(values))
    labelled = rows if confounders.index is None else confounders.index
    index = containers.shared_index({**vectors, "confounders": labelled})
    columns = {recipe.dose.text: pieces["treatment"]}
    if recipe.outcome is not None:
        columns[recipe.outcome.text] = pieces["outcome"]
    roles = {role: pieces[role] for role in role_keys(pieces)}
    reported = [key for key in roles if absorbs([key]) or key in ("event", "exposure")]
    named = {key: getattr(roles[key], "name", None) for key in reported}
    names = {key: name for key, name in named.items() if isinstance(name, str)}
    if isinstance(values, Matrix):
        return Table(columns, values, roles, names, index)
    return Table(columns | dict(values.items()), None, roles, names, index)


def _frame_table(recipe: Recipe, pieces: Mapping[str, Any]) -> Table:
    data = pieces["data"]
    index = data.index if isinstance(data, pd.DataFrame) else pd.RangeIndex(len(data))
    columns = containers.columns_of(data, needed_columns(recipe, pieces))
    role_columns = {role: value for role, value in pieces.items() if isinstance(value, str)}
    roles = {role: pieces[role] for role in role_keys(pieces)}
    vectors = {role: value for role, value in roles.items() if role != "weights" and role not in role_columns}
    containers.shared_index(
        {"data": index if isinstance(data, pd.DataFrame) else range(len(data)), **vectors}
    )
    roles |= {role: combined(role, names, columns) for role, names in option_columns(pieces).items()}
    matrix = None
    if recipe.terms and all(len(term) == 1 and term[0].is_column for term in recipe.terms):
        plain = [columns[variable.text] for variable in recipe.variables]
        if containers.is_plain(values.dtype for values in plain):
            matrix = Matrix.hold(np.stack(plain, dtype=np.float64).T, owned=True)
    needed = recipe.others if matrix else (*recipe.others, *recipe.variables)
    return Table(
        {name: columns[name] for node in needed for name in node.reads}, matrix, roles, role_columns, index
    )


def check_namesakes(pieces: Mapping[str, Any]) -> None:
    """Refuse an outcome or dose that is a monotone transform of the confounder whose name it has.

    The name alone proves nothing: `frame.age + noise` is still called "age".
    """
    confounders: Confounders = pieces["confounders"]
    for option in ("outcome", "treatment"):
        series = pieces.get(option)
        if not isinstance(series, pd.Series) or series.name not in confounders.names:
            continue
        values = confounders.values
        frame = pd.DataFrame(values.values, copy=False) if isinstance(values, Matrix) else values
        step = max(1, len(series) // 1000)
        namesake = frame.iloc[::step, confounders.names.index(series.name)]
        ranks = namesake.rank().to_numpy(float, na_value=np.nan) if namesake.dtype.kind in "fiub" else None
        own = series.iloc[::step]
        if (
            ranks is not None
            and own.dtype.kind in "fiub"
            and own.nunique() > 1
            and any(
                np.array_equal(ranks, own.rank(ascending=up).to_numpy(float, na_value=np.nan), equal_nan=True)
                for up in (True, False)
            )
        ):
            raise ValueError(
                f"The {option} {shown(series.name)} is among the confounders. Drop it from them."
            )
