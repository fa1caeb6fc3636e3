"""The steps that training and the final fit share: the curve to fit, and the confounding to subtract."""

from dataclasses import replace

import numpy as np

from e2bstat.core.adjustment import Adjustment, adjust
from e2bstat.core.cross_fit import subtract_model
from e2bstat.core.curves import CURVES
from e2bstat.core.doses import Doses
from e2bstat.core.family import FAMILIES
from e2bstat.core.rows import Block, MemoryRows, Rows
from e2bstat.core.spike import find_spike
from e2bstat.fit import Plan
from e2bstat.options import FitOptions
from e2bstat.study import Study


def check_outcome(study: Study, options: FitOptions) -> None:
    def extremes(block: Block) -> tuple[float, float]:
        weighted = block.sample_weights > 0
        return block["outcome"].min(where=weighted, initial=np.inf), block["outcome"].max(
            where=weighted, initial=-np.inf
        )

    lows, highs = zip(*study.rows.map(extremes), strict=True)
    low, high, name, family = min(lows), max(highs), study.labels.outcome, FAMILIES[options.family]
    if low == high:
        raise ValueError(f"The outcome {name} is {low:g} on every row, so it has no curve to estimate.")
    if low < family.lower or high > family.upper:
        raise ValueError(
            f'The outcome {name} runs from {low:g} to {high:g}, but family="{options.family}" needs '
            f'values from {family.lower:g} to {family.upper:g}. Recode it, or use family="gaussian".'
        )


def choose_curve(study: Study, options: FitOptions) -> Plan:
    doses = Doses.of(study.rows)
    if options.method == "e2b":
        doses = replace(doses, spike=find_spike(doses.sample))
    kind, degree, name = options.curve.kind, options.curve.degree, study.labels.dose
    if kind == "polynomial" and doses.support is not None and degree >= len(doses.support):
        raise ValueError(
            f"{name} has {len(doses.support)} distinct values, too few for a polynomial of degree {degree}. "
            'Lower the degree, or use curve="spline".'
        )
    return Plan(doses, CURVES[kind](doses, name, degree))


def model_outcome(rows: Rows, doses: Doses, options: FitOptions) -> tuple[Rows, Adjustment, Block]:
    """The rows with their confounding, the model behind it, and the sample that the pilot searched."""
    if options.outcome_model is not None:
        rows = MemoryRows(rows.sample(len(rows)).with_columns(position=np.arange(len(rows))))
    rows, adjustment, searched = adjust(rows, doses, subtract=options.doubly_robust, seed=options.seed)
    if options.outcome_model is None:
        return rows, adjustment, searched
    rows, adjustment = subtract_model(rows, adjustment, doses, options.outcome_model, options.seed)
    return rows, adjustment, searched.with_columns(subtracted=rows.column("subtracted")[searched["position"]])
