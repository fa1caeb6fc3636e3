"""The result of a dose-response fit."""

import math
import pickle
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import pandas as pd

from e2bstat.balance.gaps import Gap
from e2bstat.estimands.omitted import BiasScale, bias_scale
from e2bstat.estimands.routes import Routes
from e2bstat.inference.estimate import CurveEstimate
from e2bstat.inputs.messages import spelt
from e2bstat.inputs.study import Study
from e2bstat.records.analysis import Analysis
from e2bstat.records.fit import Fit
from e2bstat.results import balance as balance_results
from e2bstat.results.checks import Checks, not_kept, take_routes
from e2bstat.results.curve import CurveResults
from e2bstat.results.overlap import Overlap
from e2bstat.results.rare_levels import RareLevels
from e2bstat.results.saving import lacks_rows
from e2bstat.results.sensitivity import LeftOut, leave_each_out
from e2bstat.results.steps import by_interval
from e2bstat.results.storage import soundness
from e2bstat.results.storage.plain import from_plain, to_plain
from e2bstat.rows.intercepts import Columns, everyone
from e2bstat.rows.profile import DoseProfile, describe_doses, dose_range
from e2bstat.weights.interface import Trained

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class _Fitted:
    """What a result knows from the rows. Each part is worked out when first asked for."""

    def __init__(self, fit: Fit, left_out: LeftOut | None = None, checks: Checks | None = None) -> None:
        self.fit = fit
        self.checks = checks or Checks()
        self._by_route: dict[str, Fit] = {}
        self.trained = fit.weighting.trained
        self.left_out = left_out

    def __reduce__(self) -> tuple[Any, ...]:
        # A fit may hold the user's lambdas and local classes, which plain pickle refuses.
        import cloudpickle

        return _unpickle_fitted, (cloudpickle.dumps(self.fit), self.left_out, self.checks)

    @cached_property
    def dose_range(self) -> tuple[float, float]:
        return dose_range(self.fit.study.rows)

    @cached_property
    def profile(self) -> DoseProfile:
        curve, rows = self.fit.curve, self.fit.weighting.rows
        profile = describe_doses(rows, self.dose_range, curve.basis.point_mass, curve.support)
        return by_interval(profile, curve.basis, rows) if self.fit.analysis.intervals else profile

    @cached_property
    def overlap(self) -> Overlap:
        self.fit.study.require_unchanged()
        return Overlap.of(self.fit.study, self.dose_range)

    @property
    def gaps(self) -> tuple[Gap, ...]:
        return tuple(self.overlap.kinds)

    @cached_property
    def balance(self) -> Any:
        return balance_results.describe_weights(self.fit.study, self.fit.weighting)

    @cached_property
    def default(self) -> Fit:
        return self.fit.as_default(self.fit.study) if self.fit.as_default else self.fit

    def by_route(self, route: str) -> Fit:
        if route not in self._by_route:
            assert self.fit.by_route is not None
            self._by_route[route] = self.fit.by_route(route)
        return self._by_route[route]

    def routes(self, dose: float, reference: float, scale: str) -> Routes:
        def results_by(route: str) -> DoseResponseResults:
            return DoseResponseResults.from_fit(self.by_route(route))

        return take_routes(self.fit, results_by, everyone, dose, reference, scale)

    def bias_scale(self, dose: float, reference: float, among: Columns = everyone) -> BiasScale:
        fit, about = self.fit, self.fit.analysis
        fit.study.require_unchanged()
        if not (about.confounders and (about.adjusts or about.weighting.supplied)):
            return bias_scale(fit, None, dose, reference, among)
        modelled = fit if fit.weighting.adjustment else self.by_route("outcome model")
        return bias_scale(fit, modelled, dose, reference, among)


def _unpickle_fitted(fit: bytes, left_out: LeftOut | None, checks: Checks) -> _Fitted:
    return _Fitted(pickle.loads(fit), left_out, checks)


@dataclass
class _Loaded:
    """The same parts, from a record."""

    dose_range: tuple[float, float]
    profile: DoseProfile
    gaps: tuple[Gap, ...]
    balance: Any
    trained: Trained | None
    left_out: LeftOut | None
    checks: Checks

    def routes(self, dose: float, reference: float, scale: str) -> Routes:
        raise not_kept("compare")

    def bias_scale(self, dose: float, reference: float) -> BiasScale:
        raise not_kept("robustness")


