"""The one description of a result from which R builds its object, through reticulate or rpy2."""

from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd

from e2bstat.results import DoseResponseResults, HorizonResults, ModifierResults
from e2bstat.results.balance import BalanceResults
from e2bstat.results.balance_diagnostics import BalanceDiagnostics
from e2bstat.results.curve import CurveResults
from e2bstat.results.curve_family import CurveFamily
from e2bstat.results.labelled_curves import number_label
from e2bstat.results.record import from_record
from e2bstat.results.storage import archive
from e2bstat.results.subgroups import SubgroupResults


@dataclass(frozen=True)
class Handle:
    """A result that R holds by reference. Unwrapped, reticulate would take subgroups for a dict."""

    results: Any


def describe(results: Any, *, standalone: bool = False) -> dict[str, Any]:
    """A result as text, numbers and vectors, with the bytes of its saved file as "record".

    A `standalone` description includes the doses and confounders. Otherwise R has them already and gets a
    handle, and a `BalanceResults` has no record, since saving one takes longer than fitting it again.
    """
    if isinstance(results, BalanceResults):
        description = _balance(results)
    elif isinstance(results, CurveResults):
        description = _curve(results, standalone)
    elif isinstance(results, CurveFamily):
        description = _subgroups(results, standalone)
    else:
        raise ValueError(f"A {type(results).__name__} is no result of e2bstat. Pass what fit() returned.")
    if standalone or _diagnostics(results) is None or not isinstance(results, BalanceResults):
        description["record"] = record_of(results)
    if not standalone:
        return description | {"handle": Handle(results)}
    if (data := _data(results)) is not None:
        rows, confounders = data
        description |= {name: _variable(values) for name, values in rows.drop(columns="outcome").items()}
        description["covs"] = {name: _variable(values) for name, values in confounders.items()}
    return description


def curves_of(results: Any) -> list[Any]:
    """The result itself, or that of each subgroup."""
    return list(results.values()) if isinstance(results, CurveFamily) else [results]


def labels_of(results: Any, places: list[Any]) -> list[Any]:
    """The labels of the curves that R names: by position, or for a modifier by value."""
    if isinstance(results, ModifierResults):
        if unknown := [value for value in places if value not in results]:
            raise ValueError(results._no_label(unknown[0]))
        return [number_label(value) for value in places]
    return [list(results)[place] for place in places]


def balances_of(results: Any) -> list[list[BalanceResults]]:
    """For each subgroup, the weights of each imputed data set."""
    if isinstance(results, BalanceResults):
        return [[results]]
    return [[part.balance for part in curve.parts] for curve in curves_of(results)]


def balance_table_of(results: Any) -> pd.DataFrame:
    return results.table() if isinstance(results, BalanceResults) else results.balance_table()


def rows_of(results: Any) -> pd.DataFrame:
    """Each row's outcome, and what R calls `treat`, `sample_weights` and `membership`."""
    if (data := _data(results)) is None:
        raise ValueError("This needs the rows of the data, which the result does not hold. Fit it again.")
    return data[0]


def record_of(results: Any) -> bytearray:
    """The bytes that `save` writes. As a raw vector they keep their types, which an R list would not."""
    with TemporaryDirectory() as folder:
        results.save(path := Path(folder, "record"), rows=results.holds_rows)
        return bytearray(path.read_bytes())


def restore(record: bytearray) -> Handle:
    """The inverse of `record_of`."""
    with TemporaryDirectory() as folder:
        (path := Path(folder, "record")).write_bytes(record)
        return Handle(from_record(archive.read(path)))


def _balance(results: BalanceResults) -> dict[str, Any]:
    return {
        "kind": "balance",
        "dose_name": results._diagnostics.about.dose,
        "nobs": int(results.nobs),
        "ess": float(results.ess),
        "weights": _weights(results),
        "notes": list(results.notes),
    }


