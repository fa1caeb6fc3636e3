"""Weights, their diagnostics, and the multipliers that gave them."""

from collections.abc import Mapping
from copy import copy
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from e2bstat.balance.solve import Balanced
from e2bstat.inputs.messages import spelt
from e2bstat.inputs.study import Study
from e2bstat.results.balance_diagnostics import BalanceDiagnostics, Multipliers, SavedBalance
from e2bstat.results.coefficients import Coefficients, ModelNames
from e2bstat.results.saving import Saveable, lacks_rows
from e2bstat.results.storage import soundness
from e2bstat.results.storage.plain import from_plain, to_plain
from e2bstat.results.storage.plain_index import index_from_plain, index_to_plain
from e2bstat.rows.blocks import Array
from e2bstat.summaries.balance import WeightSpread, summarise
from e2bstat.summaries.summary import Summary
from e2bstat.weights.interface import Weighting

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class BalanceResults(Coefficients, Saveable):
    """What `Balance.fit` returns, and the `balance` of a dose-response fit.

    Everything but the weights is worked out on first use.

    Attributes
    ----------
    weights, weights_se : shape (rows,)
        The final weights, of mean one, and their standard errors. Series when the data was a frame.
    params, bse, tvalues, pvalues : Series of shape (m,)
        The multipliers λ of the standardised constraints g, where the weights are the base weights times
        exp(−g λ). Like `weights_se`, they exist only for weights that came from balancing. A constraint
        strictly inside its tolerance has a multiplier and a standard error of zero.
    ess : float
        Kish's effective sample size.
    nobs : int

    Examples
    --------
    >>> import e2bstat
    >>> balance = e2bstat.Balance.from_formula("dose ~ age", e2bstat.datasets.simulate()).fit()
    >>> list(balance.params.index)
    ['age', 'dose', 'dose:age']
    >>> print(round(abs(balance.table().loc["age", "after"]), 6))
    0.0
    """

    _rows_by_default = True

    def __init__(self, diagnostics: BalanceDiagnostics | SavedBalance, index: pd.Index | None) -> None:
        self._diagnostics, self._index = diagnostics, index

    @property
    def balanced(self) -> Balanced | None:
        """The solver's own record; None under other methods, and once loaded."""
        return self._diagnostics.balanced if isinstance(self._diagnostics, BalanceDiagnostics) else None

    @property
    def nobs(self) -> int:
        """The number of rows used."""
        return self._diagnostics.about.rows

    @property
    def df_resid(self) -> float:
        """A complex survey's degrees of freedom, and otherwise infinite."""
        return self._diagnostics.about.df or np.inf

    @property
    def notes(self) -> tuple[str, ...]:
        """What was dropped or relaxed."""
        return self._diagnostics.about.notes

    @property
    def ess(self) -> float:
        """Kish's effective sample size."""
        return self._diagnostics.ess

    @cached_property
    def weights(self) -> Any:
        """The final weights, of mean one, aligned with the input's rows."""
        # A copy, so that changing it cannot affect the diagnostics that are yet to be computed.
        return self._by_row(self._diagnostics.copy_weights(), "weights")

    @cached_property
    def weights_se(self) -> Any:
        """The standard error of each weight."""
        self._multipliers()
        return self._by_row(copy(self._diagnostics.weights_se), "weights_se")

    @property
    def model(self) -> ModelNames:
        return ModelNames(self._diagnostics.about.dose, list(self._multipliers().names))

    def table(self) -> pd.DataFrame:
        """Balance by term, including terms that were not constrained.

        Returns
        -------
        DataFrame
            `before` and `after` are correlations with the dose: the weighted covariance, over the standard
            deviations before weighting. `kind` is "confounder", "product" (a power or an interaction),
            "dose squared" (the correlation with the squared dose), or "spike gap" (the standardised
            difference between the rows at a point mass and the rest). `constrained` is a bool.
        """
        return self._diagnostics.table.frame()

    def ess_near(self, doses: ArrayLike | None = None) -> pd.Series:
        """The effective rows within a twentieth of the range of each dose.

        Parameters
        ----------
        doses : float or array_like of shape (n,), optional
            By default, five quantiles.

        Returns
        -------
        Series of shape (n,)
            Indexed by dose.
        """
        profile = self._diagnostics.profile
        at = profile.landmarks if doses is None else np.ravel(np.asarray(doses, float))
        return pd.Series(profile.ess_near(at), pd.Index(at, name=self._diagnostics.about.dose), name="ess")

    def summary(self, alpha: float = 0.05) -> Summary:
        """The weights' spread, the balance reached, and the multipliers.

        Parameters
        ----------
        alpha : float
            0.05 gives 95% intervals for the multipliers.

        Returns
        -------
        Summary
        """
        diagnostics = self._diagnostics
        if diagnostics.multipliers is None and not np.isclose(alpha, 0.05):
            level = spelt("alpha", r="The level")
            raise ValueError(f"{level} has no effect: these weights have no multipliers. Leave it out.")
        spread = WeightSpread(self.ess, diagnostics.profile.largest_weight, diagnostics.middle_weights)
        multipliers = None if diagnostics.multipliers is None else self._parameter_table(alpha)
        return summarise(diagnostics.about, spread, self.table(), multipliers, alpha)

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the balance table as a Love plot.

        Parameters
        ----------
        ax : matplotlib Axes, optional

        Returns
        -------
        matplotlib Axes
        """
        from e2bstat import plots

        return plots.love(self.table(), ax=ax, dose=self._diagnostics.about.dose)

    def plot_weights(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the spread of the weights.

        Parameters
        ----------
        ax : matplotlib Axes, optional

        Returns
        -------
        matplotlib Axes
        """
        from e2bstat.plots.weights import draw_weight_counts

        return draw_weight_counts(self._diagnostics.profile.weight_counts, ax)

    @property
    def holds_rows(self) -> bool:
        return self._diagnostics.holds_rows

    def _record(self, rows: bool) -> dict[str, Any]:
        index = index_to_plain(self._index) if rows and self._index is not None else None
        return {"kind": "balance", "index": index, **to_plain(self._diagnostics.stored(rows))}

    def __repr__(self) -> str:
        return f"<BalanceResults: {self.nobs:,} rows, effective sample size {self.ess:,.1f}>"

    def __reduce__(self) -> tuple[Any, ...]:
        # Rows on Dask belong to a cluster, so such a result travels as its record.
        if isinstance(self._diagnostics, BalanceDiagnostics) and not self._diagnostics.study.in_memory:
            return from_record, (self.to_record(),)
        return type(self), (self._diagnostics, self._index)

    @property
    def _values(self) -> Array:
        return self._multipliers().values

    @property
    def _covariance(self) -> Array:
        self._multipliers()
        assert self._diagnostics.covariance is not None
        return self._diagnostics.covariance

    def _multipliers(self) -> Multipliers:
        """The Lagrange multipliers. Without them `params` and the like do not exist, hence AttributeError."""
        if self._diagnostics.multipliers is None:
            raise AttributeError(
                "These weights did not come from balancing, so they have no multipliers or standard errors. "
                'Use method="e2b" or "entropy".'
            )
        return self._diagnostics.multipliers

    def _by_row(self, values: Any, name: str) -> Any:
        """A value for each row, with the input's index if it had one."""
        if values is None:
            raise lacks_rows(name)
        return values if self._index is None else pd.Series(values, self._index, name=name, copy=False)


def describe_weights(study: Study, weighting: Weighting) -> BalanceResults:
    """The diagnostics of any method's weights."""
    within = weighting.within
    balanced, rows = (study, weighting.rows) if within is None else (within, within.rows)
    return BalanceResults(BalanceDiagnostics(balanced, rows, weighting.balanced, study), balanced.index)


def from_record(record: Mapping[str, Any]) -> BalanceResults:
    """The inverse of `BalanceResults.to_record`."""
    parts = {name: part for name, part in record.items() if name not in ("kind", "index")}
    stored = from_plain(SavedBalance, parts)
    index = None if record["index"] is None else index_from_plain(record["index"])
    soundness.check_balance(stored, index)
    return BalanceResults(stored, index)
