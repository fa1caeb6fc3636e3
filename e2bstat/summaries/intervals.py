"""What went into a curve's standard errors, in the words of the parts of its variance."""

import re
from collections.abc import Iterable

from e2bstat.inputs.messages import in_words
from e2bstat.records.analysis import CurveFacts
from e2bstat.summaries.facts import clusters_counted


def in_brief(facts: CurveFacts) -> str:
    """For the summary."""
    clusters, survey = facts.analysis.clusters, facts.analysis.survey
    found = [
        _parts(facts, detailed=False),
        *([survey or clusters_counted(clusters, facts.analysis.two_way)] if survey or clusters else []),
    ]
    return "; ".join(found + ["Rubin's rules"] * bool(facts.imputations))


def in_subgroups(subgroups: Iterable[CurveFacts]) -> str:
    """Counts of clusters and replicates differ between subgroups, so these are the smallest subgroup's."""
    each = {in_brief(facts): None for facts in sorted(subgroups, key=lambda facts: facts.analysis.rows)}
    return next(iter(each)) + (" (in the smallest subgroup)" if len(each) > 1 else "")


def in_full(facts: CurveFacts) -> str:
    """For the methods paragraph."""
    clusters, survey = facts.analysis.clusters, facts.analysis.survey
    dependence = "" if clusters is None else f" They allowed for dependence within {clusters:,} clusters."
    if two_way := facts.analysis.two_way:
        counts = f"{two_way[0]:,} and {two_way[1]:,} clusters"
        dependence = f" They allowed for two-way clustering (Cameron et al., 2011), with {counts}."
    if survey is not None:
        linearised = " (Binder, 1983)" * (facts.analysis.cov_type == "survey")
        dependence = f" They reflected the design of the whole survey{linearised}, which had {survey}."
    if any(member.curve.parts[0].shares is not None for member in facts.members):
        dependence += (
            " We applied a small-sample correction to clusters of high leverage, with Satterthwaite's "
            "degrees of freedom (Bell and McCaffrey, 2002)."
        )
    parts = _parts(facts, detailed=True).replace("sandwich", "sandwich estimator", 1)
    parts = re.sub(r"^bootstrap, ([\d,]+) replicates, ([\d,]+) more failed", _replicates, parts)
    return f"Standard errors came from a {parts}.{dependence}"


def _replicates(counts: re.Match[str]) -> str:
    return f"bootstrap of {counts[1]} replicates" + f" (a further {counts[2]} failed)" * (counts[2] != "0")


def _parts(facts: CurveFacts, *, detailed: bool) -> str:
    """Of the fits themselves: pooling has words of its own."""
    each: dict[str, None] = {}
    for member in facts.members:
        first, *rest = member.curve.parts
        estimator, *others = (
            part.wording + (f", {part.detail}" if detailed and part.detail else "")
            for part in (first, *(part for part in rest if part.covariance.any()))
        )
        each[estimator + (f", plus {in_words(others)}" if others else "")] = None
    return next(iter(each)) + (" (in the first imputed data set)" if len(each) > 1 else "")
