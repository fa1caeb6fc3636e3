"""One result from the fits to several imputed data sets."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from e2bstat.balance.gaps import Gap, shared_gaps
from e2bstat.inference import rubin
from e2bstat.inference.estimate import Contrasts
from e2bstat.inference.wald import WaldTest, affordable, wald_test, with_trend
from e2bstat.results.curve import CurveResults
from e2bstat.results.horizons import HorizonResults
from e2bstat.results.modifier import ModifierResults
from e2bstat.results.same_rows import have_other_rows
from e2bstat.results.sensitivity import LeftOut
from e2bstat.results.single import DoseResponseResults
from e2bstat.results.subgroups import SubgroupResults
from e2bstat.rows.blocks import Array
from e2bstat.rows.profile import DoseProfile

_MUST_AGREE = (
    "outcome",
    "quantity",
    "dose",
    "family",
    "method",
    "curve",
    "degree",
    "curve_size",
    "doubly_robust",
    "cov_type",
)
# Files may hold pooled fits that differ in these, so only `pool` checks them.
_OPTIONS = (
    "sample_weights",
    "base_weights",
    "moments",
    "marginal_moments",
    "interactions",
    "outcome_model",
)


def pool(results: Iterable[Any]) -> Any:
    """Combine fits of one model to several imputed data sets, by Rubin's rules.

    Curves are averaged on the link's scale. Each interval has Barnard and Rubin's degrees of freedom.

    Parameters
    ----------
    results : iterable of DoseResponseResults, or of one kind of family of curves
        At least two. Their knots may differ, as they do when the dose was imputed.

    Returns
    -------
    PooledResults, or a family of them
        It predicts, tests, summarises, plots, reports and saves as one fit does.

    References
    ----------
    Rubin, D. B. (1987). Multiple Imputation for Nonresponse in Surveys. New York: Wiley.

    Barnard, J. and Rubin, D. B. (1999). Small-sample degrees of freedom with multiple imputation.
    Biometrika, 86, 948-955.

    Examples
    --------
    >>> import e2bstat
    >>> frames = [e2bstat.datasets.simulate(seed=seed) for seed in range(3)]  # stand-ins for imputations
    >>> formula = "outcome ~ dose | age"
    >>> models = [e2bstat.DoseResponse.from_formula(formula, frame, method="entropy") for frame in frames]
    >>> e2bstat.pool(model.fit() for model in models).params.index.tolist()
    ['Intercept', 'dose']
    """
    single = isinstance(results, Mapping) or not isinstance(results, Iterable)
    fits: list[Any] = [results] if single else list(results)
    if len(fits) < 2:
        raise ValueError(
            f"pool needs a list of at least two fits, one for each imputed data set; got {len(fits)}."
        )
    if all(isinstance(fit, ModifierResults) and len(fit._surfaces) == 1 for fit in fits):
        _check_alike({"modifier": [fit.by for fit in fits]})
        _of_imputations([fit._surfaces[0].overall for fit in fits])
        return ModifierResults([fit._surfaces[0] for fit in fits], PooledResults)
    if not any(all(isinstance(fit, kind) for fit in fits) for kind in (SubgroupResults, HorizonResults)):
        return _of_imputations(fits)
    if any(set(fit) != set(fits[0]) for fit in fits):
        option = "by" if isinstance(fits[0], SubgroupResults) else "horizon"
        raise ValueError(
            f"Cannot pool fits whose {fits[0]._noun}s differ: the first has {list(fits[0])}. "
            f"Use one `{option}`."
        )
    pooled = {label: _of_imputations([fit[label] for fit in fits]) for label in fits[0]}
    known = all(fit.crossed and list(fit) == list(pooled) for fit in fits)
    crossed = tuple(matrix for fit in fits for matrix in fit.crossed) if known else ()
    if isinstance(fits[0], HorizonResults):
        return HorizonResults(pooled, crossed)
    return SubgroupResults(pooled, fits[0].by, any(fit.dependent for fit in fits), None, crossed)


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
        self.curve, self._added = rubin.pool_curves([fit.curve for fit in self._parts])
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
    def holds_rows(self) -> bool:
        return all(fit.holds_rows for fit in self.parts)

    @property
    def parts(self) -> tuple[DoseResponseResults, ...]:
        return self._parts

    @cached_property
    def dose_range(self) -> tuple[float, float]:
        lows, highs = zip(*(fit.dose_range for fit in self.parts), strict=True)
        return max(lows), min(highs)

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

    @property
    def can_leave_out(self) -> bool:
        return all(fit.can_leave_out for fit in self.parts)

    def balance_table(self) -> pd.DataFrame:
        """The balance table, in which each correlation is the largest in size over the imputations.

        Returns
        -------
        DataFrame
            A row for each term, with the columns of `BalanceResults.table`.
        """
        terms = pd.concat([fit.balance_table() for fit in self.parts]).groupby(level=0, sort=False)
        return terms.agg({"before": _largest, "after": _largest, "constrained": "all", "kind": "first"})

    def left_out(self) -> LeftOut:
        each = [fit.left_out() for fit in self.parts]
        failures = {term: reason for part in each for term, reason in part.failures.items()}
        terms = [term for term in each[0].refits if term not in failures]
        return LeftOut({term: tuple(part.refits[term][0] for part in each) for term in terms}, failures)

    def _df(self, gradient: Array) -> Array:
        added, total = (
            np.sum(gradient @ matrix * gradient, axis=1) for matrix in (self._added, self.curve.covariance)
        )
        share = np.clip(added / np.where(total > 0, total, np.inf), 0.0, 1.0)
        complete = replace(self.curve, parts=self.curve.parts[:-1]).df_of(gradient)
        return rubin.barnard_rubin(share, len(self.parts), complete)

    def _test(self, shape: str) -> WaldTest:
        tests = [fit._test(shape) for fit in self.parts]
        if self.analysis.parametric and not self.analysis.curve_size:
            tested = [(self._powers(fit, shape), fit._test_df) for fit in self.parts]
        else:
            tested = [fit._tested(shape) for fit in self.parts]
        df = min(df for _, df in tested)
        contrasts = [affordable(part, df) for part, _ in tested]
        # Knots that move with an imputed dose only add to the spread between the fits, which is safe.
        if len({len(part.values) for part in contrasts}) > 1:
            return rubin.pool_tests(tests)

        def pooled(count: int | None) -> WaldTest | None:
            parts = [part.first(count) for part in contrasts]
            return rubin.pool_contrasts(parts, df, hotelling=not self.analysis.parametric)

        if pooled(None) is None:
            return tests[0]
        first = contrasts[0]
        return with_trend(lambda count: pooled(count) or wald_test(first.first(count), df), first.trend_first)

    def _powers(self, fit: DoseResponseResults, shape: str) -> Contrasts:
        """A polynomial's derivatives at one dose, which stand for its coefficients in every data set."""
        curve, middle = fit.curve, np.mean(self.dose_range, keepdims=True)
        orders = range(1 if shape == "flat" else 2, curve.basis.degree + 1)
        matrix = np.vstack([curve.basis(middle, order) for order in orders])
        return Contrasts.of(matrix @ curve.params, matrix, curve.parts)


