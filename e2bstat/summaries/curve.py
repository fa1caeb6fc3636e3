"""The one-screen summary of a curve, and the cautions that go with it."""

from collections.abc import Iterable, Mapping

import numpy as np
import pandas as pd

from e2bstat.curves.family import FAMILIES
from e2bstat.inference.wald import WaldTest
from e2bstat.inputs.messages import number
from e2bstat.records.analysis import Analysis, CurveFacts
from e2bstat.rows.design import FEW_CLUSTERS
from e2bstat.studies import words_for
from e2bstat.summaries import intervals
from e2bstat.summaries.facts import LEFT_CORRELATION, dropped, weight_facts
from e2bstat.summaries.gaps import gap_notes
from e2bstat.summaries.summary import Summary, dose_name, dose_names

THIN_ROWS = 10  # effective rows near a dose
FEW_ROWS = 50  # effective rows in all
HEAVY_SHARE = 0.1  # of the total weight, on one row
ASSUMPTION = "The curve is causal only if no confounder is unmeasured."
RANDOMISED = "Nothing was adjusted for, so the curve is causal only if the dose was assigned as if at random."


def summarise(
    facts: CurveFacts,
    means: pd.DataFrame,
    parameters: pd.DataFrame,
    tests: Mapping[str, WaldTest],
    alpha: float,
) -> Summary:
    """Facts, the curve's `means` at a few doses, the parameters where they can be read, and notes."""
    about, link, words = facts.analysis, facts.curve.link, words_for(facts)
    tables = {curve_caption(about, alpha): curve_table(facts, means)}
    if about.parametric and about.param_names[0] == "Intercept":
        tables["Parameters" + ("" if link == "identity" else f", on the {link} scale")] = parameters
    lines = design_facts(about) | {"Curve": _curve(facts), "Rows": _rows(facts)}
    lines |= words.lines() | (_weights(facts) if about.confounders else {})
    lines |= {"Intervals": intervals.in_brief(facts)}
    lines |= {name: str(test) for name, test in tests.items()}
    title = f"Dose-response curve of {about.outcome} on {about.dose}{about.among}"
    return Summary(title, lines, tables, [*notes(facts), *words.assumptions(), assumption(about)])


def assumption(about: Analysis) -> str:
    return RANDOMISED if about.trial else ASSUMPTION


def curve_table(facts: CurveFacts, means: pd.DataFrame) -> pd.DataFrame:
    """A table from `summary_frame`, with the effective rows near each dose, or else its step."""
    table = means.set_axis(["mean", "std err", "lower", "upper"], axis=1)
    if names := facts.analysis.intervals:
        places = np.searchsorted(facts.curve.basis.knots[1:-1], means.index, "right")
        table.insert(0, "interval", np.array(names)[places])
        return table
    nearby = facts.profile.ess_near(means.index.to_numpy())
    return table.assign(**{"ESS nearby": np.round(nearby).astype(int)})


def curve_caption(about: Analysis, alpha: float) -> str:
    """What `curve_table` holds."""
    return f"{about.quantity_label} at each dose, with {100 * (1 - alpha):g}% intervals"


def design_facts(about: Analysis) -> dict[str, str]:
    """The method, and the family unless it is the default."""
    method = about.method_name[0].upper() + about.method_name[1:]
    facts = {"Method": method + (", doubly robust" if about.doubly_robust else "")}
    if about.family != "gaussian":
        facts["Family"] = f"{about.family}, {FAMILIES[about.family].link_name} link"
    return facts


def _weights(facts: CurveFacts) -> dict[str, str]:
    """Over imputations, the range of the effective sample size, and the worst of the rest."""
    ess = _span(f"{size:,.1f}" for size in sorted(member.profile.ess for member in facts.members))
    return weight_facts(ess, facts.largest_weight, facts.balance)


def notes(facts: CurveFacts) -> list[str]:
    """What a reader should know before trusting the curve, the gravest first."""
    about, point_mass, words = facts.analysis, facts.curve.basis.point_mass, words_for(facts)
    found = _cautions(facts) + words.cautions() + gap_notes(facts.gaps, about.dose) + _thin_support(facts)
    if point_mass is not None and facts.curve.support is None:
        at_mass = facts.profile.at_points[0].sum()
        share = at_mass / (at_mass + facts.profile.binned[0].sum())
        found.append(
            f"{share:.0%} of the rows have {about.dose} = {dose_name(point_mass)} exactly. That dose "
            "has its own estimate, apart from the curve."
        )
    return found + facts.notes + words.notes()


