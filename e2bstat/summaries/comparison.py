"""The summary of one contrast by five routes."""

from itertools import pairwise

import numpy as np

from e2bstat.estimands.routes import ROUTES, RouteEstimate, Routes
from e2bstat.inputs.messages import number
from e2bstat.records.analysis import Analysis
from e2bstat.summaries.summary import Summary, contrast_name

_SCALES = {"difference": "Difference in", "ratio": "Ratio of", "odds_ratio": "Odds ratio for"}


def axis_label(about: Analysis, routes: Routes) -> tuple[str, str]:
    doses = contrast_name(about.dose, routes.dose, routes.reference)
    return f"{_SCALES[routes.scale]} {about.quantity},", doses


def summarise(about: Analysis, routes: Routes) -> Summary:
    """A line for each route, so that one without an estimate can say why."""
    lines = {"Contrast": " ".join(axis_label(about, routes))}
    for route in ROUTES:
        found = routes.estimates.get(route)
        lines[route] = f"No estimate. {routes.failures[route]}" if found is None else _with_interval(found)
    notes = [
        *_largest_moves(about, routes),
        "The regression has a straight dose and the confounders as they were written, and is averaged over "
        "the rows. The other routes have this fit's kind of curve."
        + " The regression has no interaction with the modifier, and is averaged over the rows nearest in it."
        * bool(about.modifier)
        + " All have its fixed effects." * bool(about.fixed_effects),
        *["Only this fit was bootstrapped. The others' errors are sandwiches."]
        * (about.cov_type == "bootstrap"),
    ]
    return Summary(
        f"The effect of {about.dose} on {about.outcome}{about.among}, by five routes", lines, {}, notes
    )


def _with_interval(found: RouteEstimate) -> str:
    limits = f"{number(found.lower)} to {number(found.upper)}"
    return f"{number(found.estimate)} (std err {number(found.se, 3)}, 95% interval {limits})"


def _largest_moves(about: Analysis, routes: Routes) -> list[str]:
    """Between neighbouring rows. Adjusting at all is often the largest, so the next is given too."""
    values = {route: routes.estimates[route].estimate for route in ROUTES if route in routes.estimates}
    heights = {
        route: value if routes.scale == "difference" else np.log(value) for route, value in values.items()
    }
    sizes = {step: abs(heights[step[1]] - heights[step[0]]) for step in pairwise(values)}
    noticed = (step for step in sizes if sizes[step] > 1e-6 * routes.estimates[ROUTES[-1]].se)
    steps = sorted(noticed, key=sizes.__getitem__, reverse=True)
    if not steps:
        return ["The routes give the same answer."] if sizes else []

    def told(first: str, second: str) -> str:
        return (
            f"from {first} ({number(values[first], 3)}) to {second} ({number(values[second], 3)}), "
            f"{_what_changes(about, first, second)}."
        )

    found = [f"The answer moved most {told(*steps[0])}"]
    if steps[0][0] == ROUTES[0] and len(steps) > 1:
        found.append(f"Among the adjusted routes, it moved most {told(*steps[1])}")
    return [" ".join(found)]


def _what_changes(about: Analysis, first: str, second: str) -> str:
    bends = about.curve != "linear"
    if not about.confounders:
        return "which differ in the shape of the curve"
    if first == "unadjusted":
        return "which adjusts for the confounders" + " and takes the dose as straight" * (
            bends and second == "regression"
        )
    if (first, second) == ("regression", "outcome model"):
        return f"which lets the effects of {'the dose and ' * bends}the confounders bend and interact"
    if second == "entropy weights":
        return "which balances the confounders in place of modelling the outcome"
    adjusting = about.weighting.adjusts or about.weighting.supplied
    used = [about.method_name] * adjusting + ["an outcome model"] * about.doubly_robust
    return f"which uses {' with '.join(used) or 'no adjustment'}"
