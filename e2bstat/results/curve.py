"""What every fitted curve can do, whether it comes from one fit or from several pooled."""

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from os import PathLike
from typing import TYPE_CHECKING, Any

from numpy.typing import ArrayLike

from e2bstat.records.analysis import CurveFacts
from e2bstat.results.checks import SensitivityAnalyses
from e2bstat.results.rare_levels import WITHHELD
from e2bstat.results.saving import Saveable
from e2bstat.results.sensitivity import LeftOut, Sensitivity
from e2bstat.results.shifts import ShiftEffects
from e2bstat.results.storage import archive
from e2bstat.results.traces import trace_of
from e2bstat.summaries.curve import summarise
from e2bstat.summaries.narrative import methods_paragraph, references_of
from e2bstat.summaries.report import page
from e2bstat.summaries.robustness import methods_sentences
from e2bstat.summaries.summary import Summary, html_table

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class CurveResults(SensitivityAnalyses, ShiftEffects, Saveable):
    """Predictions, tests, summaries, plots and files of one curve. `params` is on the link's scale."""

    @classmethod
    @abstractmethod
    def from_record(cls, record: Mapping[str, Any]) -> "CurveResults":
        """The inverse of `to_record`."""

    @property
    def holds_rows(self) -> bool:
        """Whether the weights are in memory, so that `save` can keep them."""
        return all(part.balance.holds_rows for part in self.parts)

    def summary(self, doses: ArrayLike | None = None, *, alpha: float = 0.05) -> Summary:
        """One screen: the curve at a few doses, its tests, and the state of the weights.

        Parameters
        ----------
        doses : float or array_like of shape (n,), optional
            By default, a few quantiles of the dose.
        alpha : float
            0.05 gives 95% intervals.

        Returns
        -------
        Summary

        Examples
        --------
        >>> import e2bstat
        >>> data = e2bstat.datasets.simulate()
        >>> fit = e2bstat.DoseResponse.from_formula("outcome ~ s(dose) | age", data, method="entropy").fit()
        >>> fit.summary().title
        'Dose-response curve of outcome on dose'
        """
        means = self.get_prediction(doses).summary_frame(alpha)
        tests = {
            name: self._test(shape)
            for name, shape in (("Test of no effect", "flat"), ("Test of linearity", "linear"))
            if all(len(getattr(part.curve, shape).values) for part in self.parts)
        }
        if self.analysis.intervals:
            tests["Test of trend"] = self._test("trend")
        return summarise(self._facts(), means, self._parameter_table(alpha), tests, alpha)

    def plot(
        self,
        ax: "Axes | None" = None,
        *,
        reference: float | None = None,
        scale: str = "difference",
        slope: bool = False,
        limits: tuple[float, float] | None = None,
        alpha: float = 0.05,
        simultaneous: bool = False,
    ) -> "Axes":
        """Draw the curve and its band, over the rows and the effective rows along the dose.

        Parameters
        ----------
        ax : matplotlib Axes, optional
        reference : float, optional
            Draw the `contrast` with this dose, on its `scale`. Ratios get a logarithmic axis.
        scale : {"difference", "ratio", "odds_ratio"}
        slope : bool
            Draw the `derivative`.
        limits : (float, float), optional
            The doses to span. By default a far tail with at most 1% of the rows is left out, with a note.
        alpha, simultaneous
            As in `Prediction.summary_frame`.

        Returns
        -------
        matplotlib Axes
        """
        from e2bstat.plots.curves import draw_curve

        return draw_curve(self.trace(reference, scale, slope, limits, alpha, simultaneous), ax)

    trace = trace_of

    def methods(self, *, references: bool = False) -> str:
        """A paragraph for a paper that states what this fit did, and cites the methods that it used.

        Parameters
        ----------
        references : bool
            Add the full references, each after a blank line.

        Returns
        -------
        str

        Examples
        --------
        >>> import e2bstat
        >>> data = e2bstat.datasets.simulate()
        >>> fit = e2bstat.DoseResponse.from_formula("outcome ~ dose | age", data, method="entropy").fit()
        >>> fit.methods()[:54]
        'We estimated the mean of outcome as a function of dose'
        """
        return methods_of(self._facts_for_methods(), references)

    def report(self, path: str | PathLike[str], *, sensitivity: bool = True) -> None:
        """Write one self-contained HTML page: the curve, balance, weights, sensitivity and methods.

        Parameters
        ----------
        path : str or path
        sensitivity : bool
            False skips the refits, one for each confounder, and `compare` and `robustness`.
        """
        # The file is opened first, so that a bad path fails before the refits.
        with archive.replacing(path) as file:
            section = self._for_report(sensitivity)._section(sensitivity)
            file.write(page(section["summary"], [("", section)]))

    def __repr__(self) -> str:
        analysis = self.analysis
        return f"<{type(self).__name__}: {analysis.outcome} on {analysis.dose}, by {analysis.method_name}>"

    def _facts(self) -> CurveFacts:
        """The plain record from which summaries are written."""
        imputations = tuple(part._facts() for part in self.parts if part is not self)
        profile, ends, table = self.profile, self.dose_range, self.balance_table()
        return CurveFacts(self.analysis, self.curve, profile, ends, table, self.gaps, imputations)

    def _facts_for_methods(self) -> CurveFacts:
        """`_facts`, with sentences on `robustness` if that has been called."""
        latest = self._latest_robustness()
        return replace(self._facts(), robustness=methods_sentences(latest._findings) if latest else ())

    def _for_report(self, refit: bool) -> "CurveResults":
        """This result as a file without rows would hold it, so that a report discloses no more than that."""
        if refit and self.can_leave_out:
            self.left_out()
        if refit:
            before = [part._checks.asked for part in self.parts]
            self._default_checks()
            # Files keep the report's own robustness, but `methods` cites only what the user asked for.
            for part, asked in zip(self.parts, before, strict=True):
                added = tuple(new for new in part._checks.scales if all(new is not old for old in asked))
                part._checks.scales, part._checks.unasked = asked + added, len(added)
        return self.from_record(self._record(rows=False))

    def _section(self, refit: bool) -> dict[str, Any]:
        """This curve's tables, text and images, by their names in the template summaries/report.html."""
        from e2bstat.plots.checks import CONTOURS_SIZE, ROUTES_SIZE
        from e2bstat.plots.images import as_image
        from e2bstat.plots.weights import HISTOGRAM_SIZE, draw_weight_counts, love, love_size

        def rendered(check: Any, size: tuple[float, float]) -> tuple[Summary, str] | None:
            return check and (check.summary(), as_image(check.plot, size))

        comparison, robustness = self._default_checks() if refit else (None, None)
        facts, refit = self._facts_for_methods(), refit and self.can_leave_out
        sensitivity = self.sensitivity() if refit else Sensitivity(self, self.e_value(), LeftOut({}, {}))
        return {
            "facts": facts,
            "summary": self.summary(),
            "curve": as_image(self.plot),
            "love": as_image(partial(love, facts.balance, dose=self.analysis.dose), love_size(facts.balance)),
            "balance": html_table(facts.balance, f"Correlation of each term with {self.analysis.dose}"),
            "withheld": WITHHELD * any(WITHHELD in part.balance.notes for part in self.parts),
            "weights": as_image(partial(draw_weight_counts, self.profile.weight_counts), HISTOGRAM_SIZE),
            "comparison": rendered(comparison, ROUTES_SIZE),
            "left_out": as_image(sensitivity.plot) if sensitivity.left_out.refits else None,
            "sensitivity": sensitivity.summary(),
            "refits_skipped": self.analysis.adjusts and not refit,
            "robustness": rendered(robustness, CONTOURS_SIZE),
            "methods": methods_paragraph(facts),
            "references": references_of(facts),
        }


def methods_of(facts: CurveFacts, references: bool) -> str:
    """The methods paragraph of one fit, and optionally its references."""
    return "\n\n".join([methods_paragraph(facts), *(references_of(facts) if references else [])])
