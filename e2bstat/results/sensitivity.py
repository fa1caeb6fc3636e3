"""How the curve moves when each measured confounder is left out, beside the E-value."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from e2bstat.curves.basis import Basis
from e2bstat.estimands.e_value import EValue
from e2bstat.inference.links import change_link
from e2bstat.inputs.study import Study
from e2bstat.records.fit import Fit
from e2bstat.results.estimates import CurveEstimates
from e2bstat.results.traces import trace_of
from e2bstat.rows.blocks import BLOCK_ROWS, Array
from e2bstat.rows.threads import map_in_threads
from e2bstat.summaries.sensitivity import summarise
from e2bstat.summaries.summary import Summarised, Summary

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True)
class Refit:
    """A curve fitted without one confounder."""

    basis: Basis
    params: Array
    link: str

    def on_link(self, doses: Array, link: str) -> Array:
        return change_link(self.basis(doses) @ self.params, self.link, link)[0]


@dataclass(frozen=True)
class LeftOut:
    """By confounder, the curves fitted without it (one for each imputation), or why there is none."""

    refits: dict[str, tuple[Refit, ...]]
    failures: dict[str, str]

    def without(self, terms: Collection[str]) -> "LeftOut":
        """With the refits for these terms withheld, for the rows' privacy."""
        kept = {term: refits for term, refits in self.refits.items() if term not in terms}
        reasons = {term: "it would describe a few rows alone." for term in self.refits if term in terms}
        return LeftOut(kept, self.failures | reasons)


@dataclass(frozen=True, repr=False, eq=False)
class Sensitivity(Summarised):
    """What `sensitivity()` returns.

    Attributes
    ----------
    e_value : EValue

    Examples
    --------
    >>> import e2bstat
    >>> data = e2bstat.datasets.simulate()
    >>> model = e2bstat.DoseResponse.from_formula("outcome ~ dose | age + female", data, method="entropy")
    >>> list(model.fit().sensitivity(dose=6, reference=4).table().index)
    ['age', 'female']
    """

    results: CurveEstimates
    e_value: EValue
    left_out: LeftOut

    def curves(self, doses: ArrayLike | None = None) -> pd.DataFrame:
        """The curve without each confounder.

        Parameters
        ----------
        doses : float or array_like of shape (n,), optional
            By default, the doses that `summary` shows.

        Returns
        -------
        DataFrame
            A row for each dose, and a column for each confounder.
        """
        index = self.results.get_prediction(doses).doses
        curve, at = self.results.curve, index.to_numpy()
        columns = {
            term: curve.scale.mean(np.mean([refit.on_link(at, curve.link) for refit in refits], axis=0))
            for term, refits in self.left_out.refits.items()
        }
        return pd.DataFrame(columns, index, dtype=float).rename_axis(columns="left out")

    def table(self) -> pd.DataFrame:
        """A row for each confounder left out, the one that moves the curve most first.

        Returns
        -------
        DataFrame
            ``contrast``: the difference between the two doses without that confounder. ``change``: that,
            less the full model's. ``largest_shift``: the curve's largest move between the 5% and 95%
            quantiles of the dose, with its sign. ``shift_in_se``: its largest move there in standard errors.
        """
        pair = [self.e_value.dose, self.e_value.reference]
        at_dose, at_reference = self.curves(pair).to_numpy()
        contrast = at_dose - at_reference
        doses = self.results.profile.landmarks
        if self.results.curve.support is None:
            doses = np.union1d(doses, np.linspace(doses[0], doses[-1], 50))
        full = self.results.get_prediction(doses)
        shifts = self.curves(doses).to_numpy() - full.predicted_mean[:, None]
        columns = {
            "contrast": contrast,
            "change": contrast - np.subtract(*self.results.predict(pair)),
            "largest_shift": shifts[np.abs(shifts).argmax(axis=0), np.arange(shifts.shape[1])],
            "shift_in_se": (np.abs(shifts) / np.maximum(full.se_mean, 1e-300)[:, None]).max(axis=0),
        }
        table = pd.DataFrame(columns, pd.Index(list(self.left_out.refits), name="left out"))
        return table.sort_values("shift_in_se", ascending=False, kind="stable")

    def summary(self) -> Summary:
        """The contrast, its E-value and the table.

        Returns
        -------
        Summary
        """
        results, value = self.results, self.e_value
        difference = results.contrast(value.dose, value.reference).summary_frame().iloc[0]
        return summarise(results.analysis, value, difference, self.table(), self.left_out.failures)

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the curve and its band under the curves that each leave out a confounder.

        Parameters
        ----------
        ax : matplotlib Axes, optional

        Returns
        -------
        matplotlib Axes
        """
        from e2bstat.plots.curves import draw_sensitivity

        trace, terms = trace_of(self.results), self.table().index
        lines, points = (self.curves(table.index)[terms] for table in (trace.line, trace.points))
        return draw_sensitivity(trace, lines, points, ax)


def leave_each_out(fit: Fit, refit: Callable[[Study], Any]) -> tuple[dict[str, Any], dict[str, str]]:
    """By confounder, the `refit` of the study without it; and for those that fail, the reason.

    A modifier is always adjusted for, so it is never left out.
    """
    from tqdm import tqdm

    study, modifier = fit.study, fit.analysis.modifier and fit.analysis.modifier.name
    if not fit.analysis.adjusts:
        return {}, {}
    study.require_unchanged()  # here, or its error would be taken for the failure of each refit
    terms = [term.name for term in study.labels.terms if modifier not in (term.name, *term.uses)]

    def without(term: str) -> Any:
        try:
            return refit(study.without(term))
        except ValueError as error:
            return str(error)

    # A small fit is mostly the interpreter's work, which threads cannot share.
    runs = map_in_threads(without, terms, 1) if len(study.rows) > BLOCK_ROWS else map(without, terms)
    results = dict(zip(terms, tqdm(runs, "Leaving out confounders", len(terms), False, delay=3), strict=True))
    failures = {term: reason for term, reason in results.items() if isinstance(reason, str)}
    return {term: result for term, result in results.items() if term not in failures}, failures
