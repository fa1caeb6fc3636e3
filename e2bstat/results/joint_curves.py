"""The parameters of several curves, end to end, with their joint covariance."""

from collections.abc import Hashable, Mapping
from copy import copy
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.linalg import block_diag

from e2bstat.inference.joint import Crossed
from e2bstat.results.coefficients import Coefficients, ModelNames
from e2bstat.results.curve import CurveResults
from e2bstat.results.labelled_curves import LabelledCurves
from e2bstat.rows.blocks import Array
from e2bstat.summaries.subgroups import stacked


class JointCurves(LabelledCurves, Coefficients):
    """Labelled curves, with what is known of the dependence between them."""

    _shared = "rows"  # what makes them dependent

    def __init__(
        self, results: Mapping[Any, CurveResults], by: str, dependent: bool, crossed: Crossed = ()
    ) -> None:
        self._results, self.by = dict(results), by
        self.dependent = dependent  # whether two curves' errors may be correlated
        self.crossed = crossed

    @property
    def model(self) -> ModelNames:
        names = [f"{self.by}[{label}]:{name}" for label, name in self._param_index]
        return ModelNames(next(iter(self.values())).analysis.outcome, names)

    @property
    def df_resid(self) -> float:
        """The least of the curves' degrees of freedom."""
        return min(curve.df_resid for curve in self.values())

    @property
    def _param_index(self) -> pd.Index:
        return stacked({label: curve.params for label, curve in self.items()}, self.by).index

    @property
    def _values(self) -> Array:
        return np.concatenate([curve._values for curve in self.values()])

    @property
    def _covariance(self) -> Array:
        """NaN between two curves where only a bound is known, or their imputations may move together."""
        blocks = [curve._covariance for curve in self.values()]
        between = self.crossed[0] if self.crossed else np.nan if self.dependent else 0.0
        pooled = any(len(curve.parts) > 1 for curve in self.values())
        return np.where(
            block_diag(*map(np.ones_like, blocks)), block_diag(*blocks), np.nan if pooled else between
        )

    def _params_df(self) -> Array:
        return np.hstack([np.broadcast_to(each._params_df(), each._values.shape) for each in self.values()])

    def _as_statsmodels(self) -> Any:
        if np.isnan(self._covariance).any():
            raise ValueError(
                f"The covariance between the parameters of two {self._noun}s is unknown: they are pooled, or "
                f"share {self._shared} under the bootstrap or fixed effects. Use difference, test_equal or "
                "test_parallel, or test one curve, results[label]."
            )
        return super()._as_statsmodels()

    def _pair(self, first: Hashable, second: Hashable) -> Self:
        """The family of these two curves. One whose labels are not all stored overrides this."""
        kept = []
        for place, matrix in enumerate(self.crossed):
            sizes = [curve.parts[place].curve.basis.size for curve in self.values()]
            rows = dict(zip(self, np.split(np.arange(sum(sizes)), np.cumsum(sizes)[:-1]), strict=True))
            own = np.r_[rows[first], rows[second]]
            kept.append(matrix[np.ix_(own, own)])
        return self._with({label: self[label] for label in (first, second)}, tuple(kept))

    def _with(self, results: Mapping[Any, CurveResults], crossed: Crossed) -> Self:
        other = copy(self)
        other._results, other.crossed = results, crossed
        return other