def _of_imputations(fits: list[DoseResponseResults]) -> PooledResults:
    pooled = PooledResults(fits)
    _check_alike({name: [getattr(fit.analysis, name) for fit in fits] for name in _OPTIONS})
    studies = [study for fit in fits if (study := fit._study) is not None]
    if any(have_other_rows(studies[0], study) for study in studies[1:]):
        raise ValueError(
            "Cannot pool fits to different rows: pool is for imputations of one data set, which should have "
            "one index. For subsets, fit all the rows together, with by for a curve in each."
        )
    return pooled


def _largest(values: pd.Series) -> float:
    return values.iloc[values.abs().fillna(0.0).argmax()]


def _check_alike(choices: Mapping[str, list[Any]]) -> None:
    for name, values in choices.items():
        distinct = list(dict.fromkeys(values))
        if len(distinct) > 1:
            raise ValueError(
                f"Cannot pool fits that differ in their {name}: {distinct[0]!r} and {distinct[1]!r}. "
                "Fit the same model to each imputed data set."
            )


def _check_poolable(fits: tuple[Any, ...]) -> None:
    for fit in fits:
        if not isinstance(fit, DoseResponseResults):
            raise ValueError(
                f"Cannot pool a {type(fit).__name__}. Pass the results of DoseResponse(...).fit()."
            )
    choices = {name: [getattr(fit.analysis, name) for fit in fits] for name in _MUST_AGREE}
    choices["confounders"] = [tuple(sorted(fit.analysis.confounders)) for fit in fits]
    effects = [fit.analysis.fixed_effects for fit in fits]
    choices["fixed effects"] = [tuple(sorted(each.names if each else ())) for each in effects]
    choices["point_mass"] = [
        fit.curve.basis.point_mass for fit in fits if fit.curve.basis.point_mass is not None
    ]
    _check_alike(choices)
    if len({tuple(fit.curve.basis.knots[1:-1]) for fit in fits if fit.analysis.intervals}) > 1:
        raise ValueError("Cannot pool steps whose breaks differ. Give cut() the same numbers in each.")
    if max(fit.dose_range[0] for fit in fits) >= min(fit.dose_range[1] for fit in fits):
        raise ValueError(
            "Cannot pool fits that share no range of doses. Pass fits to imputations of one data set."
        )
