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
    """The tests between subgroups with `remarks` on them, and each subgroup's weights and curve."""
    analysis = next(iter(subgroups.values())).analysis
    words = [words_for(facts) for facts in subgroups.values()]
    lines = design_facts(analysis) | {"Curve": analysis.curve_name} | words[0].subgroup_lines()
    lines["Intervals"] = intervals.in_subgroups(subgroups.values())
    lines |= {name: str(test) for name, test in tests.items()}
    curves = {label: curve_table(facts, means[label]) for label, facts in subgroups.items()}
    weights = pd.DataFrame(map(_weight_diagnostics, subgroups.values()), pd.Index(list(subgroups), name=by))
    tables = {"Weights": weights, curve_caption(analysis, alpha): stacked(curves, by)}
    for caption in dict.fromkeys(caption for kind in words for caption in kind.subgroup_rows()):
        counts = pd.DataFrame([kind.subgroup_rows().get(caption, {}) for kind in words], weights.index)
        tables = {caption: counts.fillna(0).convert_dtypes()} | tables
    title = f"Dose-response curves of {analysis.outcome} on {analysis.dose}, by {by}"
    return Summary(title, lines, tables, [*remarks, *_notes(by, subgroups), assumption(analysis)])


def opening_sentences(
    by: str, subgroups: Mapping[Hashable, CurveFacts], dependent: bool, covariance_known: bool
) -> list[str]:
    """Sentences on the whole sample, its split into subgroups, and how their curves are compared."""
    analyses = [facts.analysis for facts in subgroups.values()]
    confounders = tuple(dict.fromkeys(name for analysis in analyses for name in analysis.confounders))
    whole = replace(analyses[0], rows=sum(analysis.rows for analysis in analyses), confounders=confounders)
    sizes = [f"{label} ({facts.analysis.rows:,} observations)" for label, facts in subgroups.items()]
    compared = "treated the curves as independent"
    if dependent:
        compared = f"used {'' if covariance_known else 'a conservative bound on '}the curves' covariance"
    return [
        *data_sentences(whole),
        f"The analysis was stratified by {by}, into the subgroups {in_words(sizes)}.",
        *([f"Comparisons between subgroups {compared}."] if len(subgroups) > 1 else []),
    ]


def methods_text(by: str, curves: Mapping[Hashable, CurveFacts], opening: list[str], references: bool) -> str:
    """A paragraph on what all the curves share, then one for each that differs, then any references."""
    common, specific = _split_common({label: step_sentences(facts) for label, facts in curves.items()})
    paragraphs = [" ".join(opening + common)]
    for label, sentences in specific.items():
        if text := " ".join(sentences):
            paragraphs.append(f"For {by} = {label}, {text[0].lower()}{text[1:]}")
    if references:
        paragraphs += sorted({paper for facts in curves.values() for paper in references_of(facts)})
    return "\n\n".join(paragraphs)


def stacked(parts: Mapping[Hashable, Any], by: str) -> Any:
    """One table, with the subgroup as the first level of its index."""
    keys = pd.Index(list(parts), name=by, tupleize_cols=False)
    return pd.concat(list(parts.values()), keys=keys)


def _weight_diagnostics(facts: CurveFacts) -> dict[str, float]:
    """A subgroup's row of the table of weights. Over imputations, each figure is the worst."""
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
    by_subgroup = {
        label: dropped(facts.analysis.rows_dropped, facts.analysis.missing)
        + notes(facts)
        + words_for(facts).assumptions()
        for label, facts in subgroups.items()
    }
    common, specific = _split_common(by_subgroup)
    return common + [f"{by} = {label}: {note}" for label, rest in specific.items() for note in rest]


def _split_common(texts: Mapping[Hashable, list[str]]) -> tuple[list[str], dict[Hashable, list[str]]]:
    """The sentences that all the curves have, and each curve's other sentences."""
    common = [text for text in next(iter(texts.values())) if all(text in row for row in texts.values())]
    return common, {label: [text for text in row if text not in common] for label, row in texts.items()}
