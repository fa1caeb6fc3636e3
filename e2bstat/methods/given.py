"""Weights that the user brought, as an array or a fitted balance."""

from dataclasses import replace
from typing import Any

import numpy as np

from e2bstat.core.rows import Block
from e2bstat.fit import Plan, Weighting
from e2bstat.options import FitOptions
from e2bstat.results.balance import BalanceResults
from e2bstat.study import Study


def weigh(study: Study, options: FitOptions, plan: Plan) -> Weighting:
    return Weighting(study.rows)


def with_given_weights(study: Study, options: FitOptions, method: Any) -> tuple[Study, FitOptions]:
    """Make the column "weights" final. Entropy weights for these very rows count as estimated, not fixed."""
    if options.method != "given":
        return study, options
    if not isinstance(method, BalanceResults):
        (total,) = study.rows.sum(lambda block: (block["weights"] @ block.sample_weights,))
        mean = total / len(study.rows)
        if not mean > 0:
            raise ValueError("No row has a positive weight in both method and sample_weights.")
        rows = study.rows.assign(lambda block: {"weights": block["weights"] * block.sample_weights / mean})
        return replace(study, rows=rows), options
    balanced = method.balanced
    if balanced is None or not study.in_memory or len(balanced.rows) != len(study.rows):
        return study, options
    ours, theirs = (rows.sample(len(rows)) for rows in (study.rows, balanced.rows))
    steps = np.diff(theirs.dose[np.argsort(ours.dose)])
    if np.any(steps > 0) and np.any(steps < 0):
        raise ValueError(
            f"method is a balance for another dose than {study.labels.dose}, or for rows in another order. "
            "Fit it on the same data."
        )
    if _same(ours, theirs):
        return study, replace(options, method="entropy", balance=balanced.options)
    return study, options


def _same(ours: Block, theirs: Block) -> bool:
    pairs = (
        (ours.dose, theirs.dose),
        (ours.confounders, theirs.confounders),
        (ours.sample_weights, theirs.sample_weights),
    )
    return "log_base_weights" not in theirs.columns and all(np.array_equal(*pair) for pair in pairs)
