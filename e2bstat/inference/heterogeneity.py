"""Tests that independent groups share a mean vector, when each has its own estimated covariance.

For flexible curves the level and slope are also tested alone, and Simes' rule combines the two p-values.
Lines and polynomials under `cov_type="HC0"` get the textbook Wald test, which rejects too often in many small
subgroups.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import chdtri

from e2bstat.inference import rubin
from e2bstat.inference.wald import LEAST_PVALUE, WaldTest, equivalent_chi2, simes
from e2bstat.rows.blocks import Array


@dataclass(frozen=True)
class GroupEstimates:
    """The same q quantities, estimated in each group."""

    values: Array  # (imputations, groups, q)
    covariances: Array  # (groups, q, q), within an imputation
    df: Array  # (groups,): of each covariance, above q - 1

    def leading(self, count: int) -> "GroupEstimates":
        """The first `count` quantities."""
        return replace(self, values=self.values[..., :count], covariances=self.covariances[:, :count, :count])


def homogeneity(estimates: GroupEstimates) -> WaldTest:
    """The Wald test, with each group's term transformed from Hotelling's T² to chi-squared.

    So each group brings its own degrees of freedom, and many groups do not use them up. For two similar
    groups it is Hotelling's test, and to first order it is Johansen's. Imputations enter as in the D1 rule.
    """
    imputations, groups, q = estimates.values.shape
    rank, mean = q * (groups - 1), estimates.values.mean(axis=0)
    scale = np.sqrt(np.diagonal(estimates.covariances.mean(axis=0))).clip(min=1e-150)
    # The ridge is for a variance of zero, as when none of a group's rows at a dose had the event.
    precisions = np.linalg.inv(estimates.covariances / np.outer(scale, scale) + 1e-11 * np.eye(q))
    weights = np.linalg.solve(precisions.sum(axis=0), precisions)

    def distances(values: Array) -> Array:
        """Each group's squared Mahalanobis distance from the precision-weighted mean."""
        residuals = (values - values[0]) / scale
        residuals -= np.einsum("gij,gj->i", weights, residuals)
        return np.einsum("gi,gij,gj->g", residuals, precisions, residuals).clip(min=0.0)

    between = sum(distances(values - mean).sum() for values in estimates.values)
    increase = rubin.relative_increase(between, imputations, rank)
    shares = np.maximum(1 - np.trace(weights, axis1=1, axis2=2) / q, 1e-12)  # one less each group's leverage
    t2 = distances(mean) / (1 + increase) / shares
    chi2 = shares @ [_t2_as_chi2(value, q, df) for value, df in zip(t2, estimates.df / shares, strict=True)]
    return WaldTest.from_chi2(chi2, rank, rubin.joint_df(increase, imputations, rank, np.inf))


def simes_test(tests: Sequence[WaldTest]) -> WaldTest:
    """One test, or two nested ones combined by Simes' rule, as a chi-squared on the second's restrictions."""
    if len(tests) == 1:
        return tests[0]
    trend, joint = tests
    if (pvalue := simes(trend.pvalue, joint.pvalue, 0.5)) < LEAST_PVALUE:
        return min(joint, trend, key=lambda test: test.pvalue)
    return WaldTest(float(chdtri(joint.df_num, pvalue)), pvalue, joint.df_num, np.inf)


def _t2_as_chi2(t2: float, q: int, df: float) -> float:
    """The chi-squared with the tail probability of Hotelling's T², in q dimensions."""
    return t2 if df > 1e9 else equivalent_chi2(WaldTest.from_chi2(t2 * (df - q + 1) / df, q, df - q + 1), q)
