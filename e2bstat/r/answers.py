"""The functions behind the R package's methods. Each returns values that reticulate can convert."""

from dataclasses import asdict, is_dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from e2bstat import datasets
from e2bstat.inputs.formula import foreign
from e2bstat.r.description import Handle, balance_table_of, balances_of, describe, labels_of, rows_of
from e2bstat.r.tables import columns, summary_of
from e2bstat.results import pooling, record
from e2bstat.summaries.facts import main_terms


def call_method(name: str, results: Any, **options: Any) -> Any:
    """Call a public method of a result. A table comes back as columns, and a record as a dict."""
    value = getattr(results, name)(**options)
    if isinstance(value, pd.DataFrame | pd.Series):
        return columns(pd.DataFrame(value))
    return asdict(value) if is_dataclass(value) and not isinstance(value, type) else value


def special_functions() -> list[str]:
    """Other packages' special terms, which a formula may not call, except for `s` of the dose."""
    return [name for name in foreign.SPECIAL_TERMS | foreign.PLACED_TERMS if name not in ("offset", "Surv")]


def estimates(results: Any, kind: str, alpha: float, simultaneous: bool, **options: Any) -> dict[str, Any]:
    """The `summary_frame` of the prediction that the method `kind` returns, with any p-values."""
    prediction = getattr(results, kind)(**options)
    pvalues = None if kind == "get_prediction" else np.array(prediction.pvalues)
    clipped = np.array(prediction.clipped) if kind == "shift" else None
    return columns(prediction.summary_frame(alpha, simultaneous)) | {"pvalues": pvalues, "clipped": clipped}


def difference(results: Any, pair: list[int], **options: Any) -> dict[str, Any]:
    """The contrast between two curves of a family. See `labels_of` for `pair`."""
    first, second = labels_of(results, pair)
    return estimates(results, "difference", first=first, second=second, **options)


def curve_at(results: Any, value: float) -> dict[str, Any]:
    """The description of one curve of a family."""
    return describe(results[labels_of(results, [value])[0]])


def bare_curve_at(results: Any, value: float) -> dict[str, Any]:
    """The handle and coefficients of one curve of a family, which are enough to predict from."""
    curve = results[labels_of(results, [value])[0]]
    return {"handle": Handle(curve), "coefficients": curve.params.to_numpy(copy=True)}


def coefficients(results: Any, alpha: float) -> dict[str, Any]:
    """The table of estimates, standard errors, statistics, p-values and confidence limits."""
    parts = [results.params, results.bse, results.tvalues, results.pvalues, results.conf_int(alpha)]
    return columns(pd.concat(parts, axis=1))


def covariance(results: Any) -> Any:
    return results.cov_params().to_numpy(copy=True)


def weights(results: Any) -> Any:
    """The weights; for a pooled result, a column for each imputed data set."""
    by_imputation = [np.asarray(part.weights) for part in getattr(results, "parts", [results])]
    return np.column_stack(by_imputation) if len(by_imputation) > 1 else by_imputation[0].copy()


def outcomes(results: Any) -> Any:
    return rows_of(results)["outcome"].to_numpy(copy=True)


def effective_sizes(results: Any) -> Any:
    """The effective sample size in each imputed data set."""
    return np.array([balance.ess for balance in balances_of(results)[0]])


def weight_figures(results: Any) -> dict[str, Any]:
    """The columns of broom's `glance` for a set of weights."""
    sizes = main_terms(results.table())[["before", "after"]].abs()
    return {
        "nobs": int(results.nobs),
        "ess": float(results.ess),
        "max.weight": float(results._diagnostics.profile.largest_weight),
        "max.cor.before": float(sizes["before"].to_numpy().max(initial=0)),
        "max.cor.after": float(sizes["after"].to_numpy().max(initial=0)),
    }


def weights_se(results: Any) -> Any:
    return np.array(results.weights_se)


def balance_table(results: Any) -> dict[str, Any]:
    return columns(balance_table_of(results))


def summary(results: Any, raw: dict[str, Any] | None = None, **options: Any) -> dict[str, Any]:
    """The summary, with the untransformed dose beside a transformed one.

    `raw` has the `name` of the column behind the transformed `dose`, and the `inverse` of the transform.
    """
    original = results.summary(**options)
    tables = {caption: table.copy() for caption, table in original.tables.items()}
    for table in tables.values():
        if raw is not None and table.index.names[-1] == raw["dose"]:
            values = np.ravel(raw["inverse"](table.index.get_level_values(-1).to_numpy(float, copy=True)))
            table.insert(0, raw["name"], values, allow_duplicates=True)
    return summary_of(replace(original, tables=tables))


def sensitivity(results: Any, dose: Any, reference: Any) -> dict[str, Any]:
    """The leave-one-confounder-out analysis, with its E-value and its figure."""
    from e2bstat.r.figures import sensitivity_figure

    analysis = results.sensitivity(dose, reference)
    figure = sensitivity_figure(analysis)
    return {
        "summary": summary_of(analysis.summary()),
        "table": columns(analysis.table()),
        "e_value": asdict(analysis.e_value),
        "curves": columns(analysis.curves(figure["table"]["values"][0])),
        "figure": figure,
    }


def load(path: str) -> dict[str, Any]:
    return describe(record.load(path))


def pool(handles: list[Handle]) -> dict[str, Any]:
    return describe(pooling.pool([handle.results for handle in handles]))


def simulate(rows: Any, seed: int) -> dict[str, Any]:
    return columns(datasets.simulate(int(rows) if rows % 1 == 0 else rows, int(seed)))
