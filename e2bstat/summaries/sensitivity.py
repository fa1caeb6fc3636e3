"""The summary of a sensitivity analysis."""

from collections.abc import Mapping

import pandas as pd

from e2bstat.estimands.e_value import EValue
from e2bstat.inputs.messages import number
from e2bstat.records.analysis import Analysis
from e2bstat.summaries.summary import Summary, contrast_name

_RATIOS = {"binomial": "Risk ratio", "poisson": "Rate ratio", "gaussian": "Approximate risk ratio"}


def summarise(
    about: Analysis, value: EValue, difference: pd.Series, table: pd.DataFrame, failures: Mapping[str, str]
) -> Summary:
    """The contrast, from a row of `summary_frame`, its E-value, and the confounders left out."""
    mean, _, lower, upper = map(number, difference)
    ratio, least, most = (number(each, 3) for each in (value.ratio, value.ratio_lower, value.ratio_upper))
    facts = {
        "Contrast": contrast_name(about.dose, value.dose, value.reference),
        "Difference": f"{mean} (95% interval {lower} to {upper})",
        _RATIOS[about.values_family]: f"{ratio} ({least} to {most})",
        "E-value": f"{number(value.estimate, 3)} for the estimate, {number(value.limit, 3)} for the interval",
    }
    notes = [_how_to_read(about.values_family)]
    notes += [f"No curve without {term}: {reason}" for term, reason in failures.items()]
    if not about.adjusts:
        notes.append("This fit does not use the confounders, so leaving one out cannot move it.")
    elif about.weighting.supplied:
        notes.append("The weights were given, so a confounder leaves only the outcome model.")
    tables = {"With each confounder left out": table} if len(table) else {}
    return Summary(f"Sensitivity of the curve of {about.outcome} on {about.dose}", facts, tables, notes)


def _how_to_read(family: str) -> str:
    note = (
        "An unmeasured confounder whose risk ratios with the dose and with the outcome are both below the "
        "E-value cannot explain the contrast away."
    )
    if family == "gaussian":
        note += " The risk ratio is approximate: exp(0.91 d), for a difference of d standard deviations."
    return note
