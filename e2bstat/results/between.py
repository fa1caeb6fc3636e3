"""Differences and tests between the curves of a family."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.linalg import block_diag

from e2bstat.curves.family import FAMILIES
from e2bstat.estimands import targets
from e2bstat.estimands.targets import Target
from e2bstat.inference import comparison, rubin
from e2bstat.inference.bands import square_root
from e2bstat.inference.heterogeneity import GroupEstimates, homogeneity, simes_test
from e2bstat.inference.joint import CrossCovariances, correlated_homogeneity
from e2bstat.inference.links import on_link, widest_link
from e2bstat.inference.wald import WaldTest
from e2bstat.results.curve import CurveResults
from e2bstat.results.labelled_curves import LabelledCurves
from e2bstat.results.prediction import Prediction
from e2bstat.rows.blocks import Array


def difference(curves: LabelledCurves, doses: Array, scale: str) -> Prediction:
    """The first of two curves against the second.

    Pooled curves are compared within each imputed data set, since their imputations may be correlated.
    """
    (first, second), dependent, cross_cov = curves.values(), curves.dependent, curves.cross_cov
    link = widest_link([first.curve.link, second.curve.link])
    pooled = _contrast(first, second, doses, scale, link)
    values, loadings, dfs = [], [], []
    for place, pair in enumerate(zip(first.parts, second.parts, strict=True)):
        target = _contrast(*pair, doses, scale, link)
        independent = block_diag(*(fit.curve.covariance for fit in pair))
        # However two estimates are correlated, their covariance is at most twice that if independent.
        root = square_root(independent + cross_cov[place] if cross_cov else independent * (1 + dependent))
        values.append(target.values)
        loadings.append(target.gradient @ root)
        dfs.append(_df(*pair, target.gradient, dependent))
    joined, df = rubin.pool_errors(values, loadings, np.min(dfs, axis=0))
    return Prediction(pd.Index(doses, name=first.analysis.dose), df, pooled.values, joined, pooled.scale)


def test_homogeneity(curves: LabelledCurves, parallel_on: str | None) -> WaldTest:
    """Test that the curves are the same, or the same but for their levels on a link's scale.

    Each curve is reduced to a few linear summaries (its level, slope and first bends) over the shared doses,
    and a Wald test compares those between the curves.
    """
    members, cross_cov, by, noun = list(curves.values()), curves.cross_cov, curves.by, curves._noun
    shift_allowed, link = bool(parallel_on), parallel_on or FAMILIES[members[0].analysis.family].link_name
    if len(members) < 2:
        level = "value" if by == noun else noun
        raise ValueError(f"{by} has only one {level}, so there are no curves to compare.")
    fitted, profiles = [fit.curve for fit in members], [fit.profile for fit in members]
    doses, summaries = comparison.shared_functionals(fitted, profiles, *curves.dose_range)
    if len(summaries) < 1 + shift_allowed:
        raise ValueError(f"The {noun}s of {by} share too few doses for this comparison. Merge or drop some.")
    summaries = comparison.without_level(summaries) if shift_allowed else summaries
    parts = [part for fit in members for part in fit.parts]
    for part in parts if link == "log" else ():
        targets.check_comparable(targets.means(part.curve, doses), "ratio", doses, part.analysis.dose)
    by_member = [_summary_estimates(fit, doses, summaries, link) for fit in members]
    values, covariances, df = zip(*by_member, strict=True)
    # However G estimates are correlated, their covariance is at most G times that if independent.
    bound = len(members) if curves.dependent and not cross_cov else 1
    estimates = GroupEstimates(np.stack(values, axis=1), bound * np.array(covariances), np.array(df))
    counts = {len(summaries)}
    if not members[0].analysis.parametric and all(fit.curve.support is None for fit in members):
        # Also test the level and slope alone, since with many groups the other summaries dilute the power.
        counts.add(min(comparison.TREND - shift_allowed, len(summaries)))
    least_df = min(part._test_df for part in parts)
    if min(counts) > least_df:
        raise ValueError(
            f"A {noun} of {by} has only {least_df:g} degrees of freedom, too few to compare {min(counts)} "
            "features of its curve. Merge it with another, or fit straight lines."
        )
    tested = [estimates.leading(count) for count in sorted(counts) if count <= least_df]
    if not cross_cov:
        return simes_test([homogeneity(leading) for leading in tested])
    between = _cross_covariance(members, doses, summaries, cross_cov, link)
    return simes_test([correlated_homogeneity(leading, between, least_df) for leading in tested])


def _cross_covariance(
    members: Sequence[CurveResults], doses: Array, summaries: Array, cross_cov: CrossCovariances, link: str
) -> Array:
    """(groups, q, groups, q): the covariance of each group's summaries with the others'."""
    matrices = []
    for place, matrix in enumerate(cross_cov):
        maps = block_diag(*(summaries @ on_link(fit.parts[place].curve, doses, link)[1] for fit in members))
        matrices.append(maps @ matrix @ maps.T)
    return np.mean(matrices, axis=0).reshape((len(members), len(summaries)) * 2)


def _summary_estimates(
    member: CurveResults, doses: Array, summaries: Array, link: str
) -> tuple[Array, Array, float]:
    """Each imputation's summaries, their mean covariance, and its least degrees of freedom."""
    analysis, values, covariances, dfs = member.analysis, [], [], []
    for part in member.parts:
        estimate = comparison.summarised(part.curve, doses, summaries, link)
        inflation, df = 1.0, min(part._test_df, estimate.df or np.inf)
        if not (analysis.parametric and analysis.cov_type == "HC0"):  # which asks for the textbook's test
            inflation, rows_df = part._small_sample_correction()
            df = 1 / (1 / df + 1 / rows_df)
        values.append(estimate.values)
        covariances.append(inflation * estimate.covariance)
        dfs.append(df)
    return np.array(values), np.mean(covariances, axis=0), max(min(dfs), len(summaries))


def _contrast(first: CurveResults, second: CurveResults, doses: Array, scale: str, link: str) -> Target:
    """The first curve against the second, with a gradient in the parameters of both."""
    high, low = targets.means(first.curve, doses), targets.means(second.curve, doses)
    for means in (high, low):
        targets.check_comparable(means, scale, doses, first.analysis.dose)
    first_means = Target(high.values, np.hstack([high.gradient, 0 * low.gradient]), high.scale)
    second_means = Target(low.values, np.hstack([0 * high.gradient, low.gradient]), low.scale)
    return targets.compare(first_means, second_means, scale, link)


def _df(first: CurveResults, second: CurveResults, gradient: Array, dependent: bool) -> Array:
    """The degrees of freedom of a contrast: Welch's for independent curves, and otherwise the lesser."""
    sides = list(zip((first, second), np.hsplit(gradient, [first.curve.basis.size]), strict=True))
    dfs = np.array([np.broadcast_to(fit._df(part), len(gradient)) for fit, part in sides])
    if dependent:
        return dfs.min(axis=0)
    variances = np.array([np.sum(part @ fit.curve.covariance * part, axis=1) for fit, part in sides])
    shares = variances / np.maximum(variances.sum(axis=0), 1e-300)
    with np.errstate(divide="ignore"):
        return 1 / np.sum(shares**2 / dfs, axis=0)
