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

    about: Analysis
    pair: tuple[float, float]  # the dose and the reference
    difference: float
    limits: tuple[float, ...]  # the difference's confidence limits
    alpha: float
    values: tuple[float, float]  # the robustness values of the difference and of its interval
    link: str  # the curve's

    @property
    def interval(self) -> str:
        return f"{100 * (1 - self.alpha):.10g}% interval"

    @property
    def labels(self) -> tuple[str, ...]:
        """The contour plot's labels: of its two axes, its legend's title, and the interval."""
        about = self.about
        note = f"Bound on the difference, {contrast_name(about.dose, *self.pair)}"
        return f"Partial R² with {about.dose}", f"Partial R² with {about.outcome}", note, self.interval


def summarise(found: Findings, benchmarks: pd.DataFrame) -> Summary:
    """The robustness values, and the bias bounds under each of the `benchmarks`."""
    about, (estimate, limit) = found.about, map(_percent, found.values)
    lower, upper = map(number, found.limits)
    facts = {
        "Contrast": contrast_name(about.dose, *found.pair),
        "Difference": f"{number(found.difference)} ({found.interval} {lower} to {upper})",
        "Robustness value": f"{estimate} for the estimate, {limit} for the interval",
    }
    tables, notes = {}, [_interpretation(found, "the difference"), *_confounder_model(found)]
    if len(benchmarks):
        bounds = benchmarks.round({"r2_dose": 4, "r2_outcome": 4})
        bounds = bounds.rename(columns={"estimate_lower": "least", "estimate_upper": "most"})
        tables["The difference, under an unmeasured confounder as strong as a measured one"] = bounds
        notes.append("The columns least and most bound the difference; lower and upper add sampling error.")
    title = f"Robustness of the effect of {about.dose} on {about.outcome}{about.among}"
    return Summary(title, facts, tables, notes)


def methods_sentences(found: Findings) -> tuple[str, ...]:
    """The sentences that the analysis adds to the methods paragraph."""
    doses = " and ".join(dose_names(*found.pair))
    return (
        "We assessed sensitivity to unmeasured confounding by bounding the omitted-variable bias "
        f"{cite('Cinelli and Hazlett, 2020', 'Chernozhukov et al., 2022')}.",
        *_confounder_model(found),
        _interpretation(found, f"the difference between the doses {doses}{found.about.among}"),
    )


def _interpretation(found: Findings, difference: str) -> str:
    """The robustness values in a sentence. `difference` names the contrast."""
    estimate, limit = found.values
    opening = (
        f"To bring {difference} to zero, an unmeasured confounder would have to explain {_percent(estimate)} "
        f"of the residual variance of both {found.about.dose} and {found.about.outcome}"
    )
    if not limit:
        return f"{opening}; the {found.interval} already includes zero."
    return f"{opening}, or {_percent(limit)} to bring zero within the {found.interval}."


def _confounder_model(found: Findings) -> list[str]:
    """The sentences on what was assumed of the unmeasured confounder."""
    about = found.about
    if about.curve == "linear" and found.link == "identity":
        model = "The confounder was taken to enter linear models of the dose and of the outcome."
    else:
        scales = "the dose" if about.curve == "linear" else "the dose or in its normal score"
        model = (
            "The confounder was taken to add to the mean outcome, on its own scale or on that of the outcome "
            f"model's link, without modifying the effect of the dose, and its mean to be linear in {scales}, "
            "given the measured confounders. The bounds are the widest that these choices allow."
        )
    if about.modifier is not None:
        model += (
            f" Its strength refers to the whole population, and not to one value of {about.modifier.name}."
        )
    if about.follow_up is None:
        complete = "The residual variance of the outcome is that with none of its values missing."
        return [model, complete] if about.missing_outcomes else [model]
    time = "the mean time at risk" if about.follow_up.horizon is None else "complete follow-up"
    return [model, f"The residual variance of the outcome is that under {time}."]


def _percent(share: float) -> str:
    return f"{number(100 * share, 3 if share >= 0.1 else 2)}%"
