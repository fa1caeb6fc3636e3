"""One curve from the fits to several imputed data sets, by Rubin's rules."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from e2bstat.balance.gaps import Gap, shared_gaps
from e2bstat.inference import rubin
from e2bstat.inference.estimate import Contrasts
from e2bstat.inference.wald import WaldTest, leading_contrasts, simes_with_trend, wald_test
from e2bstat.results.curve import CurveResults
from e2bstat.results.prediction import shared_range
from e2bstat.results.single import DoseResponseResults
from e2bstat.rows.blocks import Array
from e2bstat.rows.profile import DoseProfile

# The attributes of `Analysis` that pooled fits must share.
_ESTIMAND = ("outcome", "quantity", "dose")
_ESTIMATOR = ("family", "method", "curve", "degree", "curve_size", "doubly_robust", "cov_type")


class PooledResults(CurveResults):
    """What `pool` returns. Weights and balance belong to each fit: see `parts`.

    Attributes
    ----------
    parts : tuple of DoseResponseResults
    params, bse : Series
        As in each fit when all share a basis; otherwise coefficients of B-splines on all their knots.
    dose_range : (float, float)
        The doses that every imputed data set covers.
    """

    def __init__(self, fits: Iterable[DoseResponseResults]) -> None:
        self._parts = tuple(fits)
        _check_poolable(self._parts)
        first = self._parts[0]
        self.curve, self._between = rubin.pool_curves([fit.curve for fit in self._parts])
        names = first.analysis.param_names
        if self.curve.basis is not first.curve.basis:
            names = tuple(f"s({first.analysis.dose})[{place + 1}]" for place in range(self.curve.basis.size))
        self.analysis = replace(
            first.analysis,
            param_names=names,
            bootstrap_replicates=sum(fit.analysis.bootstrap_replicates for fit in self._parts),
            bootstrap_failures=sum(fit.analysis.bootstrap_failures for fit in self._parts),
        )

    @classmethod
    def from_record(cls, record: Mapping[str, Any]) -> "PooledResults":
        """The inverse of `to_record`."""
        return cls(map(DoseResponseResults.from_record, record["parts"]))

    def _record(self, rows: bool) -> dict[str, Any]:
        return {"kind": "pooled", "parts": [fit._record(rows) for fit in self.parts]}

    @property
    def parts(self) -> tuple[DoseResponseResults, ...]:
        return self._parts

    @cached_property
    def dose_range(self) -> tuple[float, float]:
        return shared_range(fit.dose_range for fit in self.parts)

    @property
    def gaps(self) -> tuple[Gap, ...]:
        return shared_gaps([fit.gaps for fit in self.parts])

    @cached_property
    def profile(self) -> DoseProfile:
        first = self.parts[0].profile
        return replace(
            first,
            landmarks=np.unique(np.clip(first.landmarks, *self.dose_range)),
            typical=np.clip(first.typical, *self.dose_range),
            outcome_sd=float(np.mean([fit.profile.outcome_sd for fit in self.parts])),
        )

    @property
    def df_resid(self) -> float:
        """The least degrees of freedom of any parameter."""
        return float(np.min(self._params_df()))

    def balance_table(self) -> pd.DataFrame:
        """The balance table, in which each correlation is the largest in size over the imputations.

        Returns
        -------
        DataFrame
            A row for each term, with the columns of `BalanceResults.table`.
        """
        terms = pd.concat([fit.balance_table() for fit in self.parts]).groupby(level=0, sort=False)
        return terms.agg({"before": _largest, "after": _largest, "constrained": "all", "kind": "first"})

    def _df(self, gradient: Array) -> Array:
        """Barnard and Rubin's degrees of freedom of each linear combination in the rows of `gradient`."""
        between = np.sum(gradient @ self._between * gradient, axis=1)
        total = np.sum(gradient @ self.curve.covariance * gradient, axis=1)
        share = np.clip(between / np.where(total > 0, total, np.inf), 0.0, 1.0)
        complete = replace(self.curve, parts=self.curve.parts[:-1]).df_of(gradient)
        return rubin.barnard_rubin(share, len(self.parts), complete)

    def _test(self, shape: str) -> WaldTest:
        tests = [fit._test(shape) for fit in self.parts]
        if self.analysis.parametric and not self.analysis.curve_size:
            tested = [(self._derivatives(fit, shape), fit._test_df) for fit in self.parts]
        else:
            tested = [fit._test_contrasts(shape) for fit in self.parts]
        df = min(df for _, df in tested)
        contrasts = [leading_contrasts(part, df) for part, _ in tested]
        # Knots that move with an imputed dose only add to the spread between the fits, which is safe.
        if len({len(part.values) for part in contrasts}) > 1:
            return rubin.pool_tests(tests)
        hotelling = not self.analysis.parametric
        if rubin.pool_contrasts(contrasts, df, hotelling) is None:  # the imputations agree
            return tests[0]
        return pooled_wald_test(contrasts, df, hotelling, contrasts[0].trend_first)

    def _derivatives(self, fit: DoseResponseResults, shape: str) -> Contrasts:
        """A polynomial's derivatives at one dose, which stand for its coefficients in every data set."""
        curve, middle = fit.curve, np.mean(self.dose_range, keepdims=True)
        orders = range(1 if shape == "flat" else 2, curve.basis.degree + 1)
        matrix = np.vstack([curve.basis(middle, order) for order in orders])
        return Contrasts.of(matrix @ curve.params, matrix, curve.parts)


