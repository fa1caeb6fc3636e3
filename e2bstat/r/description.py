"""The one description of a result from which R builds its object, through reticulate or rpy2."""

from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd

from e2bstat.results import DoseResponseResults, HorizonResults, ModifierResults
from e2bstat.results.balance import BalanceResults
from e2bstat.results.balance_evidence import Computed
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
    """Text, numbers, vectors, and the result's saved file as "record".

    A `standalone` description brings the doses and confounders. Otherwise R has them already and gets a
    handle, and the record of weights alone is left out, since it takes longer than their fit.
    """
    if isinstance(results, BalanceResults):
        description = _balance(results)
    elif isinstance(results, CurveResults):
        description = _curve(results, standalone)
    elif isinstance(results, CurveFamily):
        description = _subgroups(results, standalone)
    else:
        raise ValueError(f"A {type(results).__name__} is no result of e2bstat. Pass what fit() returned.")
    if standalone or _evidence(results) is None or not isinstance(results, BalanceResults):
        description["record"] = record_of(results)
    if not standalone:
        return description | {"handle": Handle(results)}
    if (found := _data(results)) is not None:
        rows, confounders = found
        description |= {name: _variable(values) for name, values in rows.drop(columns="outcome").items()}
        description["covs"] = {name: _variable(values) for name, values in confounders.items()}
    return description


def curves_of(results: Any) -> list[Any]:
    """The result itself, or that of each subgroup."""
    return list(results.values()) if isinstance(results, CurveFamily) else [results]


def labels_of(results: Any, places: list[Any]) -> list[Any]:
    """R names a family's curves by position, or those of a modifier by value."""
    if isinstance(results, ModifierResults):
        for value in (value for value in places if value not in results):
            raise ValueError(results._no_label(value))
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
    if (found := _data(results)) is None:
        raise ValueError("This needs the rows of the data, which the result does not hold. Fit it again.")
    return found[0]


def record_of(results: Any) -> bytearray:
    """The bytes that `save` writes. R's lists would blur the types in a record; its raw vectors do not."""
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
        "dose_name": results._evidence.about.dose,
        "nobs": int(results.nobs),
        "ess": float(results.ess),
        "weights": _weights(results),
        "notes": list(results.notes),
    }


def _curve(results: CurveResults, standalone: bool) -> dict[str, Any]:
    about = results.analysis
    description = {
        "kind": "pooled",
        "outcome_name": about.outcome,
        "dose_name": about.dose,
        "nobs": int(about.rows),
        "method": about.method,
        "method_name": about.method_name,
        "curve": about.curve,
        "curve_name": about.curve_name,
        "family_name": about.family,
        "cov_type": about.cov_type,
        "seed": float(about.seed),
        "imputations": len(results.parts),
        "weighted": bool(about.sample_weights),
        "parameters": list(about.param_names),
        "coefficients": results.params.to_numpy(copy=True),
        "covariance": results.cov_params().to_numpy().flatten(),
        "df.residual": float(results.df_resid),
        "dose_range": np.array(results.dose_range),
    }
    if not isinstance(results, DoseResponseResults):
        in_memory = standalone and all(_evidence(part) for part in results.parts)
        return description | {
            "parts": [describe(part, standalone=True) for part in results.parts if in_memory]
        }
    balance = describe(results.balance, standalone=standalone)
    return description | {
        "kind": "curve",
        "ess": balance["ess"],
        "weights": balance["weights"],
        "balance": balance | {"record": balance.get("record") or record_of(results.balance)},
    }


def _subgroups(results: CurveFamily, standalone: bool) -> dict[str, Any]:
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
        "crossed": results.crossed[0] if len(results.crossed) == 1 else None,
        "weights": _weights(results),
        "labels": [str(label) for label in results],
        "subgroups": members,
    }


def _weights(results: Any) -> Any:
    """None where there is no one column in memory: on Dask, and for pooled subgroups."""
    try:
        weights = results.weights
    except ValueError:
        return None
    return np.array(weights) if isinstance(weights, np.ndarray | pd.Series) else None


def _evidence(results: Any) -> Computed | None:
    """What holds the rows of one set of weights, if they are in memory."""
    balance = results.balance if isinstance(results, DoseResponseResults) else results
    evidence = getattr(balance, "_evidence", None)
    return evidence if isinstance(evidence, Computed) and evidence.study.in_memory else None


def _data(results: Any) -> tuple[pd.DataFrame, pd.DataFrame] | None:
    """The frame of `rows_of`, and the confounders, with each factor put together again from its columns."""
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
    if (evidence := _evidence(results)) is None:
        return None
    study = evidence.study
    study.require_unchanged()
    block, names = study.rows.sample(len(study.rows)), study.labels.columns
    columns: dict[str, Any] = {}
    for term in study.labels.terms:
        if term.reference is None:
            columns |= {names[place]: block.confounders[:, place] for place in term.columns}
        else:
            levels = [term.reference, *(names[place] for place in term.columns)]
            codes = block.confounders[:, term.columns] @ np.arange(1, len(levels))
            columns[term.name] = np.array([level[len(term.name) + 1 : -1] for level in levels])[
                codes.astype(int)
            ]
    rows = {"treat": block.dose, "outcome": block.outcome if len(block.outcome) else np.nan}
    if block.observed is not None:
        rows["outcome"] = np.where(block.observed, block.recorded, np.nan)
    if study.design.weighted:
        rows["sample_weights"] = block.per_time(block.sample_weights)
    if block.exposure is not None:
        rows["exposure"] = block.exposure
    return pd.DataFrame(rows, study.positions), pd.DataFrame(columns, study.positions)


def _variable(values: pd.Series) -> Any:
    return values.to_numpy(float) if values.dtype.kind in "fiub" else values.tolist()