def _curve(results: CurveResults, standalone: bool) -> dict[str, Any]:
    """The description of one fit, or of fits pooled over imputations."""
    analysis = results.analysis
    description = {
        "kind": "pooled",
        "outcome_name": analysis.outcome,
        "dose_name": analysis.dose,
        "nobs": int(analysis.rows),
        "method": analysis.method,
        "method_name": analysis.method_name,
        "curve": analysis.curve,
        "curve_name": analysis.curve_name,
        "family_name": analysis.family,
        "cov_type": analysis.cov_type,
        "seed": float(analysis.seed),
        "imputations": len(results.parts),
        "weighted": bool(analysis.sample_weights),
        "parameters": list(analysis.param_names),
        "coefficients": results.params.to_numpy(copy=True),
        "covariance": results.cov_params().to_numpy().flatten(),
        "df.residual": float(results.df_resid),
        "dose_range": np.array(results.dose_range),
    }
    if not isinstance(results, DoseResponseResults):
        in_memory = standalone and all(_diagnostics(part) for part in results.parts)
        parts = [describe(part, standalone=True) for part in results.parts if in_memory]
        return description | {"parts": parts}
    balance = describe(results.balance, standalone=standalone)
    return description | {
        "kind": "curve",
        "ess": balance["ess"],
        "weights": balance["weights"],
        "balance": balance | {"record": balance.get("record") or record_of(results.balance)},
    }


def _subgroups(results: CurveFamily, standalone: bool) -> dict[str, Any]:
    """The description of a family of curves, which R calls subgroups whatever its kind."""
    members = [describe(member, standalone=standalone) for member in results.values()]
    return {
        "kind": "subgroups",
        "outcome_name": members[0]["outcome_name"],
        "dose_name": members[0]["dose_name"],
        "nobs": int(results.nobs),
        "weighted": members[0]["weighted"],
        "df.residual": min(member["df.residual"] for member in members),
        "by": results.by,
        "family_class": {ModifierResults: "e2b_modifier", HorizonResults: "e2b_horizons"}.get(type(results)),
        "shared_clusters": bool(results.dependent),
        "crossed": results.cross_cov[0] if len(results.cross_cov) == 1 else None,
        "weights": _weights(results),
        "labels": [str(label) for label in results],
        "subgroups": members,
    }


def _weights(results: Any) -> Any:
    """The weights, or None if they are not one column in memory: on Dask, and for pooled subgroups."""
    try:
        weights = results.weights
    except ValueError:
        return None
    return np.array(weights) if isinstance(weights, np.ndarray | pd.Series) else None


def _diagnostics(results: Any) -> BalanceDiagnostics | None:
    """The record that holds the rows behind a set of weights, if they are in memory."""
    balance = results.balance if isinstance(results, DoseResponseResults) else results
    diagnostics = getattr(balance, "_diagnostics", None)
    return diagnostics if isinstance(diagnostics, BalanceDiagnostics) and diagnostics.holds_rows else None


def _data(results: Any) -> tuple[pd.DataFrame, pd.DataFrame] | None:
    """The frame of `rows_of`, and the confounders with each factor rebuilt from its dummies."""
    if isinstance(results, SubgroupResults):
        parts = [
            (part[0].assign(membership=str(label)), part[1])
            for label, member in results.items()
            if (part := _data(member)) is not None
        ]
        if not parts:
            return None
        rows, frames = (pd.concat(side).sort_index() for side in zip(*parts, strict=True))
        return rows, frames.dropna(axis=1)
    if isinstance(results, CurveFamily):  # whose curves share their rows
        return _data(curves_of(results)[-1])
    if (diagnostics := _diagnostics(results)) is None:
        return None
    study = diagnostics.study
    study.require_unchanged()
    block, names = study.rows.sample(len(study.rows)), study.labels.columns
    columns: dict[str, Any] = {}
    for term in study.labels.terms:
        if term.reference is None:
            columns |= {names[place]: block.confounders[:, place] for place in term.columns}
        else:
            dummies = [term.reference, *(names[place] for place in term.columns)]  # such as "region[west]"
            levels = np.array([name[len(term.name) + 1 : -1] for name in dummies])
            codes = block.confounders[:, term.columns] @ np.arange(1, len(levels))
            columns[term.name] = levels[codes.astype(int)]
    rows = {"treat": block.dose, "outcome": block.outcome if len(block.outcome) else np.nan}
    if block.observed is not None:
        rows["outcome"] = np.where(block.observed, block.recorded, np.nan)
    if study.design.weighted:
        rows["sample_weights"] = block.per_time(block.sample_weights)
    if block.exposure is not None:
        rows["exposure"] = block.exposure
    return pd.DataFrame(rows, study.positions), pd.DataFrame(columns, study.positions)


def _variable(values: pd.Series) -> Any:
    """A column as doubles or as a list of text."""
    return values.to_numpy(float) if values.dtype.kind in "fiub" else values.tolist()