def read_curve(record: Mapping[str, Any]) -> CurveResults:
    """One curve from its record, pooled or not."""
    readers: dict[str, Any] = {"dose_response": DoseResponseResults, "pooled": PooledResults}
    return readers[record["kind"]].from_record(record)


def pooled_wald_test(parts: Sequence[Contrasts], df: float, hotelling: bool, trend_first: bool) -> WaldTest:
    """Test that the contrasts are zero, given their estimates in one data set or in several imputed ones.

    It is the D1 rule, or D2 where their numbers differ. `trend_first` also tests the first alone.
    """

    def test(count: int | None) -> WaldTest:
        leading = [part.first(count) for part in parts]
        if len({len(part.values) for part in leading}) > 1:
            return rubin.pool_tests([wald_test(part, df) for part in leading])
        return rubin.pool_contrasts(leading, df, hotelling) or wald_test(leading[0], df)

    return simes_with_trend(test, trend_first)


def _largest(values: pd.Series) -> float:
    """The value of the largest size, with its sign."""
    return values.iloc[values.abs().fillna(0.0).argmax()]


def check_alike(choices: Mapping[str, list[Any]]) -> None:
    """Refuse unless, for each name, all the fits have the same value."""
    for name, values in choices.items():
        distinct = list(dict.fromkeys(values))
        if len(distinct) > 1:
            raise ValueError(
                f"Cannot pool fits that differ in their {name}: {distinct[0]!r} and {distinct[1]!r}. "
                "Fit the same model to each imputed data set."
            )


def _check_poolable(fits: tuple[Any, ...]) -> None:
    """Refuse fits that are not of one model."""
    for fit in fits:
        if not isinstance(fit, DoseResponseResults):
            kind = type(fit).__name__
            raise ValueError(f"Cannot pool a {kind}. Pass the results of DoseResponse(...).fit().")
    choices = {name: [getattr(fit.analysis, name) for fit in fits] for name in _ESTIMAND + _ESTIMATOR}
    choices["confounders"] = [tuple(sorted(fit.analysis.confounders)) for fit in fits]
    effects = [fit.analysis.fixed_effects for fit in fits]
    choices["fixed effects"] = [tuple(sorted(effect.names if effect else ())) for effect in effects]
    choices["point_mass"] = [at for fit in fits if (at := fit.curve.basis.point_mass) is not None]
    check_alike(choices)
    if len({tuple(fit.curve.basis.knots[1:-1]) for fit in fits if fit.analysis.intervals}) > 1:
        raise ValueError("Cannot pool steps whose breaks differ. Give cut() the same numbers in each.")
    low, high = shared_range(fit.dose_range for fit in fits)
    if low >= high:
        raise ValueError(
            "Cannot pool fits that share no range of doses. Pass fits to imputations of one data set."
        )
