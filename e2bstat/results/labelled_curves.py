"""The container of a family of curves: the curves by label, and the joint covariance of their parameters.

Subgroups, a modifier and horizons are three ways to fill it. `CurveFamily` adds comparisons and output.
"""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from copy import copy
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.linalg import block_diag

from e2bstat.balance.gaps import Gap
from e2bstat.inference.joint import CrossCovariances
from e2bstat.results.coefficients import Coefficients, ModelNames
from e2bstat.results.curve import CurveResults
from e2bstat.results.for_each import BY_LABEL, PARTS, PREDICTIONS, SHIFTS, TABLE, for_each
from e2bstat.results.prediction import shared_range
from e2bstat.rows.blocks import Array
from e2bstat.summaries.subgroups import stacked


def number_label(value: float) -> float:
    """A whole number is shown without a point. It is the same key either way."""
    return int(value) if float(value).is_integer() and abs(value) < 1e15 else value


class LabelledCurves(Mapping[Hashable, Any], Coefficients):
    """A mapping from labels to curves. Its `params` are theirs, end to end.

    `by` names the variable that the labels are values of. `dependent` says whether two curves' errors may be
    correlated. If their covariance is known, `cross_cov` holds it for each imputed data set, with zeros in
    each curve's own block.
    """

    # In messages: what one curve is called, how it is introduced, and what makes two dependent.
    _noun, _where, _shared = "curve", "At", "rows"

    def __init__(
        self, curves: Mapping[Any, CurveResults], by: str, dependent: bool, cross_cov: CrossCovariances = ()
    ) -> None:
        self._curves, self.by, self.dependent, self.cross_cov = dict(curves), by, dependent, cross_cov

    get_prediction = for_each(CurveResults.get_prediction, PREDICTIONS)
    contrast = for_each(CurveResults.contrast, PREDICTIONS)
    derivative = for_each(CurveResults.derivative, PREDICTIONS)
    average_slope = for_each(CurveResults.average_slope, PREDICTIONS)
    shift = for_each(CurveResults.shift, SHIFTS)
    best_dose = for_each(CurveResults.best_dose, BY_LABEL)
    test_flat = for_each(CurveResults.test_flat, BY_LABEL)
    test_linear = for_each(CurveResults.test_linear, BY_LABEL)
    e_value = for_each(CurveResults.e_value, BY_LABEL)
    sensitivity = for_each(CurveResults.sensitivity, BY_LABEL)
    compare = for_each(CurveResults.compare, BY_LABEL)
    robustness = for_each(CurveResults.robustness, BY_LABEL)
    variance_parts = for_each(CurveResults.variance_parts, PARTS)
    balance_table = for_each(CurveResults.balance_table, TABLE)

    def __getitem__(self, label: Hashable) -> Any:
        if not isinstance(label, Hashable) or label not in self._curves:
            raise KeyError(self._no_label(label))
        return self._curves[label]

    def _no_label(self, label: Any) -> str:
        return f"{self.by} has no {self._noun} {label!r}. Choose from {list(self)}."

    def __iter__(self) -> Iterator[Hashable]:
        return iter(self._curves)

    def __len__(self) -> int:
        return len(self._curves)

    @property
    def nobs(self) -> int:
        """The number of rows used."""
        return self._first.nobs

    @property
    def cov_type(self) -> str:
        """As passed to `fit`."""
        return self._first.cov_type

    @property
    def dose_range(self) -> tuple[float, float]:
        """The doses that every curve covers."""
        return shared_range(curve.dose_range for curve in self.values())

    @property
    def gaps(self) -> dict[Hashable, tuple[Gap, ...]]:
        """By label, the doses that some kind of row never gets."""
        return {label: curve.gaps for label, curve in self.items()}

    @property
    def balance(self) -> dict[Hashable, Any]:
        """By label, the weights' diagnostics. Pooled curves have none: see each one's `parts`."""
        return {label: curve.balance for label, curve in self.items()}

    @property
    def ess(self) -> pd.Series:
        """Kish's effective sample size of each curve's weights. Pooled curves have none."""
        return pd.Series([curve.ess for curve in self.values()], self._labels, name="ess")

    def predict(self, doses: ArrayLike | None = None, *, extrapolate: bool = False) -> pd.DataFrame:
        """The curves on the outcome's scale.

        Parameters
        ----------
        doses : float or array_like of shape (n,), optional
            By default, the doses that `summary` shows. If the curves share none, each has values at its own.
        extrapolate : bool
            Allow doses outside the observed range.

        Returns
        -------
        DataFrame
            A row for each dose and a column for each label.
        """
        means = self.get_prediction(self._common_doses() if doses is None else doses, extrapolate=extrapolate)
        columns = {label: pd.Series(means[label].predicted_mean, means[label].doses) for label in self}
        return pd.DataFrame(columns).set_axis(self._labels, axis=1)

    @property
    def model(self) -> ModelNames:
        names = [f"{self.by}[{label}]:{name}" for label, name in self._param_index]
        return ModelNames(self._first.analysis.outcome, names)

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
        between = self.cross_cov[0] if self.cross_cov else np.nan if self.dependent else 0.0
        if any(len(curve.parts) > 1 for curve in self.values()):
            between = np.nan
        return np.where(block_diag(*map(np.ones_like, blocks)), block_diag(*blocks), between)

    def _params_df(self) -> Array:
        return np.hstack([np.broadcast_to(fit._params_df(), fit._values.shape) for fit in self.values()])

    def _as_statsmodels(self) -> Any:
        if np.isnan(self._covariance).any():
            raise ValueError(
                f"The covariance between the parameters of two {self._noun}s is unknown: they are pooled, or "
                f"share {self._shared} under the bootstrap or fixed effects. Use difference, test_equal or "
                "test_parallel, or test one curve, results[label]."
            )
        return super()._as_statsmodels()

    @property
    def _first(self) -> Any:
        return next(iter(self.values()))

    @property
    def _largest(self) -> CurveResults:
        """The curve with the most rows, whose quantiles give the default doses."""
        return max(self.values(), key=lambda curve: curve.nobs)

    @property
    def _labels(self) -> pd.Index:
        return pd.Index(list(self), name=self.by, tupleize_cols=False)

    def _each(self, method: str, /, *arguments: Any, **options: Any) -> dict[Hashable, Any]:
        """Call a method of every curve. An error says which curve raised it."""
        answers = {}
        for label, curve in self.items():
            try:
                answers[label] = getattr(curve, method)(*arguments, **options)
            except ValueError as error:
                raise ValueError(f"{self._where} {self.by} = {label}: {error}") from None
        return answers

    def _common_doses(self) -> Array | None:
        """The default doses that all the curves cover. If under two, None, so that each shows its own."""
        doses = self._largest.profile.landmarks
        low, high = self.dose_range
        doses = doses[(low <= doses) & (doses <= high)]
        return doses if len(doses) > 1 else None

    def _cross_cov_for(self, labels: Sequence[Any]) -> CrossCovariances:
        """`cross_cov`, for these curves alone."""
        matrices = []
        for imputation, matrix in enumerate(self.cross_cov):
            sizes = [fit.parts[imputation].curve.basis.size for fit in self.values()]
            owners = np.repeat(range(len(self)), sizes)
            rows = np.hstack([np.flatnonzero(owners == list(self).index(label)) for label in labels])
            matrices.append(matrix[np.ix_(rows, rows)])
        return tuple(matrices)

    def _with(self, curves: Mapping[Any, CurveResults], cross_cov: CrossCovariances) -> Self:
        """A family of the same kind that holds these curves."""
        other = copy(self)
        other._curves, other.cross_cov = dict(curves), cross_cov
        return other
