"""Curves by label, and one question put to each in turn."""

from collections.abc import Hashable, Iterator, Mapping
from typing import Any

import pandas as pd
from numpy.typing import ArrayLike

from e2bstat.balance.gaps import Gap
from e2bstat.results.curve import CurveResults
from e2bstat.results.for_each import BY_LABEL, PARTS, PREDICTIONS, SHIFTS, TABLE, for_each
from e2bstat.rows.blocks import Array


def number_label(value: float) -> float:
    """A whole number is shown without a point. It is the same key either way."""
    return int(value) if float(value).is_integer() and abs(value) < 1e15 else value


class LabelledCurves(Mapping[Hashable, Any]):
    """A mapping from labels to curves, with their answers side by side."""

    by: str  # the name of the variable that the labels are values of
    _noun: str  # what messages call one member
    _where = "At"  # how they start to name one
    _results: Mapping[Any, CurveResults]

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
        if not isinstance(label, Hashable) or label not in self._results:
            raise KeyError(self._no_label(label))
        return self._results[label]

    def _no_label(self, label: Any) -> str:
        return f"{self.by} has no {self._noun} {label!r}. Choose from {list(self)}."

    def __iter__(self) -> Iterator[Hashable]:
        return iter(self._results)

    def __len__(self) -> int:
        return len(self._results)

    @property
    def cov_type(self) -> str:
        """As passed to `fit`."""
        return next(iter(self.values())).cov_type

    @property
    def dose_range(self) -> tuple[float, float]:
        """The doses that every curve covers."""
        lows, highs = zip(*(curve.dose_range for curve in self.values()), strict=True)
        return max(lows), min(highs)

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
        found = self.get_prediction(self._common_doses() if doses is None else doses, extrapolate=extrapolate)
        columns = {label: pd.Series(found[label].predicted_mean, found[label].doses) for label in self}
        return pd.DataFrame(columns).set_axis(self._labels, axis=1)

    @property
    def _labels(self) -> pd.Index:
        return pd.Index(list(self), name=self.by, tupleize_cols=False)

    def _each(self, method: str, /, *arguments: Any, **options: Any) -> dict[Hashable, Any]:
        answers = {}
        for label, curve in self.items():
            try:
                answers[label] = getattr(curve, method)(*arguments, **options)
            except ValueError as error:
                raise ValueError(f"{self._where} {self.by} = {label}: {error}") from None
        return answers

    def _common_doses(self) -> Array | None:
        """The largest fit's landmarks that all cover; None, for each one's own, if under two are."""
        doses = max(self.values(), key=lambda curve: curve.nobs).profile.landmarks
        low, high = self.dose_range
        doses = doses[(low <= doses) & (doses <= high)]
        return doses if len(doses) > 1 else None
