"""The results of a list of horizons: a curve for each, from one fit of the hazards."""

from collections.abc import Hashable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from e2bstat.inference.joint import CrossCovariances
from e2bstat.inputs.messages import spelt
from e2bstat.records.figures import Axis, FamilyFigure, band_name
from e2bstat.records.fit import Fit
from e2bstat.results.curve import CurveResults
from e2bstat.results.curve_family import CurveFamily, read_members
from e2bstat.results.labelled_curves import number_label
from e2bstat.results.single import DoseResponseResults
from e2bstat.results.storage import soundness
from e2bstat.summaries.subgroups import horizon_sentences
from e2bstat.summaries.summary import dose_names

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class HorizonResults(CurveFamily):
    """A mapping from each horizon to its own results, with their joint covariance.

    It has the methods of `SubgroupResults`. At any dose in range, no curve lies below an earlier horizon's.

    Examples
    --------
    >>> import e2bstat
    >>> data = e2bstat.datasets.simulate()
    >>> formula = "Surv(age, event) ~ dose | income"
    >>> fits = e2bstat.DoseResponse.from_formula(formula, data, method="entropy", horizon=[45, 60]).fit()
    >>> bool(fits[45].predict(5) < fits[60].predict(5))
    True
    """

    _noun = "horizon"

    def __init__(self, curves: Mapping[Any, CurveResults], cross_cov: CrossCovariances) -> None:
        labelled = {number_label(time): fit for time, fit in curves.items()}
        super().__init__(labelled, "horizon", True, cross_cov)

    @classmethod
    def from_fits(cls, fits: Mapping[float, Fit], cross_cov: CrossCovariances) -> "HorizonResults":
        """Wrap finished fits."""
        return cls({horizon: DoseResponseResults.from_fit(fit) for horizon, fit in fits.items()}, cross_cov)

    @classmethod
    def from_record(cls, record: Mapping[str, Any]) -> "HorizonResults":
        """The inverse of `to_record`."""
        members, cross_cov = read_members(record, "horizons")
        horizons = [(follow_up := member.analysis.follow_up) and follow_up.horizon for member in members]
        soundness.require(all(horizons) and (np.diff(np.array(horizons, float)) > 0).all(), "horizons")
        return cls(dict(zip(horizons, members, strict=True)), cross_cov)

    def _record(self, rows: bool) -> dict[str, Any]:
        members = [results._record(rows) for results in self.values()]
        return {"kind": "horizons", "crossed": list(self.cross_cov), "horizons": members}

    @property
    def weights(self) -> Any:
        """The final weights, which all the horizons share, except under the bootstrap."""
        first, pooled = self._first, len(self._first.parts) > 1
        if pooled or not all(np.array_equal(fit.weights, first.weights) for fit in self.values()):
            advice = spelt("results[horizon]", r="curve_at(fit, horizon)")
            raise ValueError(f"These horizons have no one column of weights. Take each one's from {advice}.")
        return first.weights

    def plot_over_time(
        self, doses: ArrayLike | None = None, ax: "Axes | None" = None, *, alpha: float = 0.05
    ) -> "Axes":
        """Draw the adjusted cumulative incidence, or the mean time, against time for each of a few doses.

        Parameters
        ----------
        doses : float or array_like of shape (n,), optional
            By default, the lower and the upper quartile of the dose.
        ax : matplotlib Axes, optional
        alpha : float
            0.05 gives 95% intervals at each horizon. Straight lines join the horizons.

        Returns
        -------
        matplotlib Axes
        """
        from e2bstat.plots.across import draw_across

        return draw_across(self._over_time_figure(doses, alpha), ax)

    def _over_time_figure(self, doses: ArrayLike | None, alpha: float) -> FamilyFigure:
        """The numbers that `plot_over_time` draws."""
        analysis = self._first.analysis
        means = self.get_prediction(self._first.profile.typical if doses is None else doses)
        frames = {horizon: means[horizon].summary_frame(alpha) for horizon in self}
        at = next(iter(frames.values())).index
        if not len(at):
            raise ValueError("doses is empty. Pass the doses whose risks to draw.")
        # Follow-up starts free of the event.
        lines = {
            name: pd.DataFrame({0: 0.0} | {horizon: frame.iloc[place] for horizon, frame in frames.items()}).T
            for place, name in enumerate(dose_names(*at))
        }
        measure = "Cumulative incidence" if analysis.ceiling is None else "Mean time free"
        axis, band = Axis(f"{measure} of {analysis.outcome}"), band_name(alpha, False)
        return FamilyFigure(lines, analysis.follow_up.time_name, axis, band, "horizons", analysis.dose)

    @property
    def _quantity(self) -> str:
        return self._first.analysis.measured("the horizon")

    def _axis_across(self) -> tuple[str, str, list[Hashable]]:
        return "horizons", f"Horizon ({self._first.analysis.follow_up.time_name})", list(self)

    def _methods_opening(self) -> list[str]:
        return horizon_sentences(self._each("_facts"), self._quantity, bool(self.cross_cov))
