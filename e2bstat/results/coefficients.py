"""Estimated parameters, under the names that statsmodels and its tools expect."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import stdtr

from e2bstat.inference.bands import pointwise_critical
from e2bstat.results.prediction import check_alpha
from e2bstat.rows.blocks import Array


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


class Coefficients(ABC):
    """statsmodels' interface to parameters, without its base class, whose import takes longer than a fit."""

    @property
    @abstractmethod
    def model(self) -> ModelNames:
        """The names of the response and of the parameters."""

    @property
    @abstractmethod
    def _values(self) -> Array:
        """The estimates, of shape (k,)."""

    @property
    @abstractmethod
    def _covariance(self) -> Array:
        """Their covariance, of shape (k, k)."""

    @property
    def df_resid(self) -> float:
        """The degrees of freedom of t and F; infinite when inference uses the normal."""
        return np.inf

    @property
    def use_t(self) -> bool:
        """Whether intervals and tests use t and F, not the normal."""
        return bool(np.isfinite(self.df_resid))

    @property
    def params(self) -> pd.Series:
        """The estimates, of shape (k,)."""
        return self._labelled(self._values)

    @property
    def bse(self) -> pd.Series:
        """The standard errors of `params`."""
        return self._labelled(np.sqrt(np.maximum(np.diag(self._covariance), 0.0)))

    @property
    def tvalues(self) -> pd.Series:
        """`params` over `bse`."""
        return self.params / self.bse

    @property
    def pvalues(self) -> pd.Series:
        """Two-sided, for each of `params` against zero."""
        return self._labelled(2 * stdtr(self._params_df(), -np.abs(self.tvalues.values)))

    def cov_params(self) -> pd.DataFrame:
        """The covariance of `params`.

        Returns
        -------
        DataFrame of shape (k, k)
        """
        return pd.DataFrame(self._covariance, self._param_index, self._param_index, copy=True)

    def conf_int(self, alpha: float = 0.05) -> pd.DataFrame:
        """Intervals for `params`.

        Parameters
        ----------
        alpha : float
            0.05 gives 95% intervals.

        Returns
        -------
        DataFrame of shape (k, 2)
            The lower and the upper limits.
        """
        check_alpha(alpha)
        margin = pointwise_critical(alpha, self._params_df()) * self.bse
        return pd.DataFrame({0: self.params - margin, 1: self.params + margin})

    def t_test(self, r_matrix: Any, **options: Any) -> Any:
        """statsmodels' `t_test` of linear combinations of `params`.

        Parameters
        ----------
        r_matrix : str, array_like of shape (q, k), or tuple
            The hypotheses, such as ``"dose = 0"``.
        **options
            Passed to statsmodels.

        Returns
        -------
        statsmodels ContrastResults
        """
        return self._as_statsmodels().t_test(r_matrix, **options)

    def wald_test(self, r_matrix: Any, **options: Any) -> Any:
        """statsmodels' joint `wald_test` on `params`.

        Parameters
        ----------
        r_matrix : str, array_like of shape (q, k), or tuple
            The hypotheses, such as ``"dose = 0"``.
        **options
            Passed to statsmodels.

        Returns
        -------
        statsmodels ContrastResults
        """
        return self._as_statsmodels().wald_test(r_matrix, **{"scalar": True, **options})

    def _parameter_table(self, alpha: float) -> pd.DataFrame:
        lower, upper = self.conf_int(alpha).to_numpy().T
        return pd.DataFrame({"coef": self.params, "std err": self.bse, "lower": lower, "upper": upper})

    def _params_df(self) -> float | Array:
        """The degrees of freedom of each parameter, or one number for all."""
        return self.df_resid

    @property
    def _param_index(self) -> pd.Index:
        return pd.Index(self.model.exog_names)

    def _labelled(self, values: Array) -> pd.Series:
        return pd.Series(values, self._param_index, copy=True)

    def _as_statsmodels(self) -> Any:
        from statsmodels.base.model import LikelihoodModelResults

        results = LikelihoodModelResults(self.model, self._values, self._covariance, use_t=self.use_t)
        results.df_resid = self.df_resid
        return results
