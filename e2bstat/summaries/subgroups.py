"""The summary and the methods text of the curves of several subgroups."""

from collections.abc import Hashable, Mapping
from dataclasses import replace
from typing import Any

import pandas as pd

from e2bstat.inference.wald import WaldTest
from e2bstat.inputs.messages import in_words
from e2bstat.records.analysis import CurveFacts
from e2bstat.studies import words_for
from e2bstat.summaries import intervals
from e2bstat.summaries.curve import assumption, curve_caption, curve_table, design_facts, notes
from e2bstat.summaries.facts import dropped, worst_correlations
from e2bstat.summaries.narrative import data_sentences, references_of, step_sentences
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
    for caption in dict.fromkeys(caption for each in words for caption in each.subgroup_rows()):
        counts = pd.DataFrame([each.subgroup_rows().get(caption, {}) for each in words], weights.index)
        tables = {caption: counts.fillna(0).convert_dtypes()} | tables
    title = f"Dose-response curves of {about.outcome} on {about.dose}, by {by}"
    return Summary(title, lines, tables, [*remarks, *_notes(by, subgroups), assumption(about)])


def opening_sentences(
    by: str, subgroups: Mapping[Hashable, CurveFacts], dependent: bool, covariance_known: bool
) -> list[str]:
    """The data of all the subgroups together, how they were split, and how their curves are compared."""
    each = [facts.analysis for facts in subgroups.values()]
    confounders = tuple(dict.fromkeys(name for about in each for name in about.confounders))
    whole = replace(each[0], rows=sum(about.rows for about in each), confounders=confounders)
    sizes = in_words(
        [f"{label} ({facts.analysis.rows:,} observations)" for label, facts in subgroups.items()]
    )
    compared = "treated the curves as independent"
    if dependent:
        compared = f"used {'' if covariance_known else 'a conservative bound on '}the curves' covariance"
    return [
        *data_sentences(whole),
        f"The analysis was stratified by {by}, into the subgroups {sizes}.",
        *[f"Comparisons between subgroups {compared}."] * (len(each) > 1),
    ]


def methods_text(by: str, curves: Mapping[Hashable, CurveFacts], opening: list[str], references: bool) -> str:
    """A paragraph on what all the curves share, and then one on the rest for each."""
    common, own = _common_and_own({label: step_sentences(facts) for label, facts in curves.items()})
    paragraphs = [
        opening + common,
        *(_led(f"For {by} = {label},", rest) for label, rest in own.items() if rest),
    ]
    cited = sorted(
        {paper for facts in curves.values() for paper in references_of(facts)} if references else ()
    )
    return "\n\n".join([*map(" ".join, paragraphs), *cited])


def _led(lead: str, sentences: list[str]) -> list[str]:
    first, *rest = sentences
    return [lead, first[:1].lower() + first[1:], *rest]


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
    common, own = _common_and_own(each)
    return common + [f"{by} = {label}: {note}" for label, rest in own.items() for note in rest]


def _common_and_own(each: Mapping[Hashable, list[str]]) -> tuple[list[str], dict[Hashable, list[str]]]:
    """The sentences that all the curves have, and each one's others."""
    common = [text for text in next(iter(each.values())) if all(text in found for found in each.values())]
    return common, {label: [text for text in found if text not in common] for label, found in each.items()}
