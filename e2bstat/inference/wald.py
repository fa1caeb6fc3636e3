"""Wald tests."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import chdtrc, chdtri, fdtrc, fdtri

from e2bstat.inference.estimate import Contrasts
from e2bstat.inference.settings import SETTINGS

_LEAST_TAIL = 1e-300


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
    chi2, rank = quadratic_form(affordable(contrasts, df))
    if np.isinf(df):
        return WaldTest.from_chi2(chi2, rank, df)
    # Hotelling's form. The plain F rejects too often when few clusters estimate a large covariance.
    left = max(df - rank + 1, 1.0)
    return WaldTest.from_chi2(chi2 * left / df, rank, min(left, contrasts.df or left))


def with_trend(test: Callable[[int | None], WaldTest], trend_first: bool) -> WaldTest:
    """Join the test of all the contrasts, `test(None)`, to that of the first, `test(1)`.

    By the weighted Simes rule (Benjamini and Hochberg 1997). The statistic is the one with that p-value.
    """
    whole = test(None)
    if not trend_first or whole.df_num == 1:
        return whole
    pvalues = np.array([test(1).pvalue, whole.pvalue])
    pvalue = float(min(*(pvalues / [SETTINGS.trend_share, 1 - SETTINGS.trend_share]), pvalues.max()))
    if pvalue < _LEAST_TAIL:
        return replace(whole, pvalue=pvalue)
    count, df = whole.df_num, whole.df_denom
    return WaldTest(
        float(chdtri(count, pvalue) if np.isinf(df) else 1 / fdtri(df, count, pvalue)), pvalue, count, df
    )


def affordable(contrasts: Contrasts, df: float) -> Contrasts:
    """The first and smoothest of the contrasts, as many as leave half the degrees of freedom to F."""
    return contrasts.first(int(max(min((df + 1) / 2, len(contrasts.values)), 1)))


def quadratic_form(contrasts: Contrasts) -> tuple[float, int]:
    """The Wald statistic and its rank. Contrasts that repeat others count once."""
    scale = np.sqrt(np.maximum(np.diag(contrasts.covariance), 0.0))
    if not scale.any():
        return (np.inf if contrasts.values.any() else 0.0), len(scale)
    scale[scale == 0] = 1.0
    variances, axes = np.linalg.eigh(contrasts.covariance / np.outer(scale, scale))
    kept = variances > 1e-10 * variances[-1]
    along = (contrasts.values / scale) @ axes[:, kept]
    return float(np.sum(along**2 / variances[kept])), max(int(kept.sum()), 1)
