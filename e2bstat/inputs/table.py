"""The raw columns that a model uses, in one form whether they came as arrays or as a formula with a frame.

`arguments` maps each argument's name ("data", "treatment", "sample_weights" and so on) to its value.
"""

import itertools
import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from e2bstat.inputs import columnar, containers, sentences
from e2bstat.inputs.containers import Vector, require_columns
from e2bstat.inputs.formula.expressions import least_width
from e2bstat.inputs.formula.labels import columns_named, combined_labels
from e2bstat.inputs.formula.syntax import column
from e2bstat.inputs.formula.terms import ModelTerms
from e2bstat.inputs.limits import check_columns
from e2bstat.inputs.matrix import Matrix
from e2bstat.inputs.messages import shown
from e2bstat.inputs.roles import role_name, roles_among


@dataclass(frozen=True)
class Table:
    """The columns that a model uses, all of one length, before any is checked."""

    columns: Mapping[str, Vector]
    matrix: Matrix | None  # all the confounders, if they are finite numbers that need no coding
    roles: Mapping[str, Vector]  # by key; those that the formula gives are in `ModelTerms`
    role_columns: Mapping[str, str]  # the column's name, for the roles given by name
    index: pd.Index | None


@dataclass(frozen=True)
class Confounders:
    """The `confounders` argument of the array interface."""

    names: list[str]
    values: Matrix | pd.DataFrame  # a matrix if all are finite numbers
    rows: pd.Index | range  # their labels, or their positions if they have none

    @classmethod
    def of(cls, given: Any) -> "Confounders":
        """From a frame, a dict of columns, a matrix or one vector."""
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
            matrix = Matrix.of(array) if array.dtype.kind in "fiub" else None
            return cls(names, matrix or pd.DataFrame(array, columns=names, copy=True), range(len(array)))
        frame = containers.copy_frame("confounders", given)
        names = confounder_names(frame.columns)
        columns = containers.column_names(frame)
        containers.labels_of(frame, columns)  # refuses a name that occurs twice
        if not isinstance(frame, pd.DataFrame) or any(isinstance(x, pd.ArrowDtype) for x in frame.dtypes):
            frame = pd.DataFrame(containers.columns_of(frame, columns), copy=False)
        frame = frame.set_axis(names, axis=1)
        matrix = Matrix.of(frame.to_numpy(np.float64)) if containers.all_numeric(frame.dtypes) else None
        rows = frame.index if isinstance(given, pd.DataFrame) else range(len(frame))
        return cls(names, matrix or frame, rows)

    def series(self, name: str) -> pd.Series:
        """One column, without a copy."""
        data = self.values
        values = data.values[:, self.names.index(name)] if isinstance(data, Matrix) else data[name].array
        return pd.Series(values, self.rows, name=name, copy=False)

    def spot_check(self) -> None:
        """Refuse a shared array that was refilled, rescaled or reordered, by reading a sixteenth of it."""
        if isinstance(self.values, Matrix):
            self.values.require_unchanged(every=16)


def confounder_names(labels: Any) -> list[str]:
    """The labels as text. Columns that are merely numbered are called x1, x2 and so on."""
    check_columns(len(labels), "confounders, read as (rows, columns),")
    if list(labels) == list(range(len(labels))):
        return [f"x{position + 1}" for position in range(len(labels))]
    return [str(label) for label in labels]


def snapshot(arguments: Mapping[str, Any], has_frame: bool = False) -> dict[str, Any]:
    """Copies of the arguments, safe from later changes. Text that names a column stays text."""
    copies: dict[str, Any] = {}
    for option, given in arguments.items():
        if option == "confounders":
            copies[option] = Confounders.of(given)
        elif option == "data":
            copies[option] = containers.copy_frame(option, given)
        elif isinstance(given, str) and (has_frame or "data" in arguments or option == "modifier"):
            copies[option] = given
        else:
            copies[option] = containers.copy_vector(option, given)
    return copies


def array_terms(given: Mapping[str, Any], names: list[str], needs_columns: bool) -> ModelTerms:
    """The terms for arrays: one for each column. A Series lends its name, unless that is taken."""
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
    terms = tuple((column(name),) for name in names)
    return ModelTerms(responses.get("outcome"), responses["treatment"], terms)


def formula_terms(formula: ModelTerms, arguments: Mapping[str, Any]) -> ModelTerms:
    """Expand a formula against the columns of `arguments["data"]`."""
    available = containers.column_names(arguments["data"])
    check_names(formula, arguments)
    reserved = {name for names in option_columns(arguments).values() for name in names}
    model = formula.expand([name for name in available if name not in reserved], arguments)
    check_columns(sum(math.prod(map(least_width, term)) for term in model.terms), "The terms of the formula")
    for variable in model.variables:
        if variable.text.startswith("Unnamed: ") and variable.text not in formula.written:
            raise ValueError(
                f". takes in {shown(variable.text)}, a column that had no name in its file. Read the file "
                "with index_col=0 if it numbers the rows, or drop the column."
            )
    return model


