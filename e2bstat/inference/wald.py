"""Wald tests."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import chdtrc, chdtri, fdtrc, fdtri

from e2bstat.inference.bands import correlation_eigh
from e2bstat.inference.estimate import Contrasts
from e2bstat.inference.settings import SETTINGS

LEAST_PVALUE = 1e-300  # below which a p-value cannot be turned back into a statistic


@dataclass(frozen=True)
class WaldTest:
    """The result of a test.

    Attributes
    ----------
    statistic : float
        Chi-squared when `df_denom` is infinite, and F otherwise.
    pvalue : float
    df_num : int
        The number of restrictions tested.
    df_denom : float
    """

    statistic: float
    pvalue: float
    df_num: int
    df_denom: float

    @classmethod
    def from_chi2(cls, chi2: float, df_num: int, df_denom: float) -> "WaldTest":
        """Refer a Wald statistic to chi-squared, or its mean per restriction to F."""
        if np.isinf(df_denom):
            return cls(float(chi2), float(chdtrc(df_num, chi2)), df_num, np.inf)
        mean = float(chi2 / df_num)
        return cls(mean, float(fdtrc(df_num, df_denom, mean)), df_num, float(df_denom))

    def __str__(self) -> str:
        if np.isinf(self.df_denom):
            reference = f"chi2({self.df_num})"
        else:
            reference = f"F({self.df_num}, {self.df_denom:.0f})"
        pvalue = "p < 0.0001" if self.pvalue < 1e-4 else f"p = {self.pvalue:.3g}"
        return f"{reference} = {self.statistic:{'.2f' if self.statistic < 1e6 else '.3g'}}, {pvalue}"


def wald_test(contrasts: Contrasts, df: float) -> WaldTest:
    """Test that all the contrasts are zero, when their covariance has `df` degrees of freedom."""
    chi2, rank = quadratic_form(leading_contrasts(contrasts, df))
    if np.isinf(df):
        return WaldTest.from_chi2(chi2, rank, df)
    # Hotelling's T². The plain F rejects too often when few clusters estimate a large covariance.
    df_denom = max(df - rank + 1, 1.0)
    return WaldTest.from_chi2(chi2 * df_denom / df, rank, min(df_denom, contrasts.df or df_denom))


def simes_with_trend(test: Callable[[int | None], WaldTest], trend_first: bool) -> WaldTest:
    """Combine the test of all the contrasts, `test(None)`, with that of the first alone, `test(1)`.

    The statistic is the one that has the combined p-value under the distribution of the test of all.
    """
    joint = test(None)
    if not trend_first or joint.df_num == 1:
        return joint
    pvalue, rank, df = simes(test(1).pvalue, joint.pvalue, SETTINGS.trend_share), joint.df_num, joint.df_denom
    if pvalue < LEAST_PVALUE:
        return replace(joint, pvalue=pvalue)
    statistic = chdtri(rank, pvalue) if np.isinf(df) else 1 / fdtri(df, rank, pvalue)
    return replace(joint, statistic=float(statistic), pvalue=pvalue)


def simes(first: float, second: float, share: float) -> float:
    """The weighted Simes p-value (Benjamini and Hochberg 1997), with `share` of the level on the first."""
    return float(min(first / share, second / (1 - share), max(first, second)))


def equivalent_chi2(test: WaldTest, rank: int) -> float:
    """The chi-squared statistic on `rank` degrees of freedom that has the test's p-value."""
    if test.df_num == rank and np.isinf(test.df_denom):
        return test.statistic
    return float(chdtri(rank, max(test.pvalue, LEAST_PVALUE)))


def leading_contrasts(contrasts: Contrasts, df: float) -> Contrasts:
    """The leading contrasts, which are the smoothest: as many as leave half of `df` to F's denominator."""
    return contrasts.first(int(max(min((df + 1) / 2, len(contrasts.values)), 1)))


def quadratic_form(contrasts: Contrasts) -> tuple[float, int]:
    """The Wald statistic under the generalised inverse of the covariance, and its rank."""
    errors, variances, axes = correlation_eigh(contrasts.covariance)
    if not errors.any():
        return (np.inf if contrasts.values.any() else 0.0), len(errors)
    kept = variances > 1e-10 * variances[-1]
    components = (contrasts.values / np.where(errors > 0, errors, 1.0)) @ axes[:, kept]
    return float(np.sum(components**2 / variances[kept])), max(int(kept.sum()), 1)