class DoseResponseResults(CurveResults):
    """A fitted dose-response curve: what `DoseResponse.fit` returns.

    Attributes
    ----------
    params, bse, tvalues, pvalues : Series of shape (k,)
        The curve's parameters, on the link's scale.
    weights : shape (rows,)
        The final weights, of mean one, aligned with the input's rows.
    balance : BalanceResults
        The weights' diagnostics: `table()`, `summary()`, `plot()` and `ess`.
    nobs : int
    dose_range : (float, float)

    Examples
    --------
    >>> import e2bstat
    >>> data = e2bstat.datasets.simulate()
    >>> fit = e2bstat.DoseResponse.from_formula("outcome ~ s(dose) | age", data, method="entropy").fit()
    >>> fit.contrast([5, 6], reference=4).summary_frame().shape
    (2, 4)
    >>> fit.test_flat().pvalue < 0.05
    True
    """

    def __init__(self, curve: CurveEstimate, analysis: Analysis, evidence: _Fitted | _Loaded) -> None:
        self.curve = curve
        self.analysis = analysis
        self._evidence = evidence

    @classmethod
    def from_fit(cls, fit: Fit) -> "DoseResponseResults":
        """Wrap a finished fit, without a pass over its rows."""
        return cls(fit.curve, fit.analysis, _Fitted(fit))

    @classmethod
    def from_record(cls, record: Mapping[str, Any]) -> "DoseResponseResults":
        """The inverse of `to_record`."""
        loaded = _Loaded(
            from_plain(tuple[float, ...], record["dose_range"]),
            from_plain(DoseProfile, record["profile"]),
            from_plain(tuple[Gap, ...], record.get("gaps", ())),
            balance_results.from_record(record["balance"]),
            from_plain(Trained | None, record["trained"]),
            from_plain(LeftOut | None, record["left_out"]),
            from_plain(Checks, record.get("checks", {})),
        )
        loaded.checks.require_sound()
        curve, analysis = from_plain(CurveEstimate, record["curve"]), from_plain(Analysis, record["analysis"])
        soundness.check_curve(curve, analysis, loaded.profile, loaded.dose_range)
        soundness.require(all(-math.inf < gap.low <= gap.high < math.inf for gap in loaded.gaps), "gaps")
        for refits in loaded.left_out.refits.values() if loaded.left_out else ():
            soundness.require(len(refits) == 1, "refits")
            soundness.check_function(refits[0].basis, refits[0].params, refits[0].link)
        return cls(curve, analysis, loaded)

    def _record(self, rows: bool) -> dict[str, Any]:
        trained = self._evidence.trained if rows else None
        rare = RareLevels() if rows and self.holds_rows else self.balance._evidence.rare
        left_out = self._evidence.left_out
        parts = {
            "kind": "dose_response",
            "analysis": replace(self.analysis, notes=rare.redacted(self.analysis.notes)),
            "curve": self.curve,
            "dose_range": self.dose_range,
            "profile": self.profile,
            "gaps": self.gaps,
            "trained": trained and replace(trained, network=None),
            "left_out": left_out and left_out.withholding(rare.confounders),
            "checks": self._checks.withholding(rare),
        }
        return {**to_plain(parts), "balance": self.balance._record(rows)}

    def __reduce__(self) -> tuple[Any, ...]:
        # Rows on Dask belong to a cluster, so such a result travels as its record.
        if isinstance(self._evidence, _Fitted) and not self._evidence.fit.study.in_memory:
            return type(self).from_record, (self._record(rows=True),)
        return type(self), (self.curve, self.analysis, self._evidence)

    @property
    def _study(self) -> Study | None:
        return self._evidence.fit.study if isinstance(self._evidence, _Fitted) else None

    @property
    def dose_range(self) -> tuple[float, float]:
        return self._evidence.dose_range

    @property
    def profile(self) -> DoseProfile:
        return self._evidence.profile

    @property
    def gaps(self) -> tuple[Gap, ...]:
        return self._evidence.gaps

    @property
    def parts(self) -> tuple["DoseResponseResults", ...]:
        return (self,)

    @property
    def balance(self) -> Any:
        """The weights' diagnostics, as a `BalanceResults`."""
        return self._evidence.balance

    @property
    def weights(self) -> Any:
        """The final weights, of mean one, aligned with the input's rows."""
        return self.balance.weights

    @property
    def holds_rows(self) -> bool:
        return self.balance.holds_rows

    @property
    def ess(self) -> float:
        """Kish's effective sample size of the weights."""
        return self.profile.ess

    @property
    def network(self) -> Any:
        """The torch module that gives the log base weights; None under other methods, and once loaded."""
        return self._evidence.trained and self._evidence.trained.network

    @property
    def can_leave_out(self) -> bool:
        """Whether `sensitivity` has its refits, or the data to make them."""
        return isinstance(self._evidence, _Fitted) or self._evidence.left_out is not None

    def balance_table(self) -> pd.DataFrame:
        """Each term's correlation with the dose, before and after weighting.

        Returns
        -------
        DataFrame
            A row for each term, with the columns of `BalanceResults.table`.
        """
        return self.balance.table()

    def _modelled(self, call: str) -> Fit:
        """The default spline on these rows, for the method `call`."""
        if not isinstance(self._evidence, _Fitted):
            raise ValueError(
                f"{call}() needs the rows' outcomes and confounders, which a result that was saved or "
                "converted does not hold. Fit the model again, and call it on that fit."
            )
        study = self._evidence.fit.study
        study.require_unchanged()
        if self.analysis.weighting.supplied and not study.labels.terms:
            raise ValueError(
                f"{call}() cannot use weights given as method. Name the confounders behind them."
            )
        try:
            return self._evidence.default
        except ValueError as error:
            first = f'{call}() is read off the spline of method="e2b", which cannot be fitted as it stands.'
            error.args = (f"{first} Fit that yourself, heeding its error: {error.args[0]}", *error.args[1:])
            raise

    @property
    def _overlap(self) -> Overlap:
        assert isinstance(self._evidence, _Fitted)
        return self._evidence.overlap

    def left_out(self) -> LeftOut:
        evidence = self._evidence
        if isinstance(evidence, _Fitted) and evidence.left_out is None:
            evidence.left_out = leave_each_out(evidence.fit) if self.analysis.adjusts else LeftOut({}, {})
        if evidence.left_out is None:
            raise ValueError(
                "sensitivity() refits the model, and a loaded result holds no data. Call sensitivity() "
                f"before {spelt('save()', r='saving or converting')}, which then keeps the refits. "
                "e_value() works without them."
            )
        return evidence.left_out

    @property
    def _checks(self) -> Checks:
        return self._evidence.checks

    def _routes(self, dose: float, reference: float, scale: str) -> Routes:
        evidence, asked = self._evidence, (dose, reference, scale)
        known = {(each.dose, each.reference, each.scale): each for each in evidence.checks.routes}
        if asked not in known:
            known[asked] = evidence.routes(*asked)
            evidence.checks = replace(evidence.checks, routes=tuple(known.values()))
        return known[asked]

    def _bias_scale(self, dose: float, reference: float) -> BiasScale:
        evidence = self._evidence
        known = {(each.dose, each.reference): each for each in evidence.checks.scales}
        found = known.pop((dose, reference), None) or evidence.bias_scale(dose, reference)
        evidence.checks = replace(evidence.checks, scales=(*known.values(), found))
        return found

    def plot_base_weights(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the learned log base weights against the log density and log conditional density of the dose.

        Parameters
        ----------
        ax : matplotlib Axes, optional

        Returns
        -------
        matplotlib Axes
        """
        from e2bstat.plots.weights import draw_base_weights

        if self._evidence.trained is None and self.analysis.weighting.trains:
            raise lacks_rows("What plot_base_weights() draws")
        if self._evidence.trained is None:
            raise ValueError(
                f'method="{self.analysis.method}" learns no base weights. Fit with method="e2b" to plot them.'
            )
        return draw_base_weights(self._evidence.trained, self.analysis.dose, ax)