def check_names(formula: ModelTerms, arguments: Mapping[str, Any]) -> None:
    """Refuse a name that is not a column, and a role given both in the formula and as an option."""
    for key in formula.roles.keys() & arguments.keys():
        raise ValueError(sentences.given_twice(role_name(key)))
    available = containers.column_names(arguments["data"])
    misread = len(available) == 1 or any(label.startswith("Unnamed: ") for label in available[1:])
    hint = " If these are not the file's names, read it with another sep= or skiprows=." * misread
    for option, names in {"The formula": formula.written, **option_columns(arguments)}.items():
        require_columns(names, available, option, hint)


def option_columns(arguments: Mapping[str, Any]) -> dict[str, tuple[str, ...]]:
    """The columns of `arguments["data"]` behind each option that was given as text."""
    available = containers.column_names(arguments["data"])
    texts = {key: value for key, value in arguments.items() if isinstance(value, str)}
    return {key: columns_named(key, text, available) for key, text in texts.items()}


def needed_columns(model: ModelTerms, arguments: Mapping[str, Any]) -> list[str]:
    """The names of the data's columns that the model or an option uses, each once."""
    in_formula = [name for node in (*model.variables, *model.others) for name in node.reads]
    return list(dict.fromkeys(itertools.chain(in_formula, *option_columns(arguments).values())))


def tabulate(model: ModelTerms, arguments: Mapping[str, Any]) -> Table:
    """The table of the arguments that `snapshot` returned."""
    return _frame_table(model, arguments) if "data" in arguments else _array_table(model, arguments)


def _array_table(model: ModelTerms, arguments: Mapping[str, Any]) -> Table:
    confounders: Confounders = arguments["confounders"]
    values, roles = confounders.values, roles_among(arguments)
    if isinstance(name := roles.get("modifier"), str):  # the name of a confounder
        require_columns([name], confounders.names, "modifier")
        roles["modifier"] = confounders.series(name).copy()
    vectors = {key: x for key, x in arguments.items() if not isinstance(x, str | Confounders)}
    vectors.pop("weights", None)  # which may be of the complete rows alone
    index = containers.shared_index({**vectors, "confounders": confounders.rows})
    columns = {model.dose.text: arguments["treatment"]}
    if model.outcome is not None:
        columns[model.outcome.text] = arguments["outcome"]
    reported = [key for key in roles if role_name(key) in ("absorb", "event", "exposure", "modifier")]
    names = {key: name for key in reported if isinstance(name := getattr(roles[key], "name", None), str)}
    if isinstance(values, Matrix):
        return Table(columns, values, roles, names, index)
    return Table(columns | dict(values.items()), None, roles, names, index)


def _frame_table(model: ModelTerms, arguments: Mapping[str, Any]) -> Table:
    data = arguments["data"]
    columns = containers.columns_of(data, needed_columns(model, arguments))
    roles = roles_among(arguments)
    role_columns = {role: value for role, value in roles.items() if isinstance(value, str)}
    vectors = {role: value for role, value in roles.items() if role != "weights" and role not in role_columns}
    containers.shared_index({"data": containers.row_labels(data), **vectors})
    for role, names in option_columns(arguments).items():
        roles[role] = combined_labels(role, names, columns)
    matrix = None
    if model.terms and all(len(term) == 1 and term[0].is_column for term in model.terms):
        plain = [columns[variable.text] for variable in model.variables]
        if containers.all_numeric(values.dtype for values in plain):
            matrix = Matrix.of(np.stack(plain, dtype=np.float64).T, owned=True)
    index = data.index if isinstance(data, pd.DataFrame) else pd.RangeIndex(len(data))
    return Table(columns, matrix, roles, role_columns, index)


def check_same_names(arguments: Mapping[str, Any]) -> None:
    """Refuse an outcome or dose that is a monotone transform of the confounder whose name it has.

    The name alone proves nothing: `frame.age + noise` is still called "age".
    """
    confounders: Confounders = arguments["confounders"]
    for option in ("outcome", "treatment"):
        series = arguments.get(option)
        if not isinstance(series, pd.Series) or series.name not in confounders.names:
            continue
        if _same_or_reversed_ranks(series, confounders.series(series.name)):
            raise ValueError(
                f"The {option} {shown(series.name)} is among the confounders. Drop it from them."
            )


def _same_or_reversed_ranks(x: pd.Series, y: pd.Series) -> bool:
    """Whether numeric `x` is a monotone function of `y` that is not constant, judged on about 1,000 rows."""
    x, y = (series.iloc[:: max(1, len(x) // 1000)] for series in (x, y))
    if x.dtype.kind not in "fiub" or y.dtype.kind not in "fiub" or x.nunique() < 2:
        return False
    ranks = [r.to_numpy(float, na_value=np.nan) for r in (y.rank(), x.rank(), x.rank(ascending=False))]
    return any(np.array_equal(ranks[0], other, equal_nan=True) for other in ranks[1:])
