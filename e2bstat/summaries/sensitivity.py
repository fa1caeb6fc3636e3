"""The summary of `sensitivity()`: the E-value, and the contrast with each confounder left out."""

from collections.abc import Mapping

import pandas as pd

from e2bstat.estimands.e_value import EValue
from e2bstat.inputs.messages import number
from e2bstat.records.analysis import Analysis
from e2bstat.summaries.summary import Summary, contrast_name

_RATIOS = {"binomial": "Risk ratio", "poisson": "Rate ratio", "gaussian": "Approximate risk ratio"}
_E_VALUE = (
    "An unmeasured confounder whose risk ratios with the dose and with the outcome are both below the "
    "E-value cannot explain the contrast away."
)
_APPROXIMATION = " The risk ratio is approximate: exp(0.91 d), for a difference of d standard deviations."


def summarise(
    analysis: Analysis, value: EValue, difference: pd.Series, table: pd.DataFrame, failures: Mapping[str, str]
) -> Summary:
    """The summary, from the contrast's row of `summary_frame`, its E-value, and the refits' `table`."""
    mean, _, lower, upper = map(number, difference)
    ratio, low, high = (number(ratio, 3) for ratio in (value.ratio, value.ratio_lower, value.ratio_upper))
    facts = {
        "Contrast": contrast_name(analysis.dose, value.dose, value.reference),
        "Difference": f"{mean} (95% interval {lower} to {upper})",
        _RATIOS[analysis.values_family]: f"{ratio} ({low} to {high})",
        "E-value": f"{number(value.estimate, 3)} for the estimate, {number(value.limit, 3)} for the interval",
    }
    notes = [_E_VALUE + (_APPROXIMATION if analysis.values_family == "gaussian" else "")]
    notes += [f"No curve without {term}: {reason}" for term, reason in failures.items()]
    if not analysis.adjusts:
        notes.append("This fit does not use the confounders, so leaving one out cannot move it.")
    elif analysis.weighting.supplied:
        notes.append("The weights were given, so each confounder is left out of the outcome model only.")
    tables = {"With each confounder left out": table} if len(table) else {}
    return Summary(f"Sensitivity of the curve of {analysis.outcome} on {analysis.dose}", facts, tables, notes)
