"""What went into a curve's standard errors, in the words of the parts of its variance."""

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
    dependence = "" if clusters is None else f" They allow for dependence within {clusters:,} clusters."
    if two_way := facts.analysis.two_way:
        counts = clusters_counted(clusters, two_way)
        dependence = f" They allow for dependence within {counts} (Cameron et al., 2011)."
    if survey is not None:
        linearised = " (Binder, 1983)" * (facts.analysis.cov_type == "survey")
        dependence = f" They follow the design of the whole survey, through {survey}{linearised}."
    if any(member.curve.parts[0].shares is not None for member in facts.members):
        dependence += (
            " Clusters of high leverage had their residuals enlarged, and each estimate had its own degrees "
            "of freedom (Bell and McCaffrey, 2002)."
        )
    return f"Standard errors came from a {_parts(facts, detailed=True)}.{dependence}"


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
