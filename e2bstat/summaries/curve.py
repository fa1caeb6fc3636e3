"""The one-screen summary of a curve, and the cautions that go with it."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from e2bstat.curves.family import FAMILIES
from e2bstat.inference.wald import WaldTest
from e2bstat.inputs.messages import number
from e2bstat.records.analysis import Analysis, CurveFacts
from e2bstat.rows.design import FEW_CLUSTERS
from e2bstat.rows.profile import DoseProfile
from e2bstat.studies import words_for
from e2bstat.summaries import intervals
from e2bstat.summaries.facts import NOTABLE_CORRELATION, dropped, weight_facts
from e2bstat.summaries.gaps import gap_notes
from e2bstat.summaries.summary import Summary, dose_name, dose_names

THIN_ROWS = 10  # the effective sample size near a dose, below which its support is thin
FEW_ROWS = 50  # the effective sample size of the whole fit that draws a caution
HEAVY_SHARE = 0.1  # of the total weight, on one row
ASSUMPTION = "The curve is causal only if no confounder is unmeasured."
RANDOMISED = "Nothing was adjusted for, so the curve is causal only if the dose was assigned as if at random."


def summarise(
    facts: CurveFacts, means: pd.DataFrame, parameters: pd.DataFrame, tests: dict[str, WaldTest], alpha: float
) -> Summary:
    """The summary of a curve: its `means` at a few doses, any interpretable parameters, and the tests."""
    analysis, link, words = facts.analysis, facts.curve.link, words_for(facts)
    tables = {curve_caption(analysis, alpha): curve_table(facts, means)}
    if analysis.parametric and analysis.param_names[0] == "Intercept":
        tables["Parameters" + ("" if link == "identity" else f", on the {link} scale")] = parameters
    lines = design_facts(analysis) | {"Curve": _curve_line(facts), "Rows": _rows_line(facts)}
    lines |= words.lines() | (_weight_lines(facts) if analysis.confounders else {})
    lines |= {"Intervals": intervals.in_brief(facts)}
    lines |= {name: str(test) for name, test in tests.items()}
    title = f"Dose-response curve of {analysis.outcome} on {analysis.dose}{analysis.at_modifier}"
    return Summary(title, lines, tables, [*notes(facts), *words.assumptions(), assumption(analysis)])


def assumption(analysis: Analysis) -> str:
    """The identifying assumption, which is a summary's last note."""
    return RANDOMISED if analysis.trial else ASSUMPTION


def curve_table(facts: CurveFacts, means: pd.DataFrame) -> pd.DataFrame:
    """A `summary_frame` with the effective sample size near each dose, or a step function's intervals."""
    table = means.set_axis(["mean", "std err", "lower", "upper"], axis=1)
    if names := facts.analysis.intervals:
        places = np.searchsorted(facts.curve.basis.knots[1:-1], means.index, "right")
        table.insert(0, "interval", np.array(names)[places])
        return table
    nearby = facts.profile.ess_near(means.index.to_numpy())
    return table.assign(**{"ESS nearby": np.round(nearby).astype(int)})


def curve_caption(analysis: Analysis, alpha: float) -> str:
    """The caption of a `curve_table`."""
    return f"{analysis.quantity_label} at each dose, with {100 * (1 - alpha):g}% intervals"


def design_facts(analysis: Analysis) -> dict[str, str]:
    """Lines on the method, and on the family unless it is the default."""
    method = analysis.method_name[0].upper() + analysis.method_name[1:]
    facts = {"Method": method + (", doubly robust" if analysis.doubly_robust else "")}
    if analysis.family != "gaussian":
        facts["Family"] = f"{analysis.family}, {FAMILIES[analysis.family].link_name} link"
    return facts


def _weight_lines(facts: CurveFacts) -> dict[str, str]:
    """Lines on the weights. Over imputations: the range of the ESS, and the worst of each other figure."""
    ess = _range_of(f"{size:,.1f}" for size in sorted(member.profile.ess for member in facts.members))
    return weight_facts(ess, facts.largest_weight, facts.balance)


def notes(facts: CurveFacts) -> list[str]:
    """The cautions and notes on a curve, the most serious first."""
    analysis, point_mass, words = facts.analysis, facts.curve.basis.point_mass, words_for(facts)
    sentences = _cautions(facts) + words.cautions()
    sentences += gap_notes(facts.gaps, analysis.dose) + _thin_support(facts)
    if point_mass is not None and facts.curve.support is None:
        at_mass = facts.profile.at_points[0].sum()
        share = at_mass / (at_mass + facts.profile.binned[0].sum())
        sentences.append(
            f"{share:.0%} of the rows have {analysis.dose} = {dose_name(point_mass)} exactly. That dose "
            "has its own estimate, apart from the curve."
        )
    return sentences + facts.notes + words.notes()


