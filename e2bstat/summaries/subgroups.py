"""The summary of the curves of several subgroups."""

from collections.abc import Hashable, Mapping
from typing import Any

import pandas as pd

from e2bstat.inference.wald import WaldTest
from e2bstat.records.analysis import CurveFacts
from e2bstat.studies import words_for
from e2bstat.summaries import intervals
from e2bstat.summaries.curve import ASSUMPTION, curve_caption, curve_table, design_facts, notes
from e2bstat.summaries.facts import dropped, worst_correlations
from e2bstat.summaries.summary import Summary


def summarise(
    by: str,
    subgroups: Mapping[Hashable, CurveFacts],
    means: Mapping[Hashable, pd.DataFrame],
    tests: Mapping[str, WaldTest],
    remarks: list[str],
    alpha: float,
) -> Summary:
    """The tests between subgroups and `remarks` on them, and each one's weights and curve."""
    about = next(iter(subgroups.values())).analysis
    words = [words_for(facts) for facts in subgroups.values()]
    lines = design_facts(about) | {"Curve": about.curve_name} | words[0].subgroup_lines()
    lines["Intervals"] = intervals.in_subgroups(subgroups.values())
    lines |= {name: str(test) for name, test in tests.items()}
    curves = {label: curve_table(facts, means[label]) for label, facts in subgroups.items()}
    weights = pd.DataFrame(map(_weight_figures, subgroups.values()), pd.Index(list(subgroups), name=by))
    tables = {"Weights": weights, curve_caption(about, alpha): stacked(curves, by)}
    for caption in words[0].subgroup_rows():
        counts = pd.DataFrame([each.subgroup_rows()[caption] for each in words], weights.index)
        tables = {caption: counts.fillna(0).convert_dtypes()} | tables
    title = f"Dose-response curves of {about.outcome} on {about.dose}, by {by}"
    return Summary(title, lines, tables, [*remarks, *_notes(by, subgroups), ASSUMPTION])


def stacked(parts: Mapping[Hashable, Any], by: str) -> Any:
    """One table, with the subgroup as the first level of its index."""
    keys = pd.Index(list(parts), name=by, tupleize_cols=False)
    return pd.concat(list(parts.values()), keys=keys)


def _weight_figures(facts: CurveFacts) -> dict[str, float]:
    """Over imputations, the worst of each."""
    (before, _), (after, _) = worst_correlations(facts.balance)
    return {
        "rows": facts.analysis.rows,
        "ESS": facts.ess,
        "largest weight": facts.largest_weight,
        "worst corr. before": before,
        "after": round(after, 6),
    }


def _notes(by: str, subgroups: Mapping[Hashable, CurveFacts]) -> list[str]:
    """The notes of each subgroup, under its label unless all of them have it."""
    each = {
        label: dropped(facts.analysis.rows_dropped, facts.analysis.missing)
        + notes(facts)
        + words_for(facts).assumptions()
        for label, facts in subgroups.items()
    }
    common = [note for note in next(iter(each.values())) if all(note in found for found in each.values())]
    own = [f"{by} = {label}: {note}" for label, found in each.items() for note in found if note not in common]
    return common + own
