"""Whether independent groups share the same few quantities, each with a covariance of its own.

Each subgroup's part of the Wald statistic is carried from Hotelling's distribution to chi-squared, so that
many subgroups do not use up the degrees of freedom. For flexible curves the level and slope are also tested
alone, and Simes' rule joins the two p-values. Lines and polynomials under `cov_type="HC0"` get the textbook
Wald test, which rejects too often in many small subgroups.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import chdtri, fdtrc

from e2bstat.inference import rubin
from e2bstat.inference.wald import WaldTest
from e2bstat.rows.blocks import Array

_LEAST_TAIL = 1e-300


@dataclass(frozen=True)
class GroupEstimates:
    values: Array  # (imputations, groups, q)
    covariances: Array  # (groups, q, q), within an imputation
    df: Array  # (groups,): of each covariance, above q - 1

    def leading(self, count: int) -> "GroupEstimates":
        return replace(self, values=self.values[..., :count], covariances=self.covariances[:, :count, :count])


def homogeneity(estimates: GroupEstimates) -> WaldTest:
    """The Wald test, with each group's part of it carried from Hotelling's distribution to chi-squared.

    So each group brings degrees of freedom of its own, and many groups do not use them up. For two like
    groups it is Hotelling's test, and to first order it is Johansen's. Imputations enter as in the D1 rule.
    """
    imputations, groups, count = estimates.values.shape
    rank, mean = count * (groups - 1), estimates.values.mean(axis=0)
    scale = np.sqrt(np.diagonal(estimates.covariances.mean(axis=0))).clip(min=1e-150)
    # A group may be certain of a quantity, as when none of its rows at a dose had the event.
    precisions = np.linalg.inv(estimates.covariances / np.outer(scale, scale) + 1e-11 * np.eye(count))
    pulls = np.linalg.solve(precisions.sum(axis=0), precisions)

    def distances(values: Array) -> Array:
        gaps = (values - values[0]) / scale
        gaps -= np.einsum("gij,gj->i", pulls, gaps)
        return np.einsum("gi,gij,gj->g", gaps, precisions, gaps).clip(min=0.0)

    spread = sum(distances(values - mean).sum() for values in estimates.values)
    increase = rubin.relative_increase(spread, imputations, rank)
    shares = np.maximum(1 - np.trace(pulls, axis1=1, axis2=2) / count, 1e-12)  # they sum to groups - 1
    own = distances(mean) / (1 + increase) / shares
    chi2 = shares @ [_as_chi2(size, count, df) for size, df in zip(own, estimates.df / shares, strict=True)]
    return WaldTest.from_chi2(chi2, rank, rubin.joint_df(increase, imputations, rank, np.inf))


def either(tests: Sequence[WaldTest]) -> WaldTest:
    """Simes' rule for nested tests, as the chi-squared on the last one's restrictions with that p-value."""
    if len(tests) == 1:
        return tests[0]
    pvalues = np.sort([test.pvalue for test in tests])
    pvalue, rank = float(np.min(pvalues * len(tests) / np.arange(1, len(tests) + 1))), tests[-1].df_num
    if pvalue < _LEAST_TAIL:
        return min(reversed(tests), key=lambda test: test.pvalue)
    return WaldTest(float(chdtri(rank, pvalue)), pvalue, rank, np.inf)


def _as_chi2(hotelling: float, count: int, df: float) -> float:
    if df > 1e9:
        return hotelling
    left = df - count + 1
    return float(chdtri(count, max(fdtrc(count, left, hotelling * left / df / count), _LEAST_TAIL)))
