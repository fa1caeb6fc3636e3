"""What the R package's methods ask of a result."""

from dataclasses import asdict, replace
from typing import Any

import numpy as np
import pandas as pd

from e2bstat import datasets
from e2bstat.inputs.formula import foreign
from e2bstat.r.description import Handle, balance_table_of, balances_of, describe, labels_of, rows_of
from e2bstat.r.tables import columns
from e2bstat.results import pooling, record
from e2bstat.summaries.summary import Summary


def special_functions() -> list[str]:
    """The functions of other packages that no formula may call, but for the dose's own `s`."""
    return [name for name in foreign.SPECIAL_TERMS | foreign.PLACED_TERMS if name not in ("offset", "Surv")]


def estimates(results: Any, kind: str, alpha: float, simultaneous: bool, **options: Any) -> dict[str, Any]:
    """`kind` names a method that returns a prediction."""
    found = getattr(results, kind)(**options)
    pvalues = None if kind == "get_prediction" else np.array(found.pvalues)
    clipped = np.array(found.clipped) if kind == "shift" else None
    return columns(found.summary_frame(alpha, simultaneous)) | {"pvalues": pvalues, "clipped": clipped}


def difference(results: Any, pair: list[int], **options: Any) -> dict[str, Any]:
    first, second = labels_of(results, pair)
    return estimates(results, "difference", first=first, second=second, **options)


def curve_at(results: Any, value: float) -> dict[str, Any]:
    return describe(results[labels_of(results, [value])[0]])


def bare_curve_at(results: Any, value: float) -> dict[str, Any]:
    """Enough to predict from."""
    curve = results[labels_of(results, [value])[0]]
    return {"handle": Handle(curve), "coefficients": curve.params.to_numpy(copy=True)}


def best_dose(results: Any, limits: Any, **options: Any) -> dict[str, Any]:
    return asdict(results.best_dose(limits=None if limits is None else tuple(limits.tolist()), **options))


def variance_parts(results: Any, **options: Any) -> dict[str, Any]:
    return columns(results.variance_parts(**options))


def coefficients(results: Any, alpha: float) -> dict[str, Any]:
    parts = [results.params, results.bse, results.tvalues, results.pvalues, results.conf_int(alpha)]
    return columns(pd.concat(parts, axis=1))


def covariance(results: Any) -> Any:
    return results.cov_params().to_numpy(copy=True)


def weights(results: Any) -> Any:
    """For a pooled result, a column for each imputed data set."""
    each = [np.asarray(part.weights) for part in getattr(results, "parts", [results])]
    return np.column_stack(each) if len(each) > 1 else each[0].copy()


def outcomes(results: Any) -> Any:
    return rows_of(results)["outcome"].to_numpy(copy=True)


def effective_sizes(results: Any) -> Any:
    return np.array([balance.ess for balance in balances_of(results)[0]])


def weight_figures(results: Any) -> dict[str, Any]:
    table = results.table()
    sizes = table.loc[table["constrained"] | (table["kind"] == "confounder"), ["before", "after"]].abs()
    return {
        "nobs": int(results.nobs),
        "ess": float(results.ess),
        "max.weight": float(results._evidence.profile.largest_weight),
        "max.cor.before": float(sizes["before"].to_numpy().max(initial=0)),
        "max.cor.after": float(sizes["after"].to_numpy().max(initial=0)),
    }


def weights_se(results: Any) -> Any:
    return np.array(results.weights_se)


def balance_table(results: Any) -> dict[str, Any]:
    return columns(balance_table_of(results))


def ess_near(results: Any, doses: Any) -> dict[str, Any]:
    return columns(results.ess_near(doses).to_frame())


def test(results: Any, name: str, **options: Any) -> dict[str, Any]:
    return asdict(getattr(results, name)(**options))


def summary(results: Any, raw: dict[str, Any] | None = None, **options: Any) -> dict[str, Any]:
    """`raw` has the `name` of the column behind a transformed `dose`, and R's `inverse` of the transform."""
    found = results.summary(**options)
    if raw is None:
        return summary_of(found)
    tables = {caption: table.copy() for caption, table in found.tables.items()}
    for table in tables.values():
        if table.index.names[-1] == raw["dose"]:
            values = np.ravel(raw["inverse"](table.index.get_level_values(-1).to_numpy(float, copy=True)))
            table.insert(0, raw["name"], values, allow_duplicates=True)
    return summary_of(replace(found, tables=tables))


def methods(results: Any, references: bool) -> str:
    return str(results.methods(references=references))


def e_value(results: Any, dose: Any, reference: Any) -> dict[str, Any]:
    return asdict(results.e_value(dose, reference))


def sensitivity(results: Any, dose: Any, reference: Any) -> dict[str, Any]:
    from e2bstat.r.figures import sensitivity_figure

    found = results.sensitivity(dose, reference)
    figure = sensitivity_figure(found)
    return {
        "summary": summary_of(found.summary()),
        "table": columns(found.table()),
        "e_value": asdict(found.e_value),
        "curves": columns(found.curves(figure["table"]["values"][0])),
        "figure": figure,
    }


def report(results: Any, path: str, sensitivity: bool) -> None:
    results.report(path, sensitivity=sensitivity)


def save(results: Any, path: str, rows: bool | None) -> None:
    results.save(path, rows=rows)


def load(path: str) -> dict[str, Any]:
    return describe(record.load(path))


def pool(handles: list[Handle]) -> dict[str, Any]:
    return describe(pooling.pool([handle.results for handle in handles]))


def simulate(rows: Any, seed: int) -> dict[str, Any]:
    return columns(datasets.simulate(int(rows) if rows % 1 == 0 else rows, int(seed)))


def summary_of(summary: Summary) -> dict[str, Any]:
    return {
        "title": summary.title,
        "facts": summary.facts,
        "tables": {caption: columns(table) for caption, table in summary.tables.items()},
        "notes": summary.notes,
        "text": summary.as_text(),
        "html": summary.as_html(),
        "latex": summary.as_latex(),
    }
