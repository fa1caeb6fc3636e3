"""The summary of `compare()`: one contrast by five estimators, which are called routes."""

from itertools import pairwise

import numpy as np

from e2bstat.estimands.routes import ROUTES, RouteEstimate, Routes
from e2bstat.inputs.messages import number
from e2bstat.records.analysis import Analysis
from e2bstat.summaries.summary import Summary, contrast_name

_SCALES = {"difference": "Difference in", "ratio": "Ratio of", "odds_ratio": "Odds ratio for"}


def axis_label(analysis: Analysis, routes: Routes) -> tuple[str, str]:
    """The contrast's name in two phrases: what is compared, and at which doses."""
    doses = contrast_name(analysis.dose, routes.dose, routes.reference)
    return f"{_SCALES[routes.scale]} {analysis.quantity},", doses


def summarise(analysis: Analysis, routes: Routes) -> Summary:
    """A line for each route, with its estimate or the reason that it has none."""
    lines = {"Contrast": " ".join(axis_label(analysis, routes))}
    for route in ROUTES:
        estimate = routes.estimates.get(route)
        lines[route] = _with_interval(estimate) if estimate else f"No estimate. {routes.failures[route]}"
    models = (
        "The regression is linear in the dose and in the confounders as they were written, and is averaged "
        "over the rows. The other routes have this fit's kind of curve."
    )
    if analysis.modifier:
        models += " The regression has no interaction with the modifier,"
        models += " and is averaged over the rows nearest in it."
    if analysis.fixed_effects:
        models += " All have its fixed effects."
    notes = [*_largest_changes(analysis, routes), models]
    if analysis.cov_type == "bootstrap":
        notes.append("Only this fit was bootstrapped. The others have sandwich standard errors.")
    title = f"The effect of {analysis.dose} on {analysis.outcome}{analysis.at_modifier}, by five routes"
    return Summary(title, lines, {}, notes)


def _with_interval(route: RouteEstimate) -> str:
    limits = f"{number(route.lower)} to {number(route.upper)}"
    return f"{number(route.estimate)} (std err {number(route.se, 3)}, 95% interval {limits})"


def _largest_changes(analysis: Analysis, routes: Routes) -> list[str]:
    """A note on the largest change between consecutive routes, and the largest among the adjusted ones."""
    values = {route: routes.estimates[route].estimate for route in ROUTES if route in routes.estimates}
    additive = list(values.values()) if routes.scale == "difference" else np.log(list(values.values()))
    changes = dict(zip(pairwise(values), np.abs(np.diff(additive)), strict=True))
    steps = [step for step, change in changes.items() if change > 1e-6 * routes.estimates[ROUTES[-1]].se]
    steps.sort(key=changes.__getitem__, reverse=True)
    if not steps:
        return ["The routes give the same answer."] if changes else []

    def describe(first: str, second: str) -> str:
        return (
            f"from {first} ({number(values[first], 3)}) to {second} ({number(values[second], 3)}), "
            f"{_what_changes(analysis, first, second)}."
        )

    note = f"The answer moved most {describe(*steps[0])}"
    if steps[0][0] == ROUTES[0] and len(steps) > 1:
        note += f" Among the adjusted routes, it moved most {describe(*steps[1])}"
    return [note]


def _what_changes(analysis: Analysis, first: str, second: str) -> str:
    """A relative clause on how the `second` route differs from the `first`."""
    nonlinear = analysis.curve != "linear"
    if not analysis.confounders:
        return "which differ in the shape of the curve"
    if first == "unadjusted":
        linear = " and is linear in the dose" if nonlinear and second == "regression" else ""
        return f"which adjusts for the confounders{linear}"
    if (first, second) == ("regression", "outcome model"):
        return f"which lets the effects of {'the dose and ' * nonlinear}the confounders bend and interact"
    if second == "entropy weights":
        return "which balances the confounders in place of modelling the outcome"
    adjusting = analysis.weighting.adjusts or analysis.weighting.supplied
    used = [analysis.method_name] * adjusting + ["an outcome model"] * analysis.doubly_robust
    return f"which uses {' with '.join(used) or 'no adjustment'}"
