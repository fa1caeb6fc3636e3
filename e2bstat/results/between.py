"""The curves of a family against each other."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.linalg import block_diag

from e2bstat.curves.family import FAMILIES
from e2bstat.estimands import targets
from e2bstat.estimands.targets import Target
from e2bstat.inference import comparison, rubin
from e2bstat.inference.bands import square_root
from e2bstat.inference.heterogeneity import GroupEstimates, either, homogeneity
from e2bstat.inference.joint import Crossed, correlated_homogeneity
from e2bstat.inference.links import on_link, widest_link
from e2bstat.inference.wald import WaldTest
from e2bstat.results.curve import CurveResults
from e2bstat.results.joint_curves import JointCurves
from e2bstat.results.prediction import Prediction
from e2bstat.rows.blocks import Array


def difference(curves: JointCurves, doses: Array, scale: str) -> Prediction:
    """Pooled curves are compared in each imputed data set, since their imputations may move together."""
    (first, second), dependent, crossed = curves.values(), curves.dependent, curves.crossed
    link = widest_link([first.curve.link, second.curve.link])
    pooled = _compare(first, second, doses, scale, link)
    values, loadings, dfs = [], [], []
    for place, pair in enumerate(zip(first.parts, second.parts, strict=True)):
        found = _compare(*pair, doses, scale, link)
        apart = block_diag(*(each.curve.covariance for each in pair))
        # However two estimates are correlated, their covariance is at most twice that if independent.
        root = square_root(apart + crossed[place] if crossed else apart * (1 + dependent))
        values.append(found.values)
        loadings.append(found.gradient @ root)
        dfs.append(_df(*pair, found.gradient, dependent))
    joined, df = rubin.pool_errors(values, loadings, np.min(dfs, axis=0))
    return Prediction(pd.Index(doses, name=first.analysis.dose), df, pooled.values, joined, pooled.scale)


def compare_all(curves: JointCurves, parallel_on: str | None) -> WaldTest:
    """Test that the curves are the same, or the same but for their levels on a link's scale."""
    members, crossed, by, noun = list(curves.values()), curves.crossed, curves.by, curves._noun
    shift_allowed, link = bool(parallel_on), parallel_on or FAMILIES[members[0].analysis.family].link_name
    if len(members) < 2:
        raise ValueError(
            f"{by} has only one {'value' if by == noun else noun}, so there are no curves to compare."
        )
    doses, summaries = comparison.shared_summaries(
        [each.curve for each in members], [each.profile for each in members], *curves.dose_range
    )
    if len(summaries) < 1 + shift_allowed:
        raise ValueError(f"The {noun}s of {by} share too few doses for this comparison. Merge or drop some.")
    summaries = comparison.without_level(summaries) if shift_allowed else summaries
    for part in (part for each in members for part in each.parts) if link == "log" else ():
        targets.check_comparable(targets.means(part.curve, doses), "ratio", doses, part.analysis.dose)
    values, covariances, df = zip(
        *(_summarised(each, doses, summaries, link) for each in members), strict=True
    )
    # However G estimates are correlated, their covariance is at most G times that if independent.
    bound = len(members) if curves.dependent and not crossed else 1
    estimates = GroupEstimates(np.stack(values, axis=1), bound * np.array(covariances), np.array(df))
    counts = {len(summaries)}
    if not members[0].analysis.parametric and all(each.curve.support is None for each in members):
        # A smoother leaves little noise in the bends, which would drown the trend's evidence in many groups.
        counts.add(min(comparison.TREND - shift_allowed, len(summaries)))
    least = min(part._test_df for each in members for part in each.parts)
    if min(counts) > least:
        raise ValueError(
            f"A {noun} of {by} has only {least:g} degrees of freedom, too few to compare {min(counts)} "
            "features of its curve. Merge it with another, or fit straight lines."
        )
    tested = [count for count in sorted(counts) if count <= least]
    if not crossed:
        return either([homogeneity(estimates.leading(count)) for count in tested])
    between = _between(members, doses, summaries, crossed, link)
    return either([correlated_homogeneity(estimates.leading(count), between, least) for count in tested])


def _between(
    members: Sequence[CurveResults], doses: Array, summaries: Array, crossed: Crossed, link: str
) -> Array:
    """(groups, q, groups, q): the covariance of each group's summaries with the others'."""
    found = []
    for place, matrix in enumerate(crossed):
        maps = block_diag(*(summaries @ on_link(each.parts[place].curve, doses, link)[1] for each in members))
        found.append(maps @ matrix @ maps.T)
    return np.mean(found, axis=0).reshape((len(members), len(summaries)) * 2)


def _summarised(
    member: CurveResults, doses: Array, summaries: Array, link: str
) -> tuple[Array, Array, float]:
    """Each imputation's summaries, their mean covariance, and its least degrees of freedom."""
    about, values, covariances, dfs = member.analysis, [], [], []
    for part in member.parts:
        found = comparison.summarised(part.curve, doses, summaries, link)
        growth, df = 1.0, min(part._test_df, found.df or np.inf)
        if not (about.parametric and about.cov_type == "HC0"):  # which asks for the textbook's test
            growth, of_rows = part._allowances()
            df = 1 / (1 / df + 1 / of_rows)
        values.append(found.values)
        covariances.append(growth * found.covariance)
        dfs.append(df)
    return np.array(values), np.mean(covariances, axis=0), max(min(dfs), len(summaries))


def _compare(first: CurveResults, second: CurveResults, doses: Array, scale: str, link: str) -> Target:
    """With a gradient in the parameters of both."""
    high, low = targets.means(first.curve, doses), targets.means(second.curve, doses)
    for found in (high, low):
        targets.check_comparable(found, scale, doses, first.analysis.dose)
    return targets.compare(
        Target(high.values, np.hstack([high.gradient, 0 * low.gradient]), high.scale),
        Target(low.values, np.hstack([0 * high.gradient, low.gradient]), low.scale),
        scale,
        link,
    )


def _df(first: CurveResults, second: CurveResults, gradient: Array, dependent: bool) -> Array:
    """Welch's for independent curves, and otherwise the fewer."""
    sides = list(zip((first, second), np.hsplit(gradient, [first.curve.basis.size]), strict=True))
    dfs = np.array([np.broadcast_to(each._df(part), len(gradient)) for each, part in sides])
    if dependent:
        return dfs.min(axis=0)
    variances = np.array([np.sum(part @ each.curve.covariance * part, axis=1) for each, part in sides])
    shares = variances / np.maximum(variances.sum(axis=0), 1e-300)
    with np.errstate(divide="ignore"):
        return 1 / np.sum(shares**2 / dfs, axis=0)
