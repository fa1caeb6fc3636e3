"""Descriptions of a curve's standard errors: the estimator, the added variance terms and the design."""

import re
from collections.abc import Iterable

from e2bstat.inputs.messages import in_words
from e2bstat.records.analysis import CurveFacts
from e2bstat.summaries.facts import clusters_counted


def in_brief(facts: CurveFacts) -> str:
    """The "Intervals" line of a summary."""
    analysis, phrases = facts.analysis, [_variance_parts(facts, detailed=False)]
    if analysis.survey or analysis.clusters:
        phrases.append(analysis.survey or clusters_counted(analysis.clusters, analysis.two_way))
    return "; ".join([*phrases, "Rubin's rules"] if facts.imputations else phrases)


def in_subgroups(subgroups: Iterable[CurveFacts]) -> str:
    """The "Intervals" line of the smallest subgroup, since counts of clusters and replicates may differ."""
    by_size = sorted(subgroups, key=lambda facts: facts.analysis.rows)
    return _first([in_brief(facts) for facts in by_size], "the smallest subgroup")


def in_full(facts: CurveFacts) -> str:
    """The methods paragraph's sentences on the standard errors."""
    clusters, survey = facts.analysis.clusters, facts.analysis.survey
    dependence = "" if clusters is None else f" They allowed for dependence within {clusters:,} clusters."
    if two_way := facts.analysis.two_way:
        counts = f"{two_way[0]:,} and {two_way[1]:,} clusters"
        dependence = f" They allowed for two-way clustering (Cameron et al., 2011), with {counts}."
    if survey is not None:
        linearised = " (Binder, 1983)" if facts.analysis.cov_type == "survey" else ""
        dependence = f" They reflected the design of the whole survey{linearised}, which had {survey}."
    if any(member.curve.parts[0].shares is not None for member in facts.members):
        dependence += (
            " We applied a small-sample correction to clusters of high leverage, with Satterthwaite's "
            "degrees of freedom (Bell and McCaffrey, 2002)."
        )
    parts = _variance_parts(facts, detailed=True).replace("sandwich", "sandwich estimator", 1)
    if match := re.match(r"bootstrap, ([\d,]+) replicates, ([\d,]+) more failed", parts):
        failed = "" if match[2] == "0" else f" (a further {match[2]} failed)"
        parts = f"bootstrap of {match[1]} replicates{failed}{parts[match.end() :]}"
    return f"Standard errors came from a {parts}.{dependence}"


def _variance_parts(facts: CurveFacts, *, detailed: bool) -> str:
    """The variance estimator and the non-zero terms added to it, before any pooling over imputations."""
    texts = []
    for member in facts.members:
        first, *rest = member.curve.parts
        estimator, *added = (
            part.wording + (f", {part.detail}" if detailed and part.detail else "")
            for part in (first, *(part for part in rest if part.covariance.any()))
        )
        texts.append(f"{estimator}, plus {in_words(added)}" if added else estimator)
    return _first(texts, "the first imputed data set")


def _first(texts: list[str], source: str) -> str:
    """The first text, with its `source` if any other differs."""
    return texts[0] if len(set(texts)) == 1 else f"{texts[0]} (in {source})"
