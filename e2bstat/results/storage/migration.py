"""Records of format 1, brought up to today's."""

from typing import Any

import numpy as np

from e2bstat.inputs.messages import in_words

# As format 1 had them, whatever becomes of the families and the methods.
_LINKS = {"gaussian": "identity", "binomial": "logit", "poisson": "log"}


def from_format_1(record: dict[str, Any]) -> dict[str, Any]:
    """The record in today's format. It keeps the rows' weights, and the summary's words on the intervals."""
    match record["kind"]:
        case "balance":
            return _balance(record)
        case "dose_response":
            return _single(record)
        case "pooled":
            return record | {"parts": [_single(part) for part in record["parts"]]}
        case _:
            return record | {"subgroups": [from_format_1(part) for part in record["subgroups"]]}


def _balance(record: dict[str, Any]) -> dict[str, Any]:
    weights = record["weights"]
    return record | {"middle_weights": None if weights is None else np.quantile(weights, [0.05, 0.5, 0.95])}


def _single(record: dict[str, Any]) -> dict[str, Any]:
    analysis, curve, left_out = dict(record["analysis"]), dict(record["curve"]), record["left_out"]
    analysis.setdefault("smoothed", True)
    link = _LINKS[analysis["family"]]
    # The covariance was kept whole, and flags told what had gone into it.
    total = {"name": "total", "wording": _wording(analysis), "covariance": curve.pop("covariance")}
    del analysis["weights_estimated"], analysis["smoothed"]
    if left_out is not None:
        refits = left_out["refits"].items()
        left_out = left_out | {"refits": {term: [_curve(fit, link) for fit in fits] for term, fits in refits}}
    return record | {
        "analysis": analysis,
        "curve": _curve(curve, link) | {"parts": [total], "small_sample_tests": False},
        "left_out": left_out,
        "balance": _balance(record["balance"]),
    }


def _curve(curve: dict[str, Any], link: str) -> dict[str, Any]:
    basis = dict(curve["basis"])
    basis["point_mass"] = basis.pop("spike")
    return curve | {"basis": basis, "link": link}


def _wording(analysis: dict[str, Any]) -> str:
    """How format 1's summary described the covariance."""
    method, cov_type, smoothed = analysis["method"], analysis["cov_type"], analysis["smoothed"]
    modelled = method == "e2b" or analysis["doubly_robust"]
    if cov_type == "bootstrap":
        refitted = {
            "the outcome model": modelled,
            "the network": method == "e2b",
            "the weights": method not in ("none", "given"),
            "the curve": True,
        }
        text = (
            f"bootstrap, {analysis['bootstrap_replicates']:,} replicates, "
            f"{analysis['bootstrap_failures']:,} more failed, each refitting {_listed(refitted)}"
        )
    elif cov_type == "HC0":
        text = "sandwich (HC0), weights held fixed"
    else:
        given = {"none": "", "e2b": " given the learned weights"}.get(method, " given the weights")
        text = "leverage-corrected sandwich" if modelled or smoothed else "sandwich"
        text += " for estimated weights" if analysis["weights_estimated"] else given
    extras = {
        "the sampling error of the confounders' mean": modelled and cov_type != "bootstrap",
        "the outcome model's uncertainty": modelled and cov_type in ("default", "cluster"),
        "the smoother's bias": smoothed and cov_type != "HC0",
    }
    return text + (f", plus {_listed(extras)}" if any(extras.values()) else "")


def _listed(present: dict[str, bool]) -> str:
    return in_words([name for name, there in present.items() if there])