def _cautions(facts: CurveFacts) -> list[str]:
    about, found = facts.analysis, []
    ess = facts.ess
    share = max(member.profile.largest_weight / member.analysis.rows for member in facts.members)
    if ess < FEW_ROWS or share > HEAVY_SHARE:
        found.append(
            f"Caution: the data barely support this curve. The {about.rows:,} rows count as {ess:,.0f}, and "
            f"one row carries {share:.0%} of the weight, so the intervals may be too narrow."
        )
    if about.clusters is not None and about.clusters < FEW_CLUSTERS:
        found.append(f"Caution: with only {about.clusters} clusters, the intervals may be too narrow.")
    if about.bootstrap_failures > 0.05 * about.bootstrap_replicates:
        found.append(
            "Caution: many bootstrap replicates failed and were left out, so the intervals may be too narrow."
        )
    left = facts.balance["after"].abs().fillna(0.0)
    if about.confounders and not (about.adjusts or about.weighting.supplied):
        found.append("Caution: nothing here adjusts for the confounders.")
    elif left.max() > max(LEFT_CORRELATION, 3 / np.sqrt(ess)) and not about.doubly_robust:
        found.append(
            f"The weights leave an imbalance of {left.max():.2f} in {left.idxmax()}, which may bias the "
            "curve. See the balance table."
        )
    return found


def _thin_support(facts: CurveFacts) -> list[str]:
    profile, dose = facts.profile, facts.analysis.dose
    found = [
        f"Thin support: {dose} = {point} has {size:.0f} effective rows."
        for point, size in zip(dose_names(*profile.points), profile.ess_near(profile.points), strict=True)
        if size < THIN_ROWS
    ]
    if facts.curve.support is not None or facts.analysis.intervals:
        return found
    low, high = facts.dose_range
    grid = np.clip(np.linspace(profile.edges[0], profile.edges[-1], 121), low, high)
    grid = grid[~np.isin(grid, profile.points)]
    thin = profile.ess_near(grid) < THIN_ROWS
    # Rows beyond the bins are at most 1% of all, spread over a long stretch.
    grid, thin = (
        np.r_[low, grid, high],
        np.r_[thin[0] | (profile.binned[0, 0] > 0), thin, thin[-1] | (profile.binned[0, -1] > 0)],
    )
    starts, stops = np.flatnonzero(np.diff(np.r_[False, thin, False])).reshape(-1, 2).T
    stretches = [
        (grid[max(start - 1, 0)], grid[min(stop, len(grid) - 1)])
        for start, stop in zip(starts, stops, strict=True)
    ]
    digits = 3 + max(int(np.log10(max(abs(grid[1]), abs(grid[-2])) / np.ptp(profile.edges))), 0)
    spans = [
        f"{number(start, digits)} to {number(stop, digits)}"
        for start, stop in stretches
        if stop - start > profile.radius(np.array([start, stop])).min()
    ]
    if spans:
        found.append(
            f"Thin support for {dose} from {' and from '.join(spans)}: few rows inform the curve there."
        )
    return found


def _curve(facts: CurveFacts) -> str:
    about, curve = facts.analysis, facts.curve
    if about.parametric:
        return about.curve_name
    scale = "" if curve.link == FAMILIES[about.family].link_name else f" on the {curve.link} scale"
    if curve.support is not None:
        return f"estimates at the {len(curve.support)} observed doses"
    return f"{about.curve_name}{scale}, {curve.effective_df:.1f} effective parameters"


def _rows(facts: CurveFacts) -> str:
    about = facts.analysis
    text = _span(f"{rows:,}" for rows in sorted(member.analysis.rows for member in facts.members))
    if facts.imputations:
        text += f" in each of {len(facts.imputations)} imputed data sets"
    if about.sample_weights:
        text += ", with sampling weights"
    return "; ".join([text, *dropped(about.rows_dropped, about.missing)])


def _span(ordered: Iterable[str]) -> str:
    first, *rest = ordered
    return f"{first} to {rest[-1]}" if rest and rest[-1] != first else first