def _cautions(facts: CurveFacts) -> list[str]:
    """Notes on whatever may bias the curve or make its intervals too narrow."""
    analysis, cautions = facts.analysis, []
    ess, too_narrow = facts.ess, "the intervals may be too narrow"
    share = max(member.profile.largest_weight / member.analysis.rows for member in facts.members)
    if ess < FEW_ROWS or share > HEAVY_SHARE:
        cautions.append(
            f"Caution: the data barely support this curve. The {analysis.rows:,} rows have an effective "
            f"sample size of {ess:,.0f}, and one row carries {share:.0%} of the weight, so {too_narrow}."
        )
    if analysis.clusters is not None and analysis.clusters < FEW_CLUSTERS:
        cautions.append(f"Caution: with only {analysis.clusters} clusters, {too_narrow}.")
    if analysis.bootstrap_failures > 0.05 * analysis.bootstrap_replicates:
        cautions.append(f"Caution: many bootstrap replicates failed and were left out, so {too_narrow}.")
    imbalance = facts.balance["after"].abs().fillna(0.0)
    if analysis.confounders and not analysis.adjusted:
        cautions.append("Caution: nothing here adjusts for the confounders.")
    elif imbalance.max() > max(NOTABLE_CORRELATION, 3 / np.sqrt(ess)) and not analysis.doubly_robust:
        cautions.append(
            f"The weights leave an imbalance of {imbalance.max():.2f} in {imbalance.idxmax()}, which may "
            "bias the curve. See the balance table."
        )
    return cautions


def _thin_support(facts: CurveFacts) -> list[str]:
    """Notes on the point masses and the dose intervals whose local effective sample size is small."""
    profile, dose = facts.profile, facts.analysis.dose
    sentences = [
        f"Thin support: {dose} = {point} has {size:.0f} effective rows."
        for point, size in zip(dose_names(*profile.points), profile.ess_near(profile.points), strict=True)
        if size < THIN_ROWS
    ]
    if facts.curve.support is not None or facts.analysis.intervals:
        return sentences
    if spans := " and from ".join(_thin_intervals(profile, *facts.dose_range)):
        sentences.append(f"Thin support for {dose} from {spans}: few rows inform the curve there.")
    return sentences


def _thin_intervals(profile: DoseProfile, low: float, high: float) -> list[str]:
    """The intervals of thin support as text, unless they are narrower than the local ESS's window."""
    grid = np.clip(np.linspace(profile.edges[0], profile.edges[-1], 121), low, high)
    grid = grid[~np.isin(grid, profile.points)]
    thin = profile.ess_near(grid) < THIN_ROWS
    # A tail beyond the bins is long and holds at most 1% of the rows, so it counts as thin.
    thin = np.r_[thin[0] | (profile.binned[0, 0] > 0), thin, thin[-1] | (profile.binned[0, -1] > 0)]
    digits = 3 + max(int(np.log10(np.abs(grid[[0, -1]]).max() / np.ptp(profile.edges))), 0)
    # Each run of thin points extends to its neighbours on the grid.
    runs = np.flatnonzero(np.diff(np.r_[False, thin, False])).reshape(-1, 2)
    spans = np.r_[low, low, grid, high, high][runs + [0, 1]]
    wide = [ends for ends in spans if np.ptp(ends) > profile.radius(ends).min()]
    return [" to ".join(number(end, digits) for end in ends) for ends in wide]


def _curve_line(facts: CurveFacts) -> str:
    """The kind of curve, with a smoother's link and effective degrees of freedom."""
    analysis, curve = facts.analysis, facts.curve
    if analysis.parametric:
        return analysis.curve_name
    scale = "" if curve.link == FAMILIES[analysis.family].link_name else f" on the {curve.link} scale"
    if curve.support is not None:
        return f"estimates at the {len(curve.support)} observed doses"
    return f"{analysis.curve_name}{scale}, {curve.effective_df:.1f} effective parameters"


def _rows_line(facts: CurveFacts) -> str:
    """The number of rows used, and of those dropped."""
    analysis = facts.analysis
    text = _range_of(f"{rows:,}" for rows in sorted(member.analysis.rows for member in facts.members))
    if facts.imputations:
        text += f" in each of {len(facts.imputations)} imputed data sets"
    if analysis.sample_weights:
        text += ", with sampling weights"
    return "; ".join([text, *dropped(analysis.rows_dropped, analysis.missing)])


def _range_of(ordered: Iterable[str]) -> str:
    """ "First to last" of some sorted values, or their one value if those are the same."""
    first, *rest = ordered
    return f"{first} to {rest[-1]}" if rest and rest[-1] != first else first
