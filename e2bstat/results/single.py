"""The result of a dose-response fit."""

from collections.abc import Mapping
from dataclasses import fields, replace
from typing import TYPE_CHECKING, Any

import pandas as pd

from e2bstat.balance.gaps import Gap
from e2bstat.curves.intercepts import Columns, everyone
from e2bstat.estimands.omitted import BiasScale, bias_scale
from e2bstat.estimands.routes import Routes
from e2bstat.inference.estimate import CurveEstimate
from e2bstat.inputs.messages import spelt
from e2bstat.inputs.study import Study
from e2bstat.records.analysis import Analysis
from e2bstat.records.fit import Fit
from e2bstat.results import balance as balance_results
from e2bstat.results.comparison import estimate_routes
from e2bstat.results.curve import CurveResults
from e2bstat.results.diagnostics import Checks, FitDiagnostics, SavedDiagnostics
from e2bstat.results.rare_levels import RareLevels
from e2bstat.results.saving import lacks_rows
from e2bstat.results.sensitivity import LeftOut, Refit, leave_each_out
from e2bstat.results.storage import soundness
from e2bstat.results.storage.plain import from_plain, to_plain
from e2bstat.rows.profile import DoseProfile

if TYPE_CHECKING:
    from matplotlib.axes import Axes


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

    def __init__(
        self, curve: CurveEstimate, analysis: Analysis, diagnostics: FitDiagnostics | SavedDiagnostics
    ) -> None:
        self.curve, self.analysis, self._diagnostics = curve, analysis, diagnostics

    @classmethod
    def from_fit(cls, fit: Fit) -> "DoseResponseResults":
        """Wrap a finished fit, without a pass over its rows."""
        return cls(fit.curve, fit.analysis, FitDiagnostics(fit))

    @classmethod
    def from_record(cls, record: Mapping[str, Any]) -> "DoseResponseResults":
        """The inverse of `to_record`."""
        parts = {part.name: record[part.name] for part in fields(SavedDiagnostics) if part.name in record}
        parts["balance"] = balance_results.from_record(record["balance"])
        saved = from_plain(SavedDiagnostics, parts)
        curve, analysis = from_plain(CurveEstimate, record["curve"]), from_plain(Analysis, record["analysis"])
        soundness.check_curve(curve, analysis, saved.profile, saved.dose_range)
        return DoseResponseResults(curve, analysis, saved)  # a `CurveAtValue`, saved alone, is one too

    def _record(self, rows: bool) -> dict[str, Any]:
        trained = self._diagnostics.trained if rows else None
        refits, rare = self._refits, self._withheld(rows)
        parts = {
            "kind": "dose_response",
            "analysis": replace(self.analysis, notes=rare.redacted(self.analysis.notes)),
            "curve": self.curve,
            "dose_range": self.dose_range,
            "profile": self.profile,
            "gaps": self.gaps,
            "trained": trained and replace(trained, network=None),
            "left_out": refits and refits.without(rare.confounders),
            "checks": self._checks.without(rare),
        }
        return {**to_plain(parts), "balance": self.balance._record(rows)}

    def _withheld(self, rows: bool) -> RareLevels:
        """The rare levels whose figures a record leaves out: none, if it holds the rows."""
        return RareLevels() if rows and self.holds_rows else self.balance._diagnostics.rare

    def __reduce__(self) -> tuple[Any, ...]:
        # Rows on Dask belong to a cluster, so such a result travels as its record.
        if self._study is not None and not self._study.in_memory:
            return type(self).from_record, (self._record(rows=True),)
        return type(self), (self.curve, self.analysis, self._diagnostics)

    @property
    def _study(self) -> Study | None:
        """The data; None once loaded."""
        return self._diagnostics.fit.study if isinstance(self._diagnostics, FitDiagnostics) else None

    @property
    def dose_range(self) -> tuple[float, float]:
        return self._diagnostics.dose_range

    @property
    def profile(self) -> DoseProfile:
        return self._diagnostics.profile

    @property
    def gaps(self) -> tuple[Gap, ...]:
        return self._diagnostics.gaps

    @property
    def balance(self) -> Any:
        """The weights' diagnostics, as a `BalanceResults`."""
        return self._diagnostics.balance

    @property
    def weights(self) -> Any:
        """The final weights, of mean one, aligned with the input's rows."""
        return self.balance.weights

    @property
    def ess(self) -> float:
        """Kish's effective sample size of the weights."""
        return self.profile.ess

    @property
    def network(self) -> Any:
        """The torch module that gives the log base weights; None under other methods, and once loaded."""
        return self._diagnostics.trained and self._diagnostics.trained.network

    def balance_table(self) -> pd.DataFrame:
        """Each term's correlation with the dose, before and after weighting.

        Returns
        -------
        DataFrame
            A row for each term, with the columns of `BalanceResults.table`.
        """
        return self.balance.table()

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

        if self._diagnostics.trained is None and self.analysis.weighting.trains:
            raise lacks_rows("What plot_base_weights() draws")
        if self._diagnostics.trained is None:
            raise ValueError(
                f'method="{self.analysis.method}" learns no base weights. Fit with method="e2b" to plot them.'
            )
        return draw_base_weights(self._diagnostics.trained, self.analysis.dose, ax)

    def _default_fit(self, call: str) -> Fit:
        """The default estimator on these rows, which the method `call` needs."""
        if not isinstance(self._diagnostics, FitDiagnostics):
            raise ValueError(
                f"{call}() needs the rows' outcomes and confounders, which a result that was saved or "
                "converted does not hold. Fit the model again, and call it on that fit."
            )
        study = self._diagnostics.fit.study
        study.require_unchanged()
        if self.analysis.weighting.supplied and not study.labels.terms:
            raise ValueError(
                f"{call}() cannot use weights given as method. Name the confounders behind them."
            )
        try:
            return self._diagnostics.default
        except ValueError as error:
            first = f'{call}() is read off the spline of method="e2b", which cannot be fitted as it stands.'
            error.args = (f"{first} Fit that yourself, heeding its error: {error.args[0]}", *error.args[1:])
            raise

    @property
    def _refits(self) -> LeftOut | None:
        """Those that `sensitivity` has made so far."""
        return self._diagnostics.left_out

    @property
    def _checks(self) -> Checks:
        return self._diagnostics.checks

    def _leave_each_out(self) -> LeftOut:
        """The refits without each confounder, which are made once."""
        if self._refits is None and isinstance(self._diagnostics, FitDiagnostics):
            self._make_refits(self._diagnostics.fit)
        if (refits := self._refits) is None:
            raise ValueError(
                "sensitivity() refits the model, and a loaded result holds no data. Call sensitivity() "
                f"before {spelt('save()', r='saving or converting')}, which then keeps the refits. "
                "e_value() works without them."
            )
        return refits

    def _routes(self, dose: float, reference: float, scale: str) -> Routes:
        """A contrast by the other routes of `compare`, which is computed once."""
        for known in self._checks.routes:
            if (known.dose, known.reference, known.scale) == (dose, reference, scale):
                return known
        fit = self._with_rows("compare").fit
        routes = estimate_routes(fit, self._by_route, self._population(), (dose, reference), scale)
        self._checks.routes += (routes,)
        return routes

    def _bias_scale(self, dose: float, reference: float) -> BiasScale:
        """How omitted-variable bias grows with a confounder's strength. It is kept as the latest check."""
        known = {(old.dose, old.reference): old for old in self._checks.scales}
        if (scale := known.pop((dose, reference), None)) is None:
            diagnostics, analysis, modelled = self._with_rows("robustness"), self.analysis, None
            fit = diagnostics.fit
            fit.study.require_unchanged()
            if analysis.confounders and analysis.adjusted:
                modelled = fit if fit.weighting.adjustment else diagnostics.by_route("outcome model")
            scale = bias_scale(fit, modelled, dose, reference, self._population())
        self._checks.scales, self._checks.unasked = (*known.values(), scale), 0
        return scale

    def _with_rows(self, call: str) -> FitDiagnostics:
        """The diagnostics that have the rows, which the method `call` needs."""
        if not isinstance(self._diagnostics, FitDiagnostics):
            raise ValueError(
                f"{call}() needs the rows, and a loaded result holds none. Call it for this contrast before "
                f"{spelt('save()', r='saving or converting')}, which then keeps the answer."
            )
        return self._diagnostics

    # The curve at one value of a modifier overrides these three.

    def _make_refits(self, fit: Fit) -> None:
        self._diagnostics.left_out = LeftOut(*leave_each_out(fit, lambda study: (Refit(*fit.refit(study)),)))

    def _by_route(self, route: str) -> "DoseResponseResults":
        return DoseResponseResults.from_fit(self._with_rows("compare").by_route(route))

    def _population(self) -> Columns:
        """The factors on the rows' weights that give the population which the curve is for."""
        return everyone
