"""One question, put to each subgroup in turn."""

from collections.abc import Hashable, Iterator, Mapping
from typing import Any

import pandas as pd
from numpy.typing import ArrayLike

from e2bstat.estimands.best_dose import BestDose
from e2bstat.inference.wald import WaldTest
from e2bstat.results.curve import CurveResults
from e2bstat.results.prediction import SubgroupPrediction
from e2bstat.results.sensitivity import Sensitivity
from e2bstat.results.shifts import SubgroupShift
from e2bstat.rows.blocks import Array
from e2bstat.summaries.subgroups import stacked


class EachSubgroup(Mapping[Hashable, Any]):
    """The subgroups' results by label, and their answers side by side."""

    def __init__(self, results: Mapping[Any, CurveResults], by: str) -> None:
        self._results = dict(results)
        self.by = by

    def __getitem__(self, label: Hashable) -> Any:
        if label not in self._results:
            raise KeyError(f"{self.by} has no subgroup {label!r}. Choose from {list(self)}.")
        return self._results[label]

    def __iter__(self) -> Iterator[Hashable]:
        return iter(self._results)

    def __len__(self) -> int:
        return len(self._results)

    @property
    def nobs(self) -> int:
        """The number of rows used, in all subgroups."""
        return sum(results.nobs for results in self.values())

    @property
    def params(self) -> pd.Series:
        """Each subgroup's parameters, indexed by subgroup and name."""
        return stacked({label: results.params for label, results in self.items()}, self.by)

    @property
    def bse(self) -> pd.Series:
        """The standard errors of `params`."""
        return stacked({label: results.bse for label, results in self.items()}, self.by)

    @property
    def dose_range(self) -> tuple[float, float]:
        """The doses that every subgroup covers."""
        lows, highs = zip(*(results.dose_range for results in self.values()), strict=True)
        return max(lows), min(highs)

    def conf_int(self, alpha: float = 0.05) -> pd.DataFrame:
        """Intervals for `params`."""
        return stacked({label: results.conf_int(alpha) for label, results in self.items()}, self.by)

    def predict(self, doses: ArrayLike | None = None, *, extrapolate: bool = False) -> pd.DataFrame:
        """The curves: a row for each dose and a column for each subgroup."""
        each = self.get_prediction(self._common_doses() if doses is None else doses, extrapolate=extrapolate)
        columns = {label: prediction.predicted_mean for label, prediction in each.predictions.items()}
        return pd.DataFrame(columns, each[next(iter(self))].doses).rename_axis(columns=self.by)

    def get_prediction(
        self, doses: ArrayLike | None = None, *, extrapolate: bool = False
    ) -> SubgroupPrediction:
        """Each subgroup's `get_prediction`."""
        return SubgroupPrediction(self.by, self._each("get_prediction", doses, extrapolate=extrapolate))

    def contrast(
        self, doses: ArrayLike, reference: ArrayLike, scale: str = "difference", *, extrapolate: bool = False
    ) -> SubgroupPrediction:
        """Each subgroup's `contrast`."""
        return SubgroupPrediction(
            self.by, self._each("contrast", doses, reference, scale, extrapolate=extrapolate)
        )

    def derivative(self, doses: ArrayLike | None = None, *, extrapolate: bool = False) -> SubgroupPrediction:
        """Each subgroup's `derivative`."""
        return SubgroupPrediction(self.by, self._each("derivative", doses, extrapolate=extrapolate))

    def shift(self, **options: Any) -> SubgroupShift:
        """Each subgroup's `shift`. Doses stop at the edges of their own subgroup's range."""
        return SubgroupShift(self.by, self._each("shift", **options))

    def average_slope(self) -> SubgroupPrediction:
        """Each subgroup's `average_slope`."""
        return SubgroupPrediction(self.by, self._each("average_slope"))

    def best_dose(self, goal: str = "max", **options: Any) -> dict[Hashable, BestDose]:
        """Each subgroup's `best_dose`."""
        return self._each("best_dose", goal, **options)

    def variance_parts(self, doses: ArrayLike | None = None, *, extrapolate: bool = False) -> pd.DataFrame:
        """Each subgroup's `variance_parts`, indexed by subgroup and dose."""
        return stacked(self._each("variance_parts", doses, extrapolate=extrapolate), self.by).fillna(0.0)

    def balance_table(self) -> pd.DataFrame:
        """Each subgroup's `balance_table`, indexed by subgroup and term."""
        return stacked(self._each("balance_table"), self.by)

    def test_flat(self) -> dict[Hashable, WaldTest]:
        """Each subgroup's `test_flat`."""
        return self._each("test_flat")

    def test_linear(self) -> dict[Hashable, WaldTest]:
        """Each subgroup's `test_linear`."""
        return self._each("test_linear")

    def sensitivity(
        self, dose: float | None = None, reference: float | None = None
    ) -> dict[Hashable, Sensitivity]:
        """Each subgroup's `sensitivity`."""
        return self._each("sensitivity", dose, reference)

    def _each(self, method: str, *arguments: Any, **options: Any) -> dict[Hashable, Any]:
        answers = {}
        for label, results in self.items():
            try:
                answers[label] = getattr(results, method)(*arguments, **options)
            except ValueError as error:
                raise ValueError(f"In the subgroup {self.by} = {label}: {error}") from None
        return answers

    def _common_doses(self) -> Array | None:
        """The largest subgroup's landmarks that all cover; None, for each one's own, if under two are."""
        doses = max(self.values(), key=lambda results: results.nobs).profile.landmarks
        low, high = self.dose_range
        doses = doses[(low <= doses) & (doses <= high)]
        return doses if len(doses) > 1 else None
