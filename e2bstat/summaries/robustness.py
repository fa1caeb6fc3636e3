"""The summary and methods text of Cinelli and Hazlett's omitted-variable-bias analysis."""

from dataclasses import dataclass

import pandas as pd

from e2bstat.inputs.messages import number
from e2bstat.records.analysis import Analysis
from e2bstat.summaries.papers import cite
from e2bstat.summaries.summary import Summary, contrast_name, dose_names


@dataclass(frozen=True)
class Findings:
    """A difference between two doses, with its robustness values."""

    analysis: Analysis
    pair: tuple[float, float]  # the dose and the reference
    difference: float
    limits: tuple[float, ...]  # the difference's confidence limits
    alpha: float
    robustness_values: tuple[float, float]  # of the difference and of its interval
    link: str  # the curve's

    @property
    def interval(self) -> str:
        return f"{100 * (1 - self.alpha):.10g}% interval"

    @property
    def labels(self) -> tuple[str, ...]:
        """The contour plot's labels: of its two axes, its legend's title, and the interval."""
        analysis = self.analysis
        note = f"Bound on the difference, {contrast_name(analysis.dose, *self.pair)}"
        return f"Partial R² with {analysis.dose}", f"Partial R² with {analysis.outcome}", note, self.interval


def summarise(findings: Findings, benchmarks: pd.DataFrame) -> Summary:
    """The robustness values, and the bias bounds under each of the `benchmarks`."""
    analysis, (estimate, limit) = findings.analysis, map(_percent, findings.robustness_values)
    lower, upper = map(number, findings.limits)
    facts = {
        "Contrast": contrast_name(analysis.dose, *findings.pair),
        "Difference": f"{number(findings.difference)} ({findings.interval} {lower} to {upper})",
        "Robustness value": f"{estimate} for the estimate, {limit} for the interval",
    }
    tables, notes = {}, [_interpretation(findings, "the difference"), *_confounder_model(findings)]
    if len(benchmarks):
        bounds = benchmarks.round({"r2_dose": 4, "r2_outcome": 4})
        bounds = bounds.rename(columns={"estimate_lower": "least", "estimate_upper": "most"})
        tables["The difference, under an unmeasured confounder as strong as a measured one"] = bounds
        notes.append("The columns least and most bound the difference; lower and upper add sampling error.")
    title = f"Robustness of the effect of {analysis.dose} on {analysis.outcome}{analysis.at_modifier}"
    return Summary(title, facts, tables, notes)


def methods_sentences(findings: Findings) -> tuple[str, ...]:
    """The sentences that the analysis adds to the methods paragraph."""
    doses = " and ".join(dose_names(*findings.pair))
    return (
        "We assessed sensitivity to unmeasured confounding by bounding the omitted-variable bias "
        f"{cite('Cinelli and Hazlett, 2020', 'Chernozhukov et al., 2022')}.",
        *_confounder_model(findings),
        _interpretation(findings, f"the difference between the doses {doses}{findings.analysis.at_modifier}"),
    )


def _interpretation(findings: Findings, difference: str) -> str:
    """The robustness values in a sentence. `difference` names the contrast."""
    estimate, limit = findings.robustness_values
    opening = (
        f"To bring {difference} to zero, an unmeasured confounder would have to explain {_percent(estimate)} "
        f"of the residual variance of both {findings.analysis.dose} and {findings.analysis.outcome}"
    )
    if not limit:
        return f"{opening}; the {findings.interval} already includes zero."
    return f"{opening}, or {_percent(limit)} to bring zero within the {findings.interval}."


def _confounder_model(findings: Findings) -> list[str]:
    """The sentences on what was assumed of the unmeasured confounder."""
    analysis = findings.analysis
    if analysis.curve == "linear" and findings.link == "identity":
        model = "The confounder was taken to enter linear models of the dose and of the outcome."
    else:
        scales = "the dose" if analysis.curve == "linear" else "the dose or in its normal score"
        model = (
            "The confounder was taken to add to the mean outcome, on its own scale or on that of the outcome "
            f"model's link, without modifying the effect of the dose, and its mean to be linear in {scales}, "
            "given the measured confounders. The bounds are the widest that these choices allow."
        )
    if analysis.modifier is not None:
        model += (
            f" Its strength refers to the whole population, and not to one value of {analysis.modifier.name}."
        )
    if analysis.follow_up is None:
        complete = "The residual variance of the outcome is that with none of its values missing."
        return [model, complete] if analysis.missing_outcomes else [model]
    time = "the mean time at risk" if analysis.follow_up.horizon is None else "complete follow-up"
    return [model, f"The residual variance of the outcome is that under {time}."]


def _percent(share: float) -> str:
    return f"{number(100 * share, 3 if share >= 0.1 else 2)}%"
