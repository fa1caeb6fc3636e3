"""The summary and the methods text of a family of curves, such as those of subgroups or horizons."""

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

FamilyFacts = Mapping[Hashable, CurveFacts]  # by label


def summarise(
    by: str,
    subgroups: FamilyFacts,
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


def subgroup_sentences(by: str, subgroups: FamilyFacts, dependent: bool, covariance_known: bool) -> list[str]:
    """Sentences on the whole sample, its split into subgroups, and how their curves are compared."""
    analyses = [facts.analysis for facts in subgroups.values()]
    confounders = tuple(dict.fromkeys(name for analysis in analyses for name in analysis.confounders))
    whole = replace(analyses[0], rows=sum(analysis.rows for analysis in analyses), confounders=confounders)
    sizes = [f"{label} ({facts.analysis.rows:,} observations)" for label, facts in subgroups.items()]
    compared = _covariance_used(covariance_known) if dependent else "treated the curves as independent"
    return [
        *data_sentences(whole),
        f"The analysis was stratified by {by}, into the subgroups {in_words(sizes)}.",
        *([f"Comparisons between subgroups {compared}."] if len(subgroups) > 1 else []),
    ]


def horizon_sentences(curves: FamilyFacts, quantity: str, covariance_known: bool) -> list[str]:
    """Sentences on the data and the horizons. `quantity` names the estimand without a horizon."""
    analysis = list(curves.values())[-1].analysis
    assert analysis.follow_up is not None
    first, *rest = data_sentences(analysis)
    horizons = in_words([str(horizon) for horizon in curves])
    return [
        first.replace(analysis.quantity, quantity, 1),
        *rest,
        f"The horizons were {analysis.follow_up.time_name} = {horizons}.",
        "Any models of the hazards were fitted once, up to the last horizon, and isotonic regression made "
        "the curves non-decreasing in time.",
        f"Comparisons between horizons {_covariance_used(covariance_known)}.",
    ]


def _covariance_used(known: bool) -> str:
    return f"used {'' if known else 'a conservative bound on '}the curves' covariance"


def methods_text(by: str, curves: FamilyFacts, opening: list[str], references: bool) -> str:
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


def _notes(by: str, subgroups: FamilyFacts) -> list[str]:
    """The notes of each subgroup, under its label unless all of them have it."""
    by_subgroup = {}
    for label, facts in subgroups.items():
        lost = dropped(facts.analysis.rows_dropped, facts.analysis.missing)
        by_subgroup[label] = lost + notes(facts) + words_for(facts).assumptions()
    common, specific = _split_common(by_subgroup)
    return common + [f"{by} = {label}: {note}" for label, rest in specific.items() for note in rest]


def _split_common(texts: Mapping[Hashable, list[str]]) -> tuple[list[str], dict[Hashable, list[str]]]:
    """The sentences that all the curves have, and each curve's other sentences."""
    common = [text for text in next(iter(texts.values())) if all(text in row for row in texts.values())]
    return common, {label: [text for text in row if text not in common] for label, row in texts.items()}
