"""The curve's parameters, under the names that statsmodels and its tools expect."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import stdtr

from e2bstat.core.bands import pointwise_critical
from e2bstat.core.estimate import CurveEstimate
from e2bstat.core.rows import Array
from e2bstat.results.analysis import Analysis
from e2bstat.results.prediction import check_alpha


@dataclass(frozen=True)
class ModelNames:
    """All that statsmodels' tables and tests read from `results.model`."""

    endog_names: str
    exog_names: list[str]

    @property
    def data(self) -> "ModelNames":
        return self

    @property
    def cov_names(self) -> list[str]:
        return self.exog_names


class Coefficients:
    """Parameters on the link's scale. No statsmodels base class: importing one takes longer than a fit."""

    curve: CurveEstimate
    analysis: Analysis

    @property
    def model(self) -> ModelNames:
        return ModelNames(self.analysis.outcome, list(self.analysis.param_names))

    @property
    def nobs(self) -> int:
        """The number of rows used."""
        return self.analysis.rows

    @property
    def cov_type(self) -> str:
        return self.analysis.cov_type

    @property
    def df_resid(self) -> float:
        """The degrees of freedom of t and F; infinite when inference uses the normal."""
        return self.curve.df

    @property
    def use_t(self) -> bool:
        return bool(np.isfinite(self.df_resid))

    @property
    def params(self) -> pd.Series:
        return self._labelled(self.curve.params)

    @property
    def bse(self) -> pd.Series:
        return self._labelled(np.sqrt(np.maximum(np.diag(self.curve.covariance), 0.0)))

    @property
    def tvalues(self) -> pd.Series:
        return self.params / self.bse

    @property
    def pvalues(self) -> pd.Series:
        return self._labelled(
            2 * stdtr(self._df(np.eye(self.curve.basis.size)), -np.abs(self.tvalues.values))
        )

    def cov_params(self) -> pd.DataFrame:
        """The covariance of `params`, of shape (k, k)."""
        names = list(self.analysis.param_names)
        return pd.DataFrame(self.curve.covariance, names, names, copy=True)

    def conf_int(self, alpha: float = 0.05) -> pd.DataFrame:
        """Intervals for `params`, of shape (k, 2)."""
        check_alpha(alpha)
        margin = pointwise_critical(alpha, self._df(np.eye(self.curve.basis.size))) * self.bse
        return pd.DataFrame({0: self.params - margin, 1: self.params + margin})

    def t_test(self, r_matrix: Any, **options: Any) -> Any:
        """statsmodels' `t_test` of linear combinations of `params`, such as ``"dose = 0"``."""
        return self._as_statsmodels().t_test(r_matrix, **options)

    def wald_test(self, r_matrix: Any, **options: Any) -> Any:
        """statsmodels' joint `wald_test` on `params`. For the curve's shape, use `test_flat`."""
        return self._as_statsmodels().wald_test(r_matrix, **{"scalar": True, **options})

    def _df(self, gradient: Array) -> float | Array:
        """The degrees of freedom of each linear combination in the rows of `gradient`."""
        return self.curve.df

    def _labelled(self, values: Array) -> pd.Series:
        return pd.Series(values, list(self.analysis.param_names), copy=True)

    def _as_statsmodels(self) -> Any:
        from statsmodels.base.model import LikelihoodModelResults

        results = LikelihoodModelResults(
            self.model, self.curve.params, self.curve.covariance, use_t=self.use_t
        )
        results.df_resid = self.df_resid
        return results
