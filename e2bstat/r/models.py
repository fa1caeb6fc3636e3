"""Fits of variables that R has evaluated. They are coded and checked as those of a Python formula are."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from e2bstat.balance_model import fit_balance
from e2bstat.dose_response import fit_curve
from e2bstat.inputs.checks import whole
from e2bstat.inputs.formula.categories import texts
from e2bstat.inputs.formula.curves import CurveOptions, placed
from e2bstat.inputs.formula.syntax import Evaluated, Node
from e2bstat.inputs.formula.terms import ModelTerms, checked_k
from e2bstat.inputs.limits import MAX_DEGREE
from e2bstat.inputs.roles import ROLES
from e2bstat.inputs.source import Source
from e2bstat.learn.options import Training
from e2bstat.r.description import Handle, describe
from e2bstat.records.options import checked_family
from e2bstat.specification import Specification


def roles() -> dict[str, dict[str, Any]]:
    """What R needs to know to evaluate the options that hold a value for each row."""
    fields = ("labels", "drops", "needs_outcome", "several", "cov_key")
    return {name: {key: getattr(role, key) for key in fields} for name, role in ROLES.items()}


def fit(design: Mapping[str, Any], options: dict[str, Any], fit_options: dict[str, Any]) -> dict[str, Any]:
    """Fit what the R package's `read_model` made, and describe the result."""
    data = pd.DataFrame(_columns(design["columns"]), copy=False)
    arguments, cov_kwds = _arguments(options), _with_ints(fit_options.get("cov_kwds", {}))
    for name, columns in dict(design["roles"]).items():
        role = ROLES[name]
        target = arguments if role.cov_key is None else cov_kwds
        target[role.cov_key or name] = columns if role.several or len(columns) > 1 else columns[0]
    if "weights" in arguments and arguments["method"] is None:
        arguments["method"] = data[arguments["weights"]]
    read = partial(Source.from_evaluated, _recipe(design), data, dict(design["missing"]), design["dropped"])
    specification = Specification.of(read, arguments | {"missing": "keep" if design["keep"] else "raise"})
    solve = fit_balance if design["outcome"] is None else fit_curve
    if "stages" in fit_options:
        fit_options["stages"] = tuple(map(_columns, fit_options["stages"]))
    try:
        return describe(solve(specification, **_with_ints(fit_options) | {"cov_kwds": _columns(cov_kwds)}))
    finally:
        if cov_kwds.get("n_jobs", 1) != 1:
            _stop_workers()


def _arguments(options: Mapping[str, Any]) -> dict[str, Any]:
    """The model's arguments, with R's families, training options and fitted weights as Python's objects."""
    arguments = _with_ints(options)
    if isinstance(method := arguments.get("method"), Handle):
        arguments["method"] = method.results
    if isinstance(family := arguments.get("family"), dict):
        arguments["family"] = checked_family(**family)
    if isinstance(changes := arguments.get("training"), dict):
        start = Training.as_published() if changes.pop("published") else Training()
        arguments["training"] = replace(start, **_with_ints(changes))
    return arguments


def _stop_workers() -> None:
    """R exits without Python's clean-up, and joblib would then warn of leaks."""
    from joblib.executor import MemmappingExecutor
    from joblib.externals.loky import get_reusable_executor

    if isinstance(workers := get_reusable_executor(reuse=True), MemmappingExecutor):
        workers.terminate(kill_workers=True)


def _recipe(design: Mapping[str, Any]) -> ModelTerms:
    """The parsed formula that Python would have made, over the variables that R has evaluated."""
    variables = {}
    for name, variable in design["variables"].items():
        evaluated = Evaluated(tuple(variable["columns"]), tuple(variable["uses"]), variable["declared"])
        variables[name] = Node("evaluated", evaluated, text=name)
    terms = tuple(tuple(variables[name] for name in term) for term in design["terms"])
    outcome, dose = variables.get(design["outcome"]), variables[design["dose"]]
    return ModelTerms(outcome, dose, terms, _curve_options(design))


def _curve_options(design: Mapping[str, Any]) -> CurveOptions:
    """The formula's curve. "chosen" is a call of s(k=), ns(), bs() or cut(), from R's `chosen_arguments`."""
    kind, degree = design["curve"], whole("The degree of poly()", _with_ints(design)["degree"], 1, MAX_DEGREE)
    if not design["chosen"]:
        return CurveOptions(kind, degree)
    text, arguments = design["chosen"]["text"], _with_ints(design["chosen"]["arguments"])
    if kind == "spline":
        return CurveOptions(k=checked_k(arguments.get("k")))
    if kind == "cut":
        return placed(kind, text, arguments | {"labels": texts(arguments["labels"])})
    return placed(kind, text, arguments | {"knots": np.array(arguments["knots"], float)})


def _columns(columns: Mapping[str, Any]) -> dict[str, Any]:
    return {name: _values(values) for name, values in columns.items()}


def _values(values: Any) -> Any:
    """A column from R's `for_python`, which sends factors as codes and 64-bit integers as digits."""
    if not isinstance(values, Mapping):
        return values
    if "digits" in values:
        return np.array([int(digits) if digits else None for digits in values["digits"]], dtype=object)
    categories = pd.Categorical.from_codes(np.maximum(values["codes"], 0) - 1, values["levels"])
    return np.asarray(categories, dtype=object) if values["text"] else categories


def _with_ints(options: Any) -> dict[str, Any]:
    """The options with whole numbers as ints, since R's 200 arrives as 200.0."""
    return {
        name: int(value) if isinstance(value, float) and value.is_integer() else value
        for name, value in dict(options).items()
    }
