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
from e2bstat.inputs.formula.terms import Recipe, checked_k
from e2bstat.inputs.limits import MAX_DEGREE
from e2bstat.inputs.roles import ROLES
from e2bstat.inputs.source import Source
from e2bstat.learn.options import Training
from e2bstat.r.description import Handle, describe
from e2bstat.records.options import checked_family
from e2bstat.specification import Specification


def roles() -> dict[str, dict[str, Any]]:
    """What R needs to know to evaluate the options that hold a value for each row."""
    wanted = ("labels", "drops", "needs_outcome", "several", "cov_key")
    return {name: {each: getattr(role, each) for each in wanted} for name, role in ROLES.items()}


def fit(design: Mapping[str, Any], options: dict[str, Any], fit_options: dict[str, Any]) -> dict[str, Any]:
    """Fit what the R package's `read_model` made, and describe the result."""
    data = pd.DataFrame(_columns(design["columns"]), copy=False)
    arguments, cov_kwds = _arguments(options), _whole(fit_options.get("cov_kwds", {}))
    for name, columns in dict(design["roles"]).items():
        key = ROLES[name].cov_key
        (arguments if key is None else cov_kwds)[key or name] = (
            columns if ROLES[name].several or len(columns) > 1 else columns[0]
        )
    if "weights" in arguments and arguments["method"] is None:
        arguments["method"] = data[arguments["weights"]]
    read = partial(Source.from_evaluated, _recipe(design), data, dict(design["missing"]), design["dropped"])
    specification = Specification.of(read, arguments | {"missing": "keep" if design["keep"] else "raise"})
    solve = fit_balance if design["outcome"] is None else fit_curve
    if "stages" in fit_options:
        fit_options["stages"] = tuple(map(_columns, fit_options["stages"]))
    try:
        return describe(solve(specification, **_whole(fit_options) | {"cov_kwds": _columns(cov_kwds)}))
    finally:
        if cov_kwds.get("n_jobs", 1) != 1:
            _stop_workers()


def _arguments(options: Mapping[str, Any]) -> dict[str, Any]:
    """R's options as Python's."""
    arguments = _whole(options)
    if isinstance(method := arguments.get("method"), Handle):
        arguments["method"] = method.results
    if isinstance(family := arguments.get("family"), dict):
        arguments["family"] = checked_family(**family)
    if isinstance(changes := arguments.get("training"), dict):
        start = Training.as_published() if changes.pop("published") else Training()
        arguments["training"] = replace(start, **_whole(changes))
    return arguments


def _stop_workers() -> None:
    """R exits without Python's clean-up, and joblib would then warn of leaks."""
    from joblib.executor import MemmappingExecutor
    from joblib.externals.loky import get_reusable_executor

    if isinstance(workers := get_reusable_executor(reuse=True), MemmappingExecutor):
        workers.terminate(kill_workers=True)


def _recipe(design: Mapping[str, Any]) -> Recipe:
    variables = {
        name: Node(
            "evaluated", Evaluated(tuple(each["columns"]), tuple(each["uses"]), each["declared"]), text=name
        )
        for name, each in design["variables"].items()
    }
    degree = whole("The degree of poly()", _whole(design)["degree"], 1, MAX_DEGREE)
    return Recipe(
        variables.get(design["outcome"]),
        variables[design["dose"]],
        tuple(tuple(variables[name] for name in term) for term in design["terms"]),
        _chosen(design["curve"], **design["chosen"])
        if design["chosen"]
        else CurveOptions(design["curve"], degree),
    )


def _chosen(kind: str, text: str, arguments: Mapping[str, Any]) -> CurveOptions:
    """From the R package's `chosen_arguments`."""
    given = _whole(arguments)
    if kind == "spline":
        return CurveOptions(k=checked_k(given.get("k")))
    if kind == "cut":
        return placed(kind, text, given | {"labels": texts(given["labels"])})
    return placed(kind, text, given | {"knots": np.array(given["knots"], float)})


def _columns(sent: Mapping[str, Any]) -> dict[str, Any]:
    return {name: _values(values) for name, values in sent.items()}


def _values(values: Any) -> Any:
    if not isinstance(values, Mapping):
        return values
    if "digits" in values:
        return np.array([int(digits) if digits else None for digits in values["digits"]], dtype=object)
    categories = pd.Categorical.from_codes(np.maximum(values["codes"], 0) - 1, values["levels"])
    return np.asarray(categories, dtype=object) if values["text"] else categories


def _whole(options: Any) -> dict[str, Any]:
    """R's 200 arrives as 200.0."""
    return {
        name: int(value) if isinstance(value, float) and value.is_integer() else value
        for name, value in dict(options).items()
    }
