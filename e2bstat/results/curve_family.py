"""What a family of curves can do besides calling each one: compare them, and show and save them together."""

from collections.abc import Hashable, Mapping
from dataclasses import replace
from os import PathLike
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike

from e2bstat.curves.family import FAMILIES
from e2bstat.estimands import targets
from e2bstat.inference.joint import CrossCovariances
from e2bstat.inference.wald import WaldTest
from e2bstat.records.figures import FamilyFigure, Trace, band_name, comparison_axis
from e2bstat.results import between
from e2bstat.results.curve import CurveResults
from e2bstat.results.labelled_curves import LabelledCurves
from e2bstat.results.pooled import read_curve
from e2bstat.results.prediction import Prediction, read_doses, read_pair
from e2bstat.results.saving import Saveable
from e2bstat.results.storage import archive, soundness
from e2bstat.results.storage.plain import from_plain
from e2bstat.results.traces import shared_doses, traced
from e2bstat.summaries.report import page
from e2bstat.summaries.subgroups import methods_text, summarise
from e2bstat.summaries.summary import Summary, dose_names

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class CurveFamily(LabelledCurves, Saveable):
    """Every method of a single fit that makes sense for several, and the comparisons between them.

    Subgroups, a modifier and horizons each supply the curves, their covariance, `weights` and `_record`.
    """

    @property
    def holds_rows(self) -> bool:
        """Whether the weights are in memory, so that `save` can keep them."""
        return all(curve.holds_rows for curve in self.values())

    def difference(
        self,
        doses: ArrayLike,
        first: Hashable,
        second: Hashable,
        scale: str = "difference",
        *,
        extrapolate: bool = False,
    ) -> Prediction:
        """One curve less another.

        Parameters
        ----------
        doses : float or array_like of shape (n,)
        first, second : labels of curves
        scale, extrapolate
            As in `contrast`.

        Returns
        -------
        Prediction
        """
        pair = self._pair(first, second)
        at = read_doses(doses, pair[first].analysis.dose, pair.dose_range, extrapolate)
        return between.difference(pair, at, scale)

    def test_equal(self) -> WaldTest:
        """Test that all the curves are the same, in level and shape, over the doses that they share.

        Returns
        -------
        WaldTest
            With `statistic` and `pvalue`.
        """
        return self._test_between(None)

    def test_parallel(self, scale: str | None = None) -> WaldTest:
        """As `test_equal`, but the curves may differ by a constant: a test of no effect modification.

        Parameters
        ----------
        scale : {"difference", "ratio", "odds_ratio"}, optional
            On which contrasts are to be the same: "ratio" asks whether the curves are proportional. By
            default, that of a named family's link, and otherwise the difference.

        Returns
        -------
        WaldTest
            With `statistic` and `pvalue`.
        """
        if scale is None:
            return self._test_between(FAMILIES[self._first.analysis.family].link_name)
        for curve in self.values():
            doses = curve.profile.landmarks
            targets.check_comparable(targets.means(curve.curve, doses), scale, doses, curve.analysis.dose)
        return self._test_between(targets.COMPARISONS[scale])

    def _test_between(self, link: str | None) -> WaldTest:
        """Test that the curves are parallel on this link's scale, or without one, equal."""
        return between.test_homogeneity(self, link)

    def plot_difference(
        self, first: Hashable, second: Hashable, ax: "Axes | None" = None, **options: Any
    ) -> "Axes":
        """Draw `difference` and its band.

        Parameters
        ----------
        first, second : labels of curves
        ax : matplotlib Axes, optional
        **options
            `scale`, `limits`, `alpha` and `simultaneous`, as in a single fit's `plot`.

        Returns
        -------
        matplotlib Axes
        """
        from e2bstat.plots.curves import draw_difference

        trace = self.trace_difference(first, second, **options)
        profiles = [(f"{self.by} = {label}", self[label].profile) for label in (first, second)]
        return draw_difference(trace, profiles, ax)

    def trace_difference(
        self,
        first: Hashable,
        second: Hashable,
        *,
        scale: str = "difference",
        limits: tuple[float, float] | None = None,
        alpha: float = 0.05,
        simultaneous: bool = False,
    ) -> Trace:
        """The numbers that `plot_difference` draws."""
        pair = self._pair(first, second)
        line, points = shared_doses(pair.values(), limits)
        estimates = pair.difference(np.r_[line, points], first, second, scale)
        axis = comparison_axis(scale, pair[first].analysis, f", {self.by} = {first} against {second}")
        trace = traced(pair[first], estimates, len(line), axis, alpha, simultaneous)
        return replace(trace, gaps=pair[first].gaps + pair[second].gaps)

    def _pair(self, first: Hashable, second: Hashable) -> Self:
        """The family of these two curves, if they can be compared."""
        for label in (first, second):
            if label not in self:
                raise ValueError(self._no_label(label))
        if first == second:
            raise ValueError(f"first and second are both {first!r}. Choose two of {list(self)}.")
        pair = self._with({first: self[first], second: self[second]}, self._cross_cov_for([first, second]))
        if pair.dose_range[0] > pair.dose_range[1]:
            raise ValueError(
                f"The {self._noun}s {first!r} and {second!r} of {self.by} share no doses to compare."
            )
        return pair

    def summary(self, doses: ArrayLike | None = None, *, alpha: float = 0.05) -> Summary:
        """The tests between the curves, each one's weights, and each one's values at a few doses.

        Parameters
        ----------
        doses : float or array_like of shape (n,), optional
            By default, a few that all the curves cover.
        alpha : float
            0.05 gives 95% intervals.

        Returns
        -------
        Summary
        """
        tests, remarks = {}, []
        try:
            tests["Test of equal curves"] = self.test_equal()
            tests["Test of parallel curves"] = self.test_parallel()
        except ValueError as error:
            remarks.append(str(error))
        if self.dependent and not self.cross_cov:
            remarks.append(
                f"The {self._noun}s share {self._shared}, so the tests between them are conservative."
            )
        means = self.get_prediction(self._common_doses() if doses is None else doses)
        frames = {label: means[label].summary_frame(alpha) for label in self}
        summary = summarise(self.by, self._each("_facts"), frames, tests, remarks, alpha)
        return replace(summary, tables={self._for_all(name): table for name, table in summary.tables.items()})

    def plot(self, ax: "Axes | None" = None, **options: Any) -> "Axes":
        """Draw each curve and its band, over its effective rows.

        Parameters
        ----------
        ax : matplotlib Axes, optional
        **options
            Those of a single fit's `plot`.

        Returns
        -------
        matplotlib Axes
        """
        from e2bstat.plots.curves import draw_subgroups

        return draw_subgroups(self._traces(**options), self.by, ax)

    def _traces(self, **options: Any) -> list[Trace]:
        """The numbers that `plot` draws."""
        return [
            replace(trace, name=str(label), axis=replace(trace.axis, label=self._for_all(trace.axis.label)))
            for label, trace in self._each("trace", **options).items()
        ]

    def plot_contrast(
        self,
        dose: float | None = None,
        reference: float | None = None,
        scale: str = "difference",
        *,
        ax: "Axes | None" = None,
        alpha: float = 0.05,
    ) -> "Axes":
        """Draw one contrast across the family, with its intervals.

        Parameters
        ----------
        dose, reference : float, optional
            The contrast; by default the upper quartile of the dose against the lower.
        scale : {"difference", "ratio", "odds_ratio"}
            As in `contrast`. Ratios get a logarithmic axis.
        ax : matplotlib Axes, optional
        alpha : float
            0.05 gives 95% intervals.

        Returns
        -------
        matplotlib Axes
        """
        from e2bstat.plots.across import draw_across

        return draw_across(self._contrast_figure(dose, reference, scale, alpha), ax)

    def _contrast_figure(self, dose: Any, reference: Any, scale: str, alpha: float) -> FamilyFigure:
        """The numbers that `plot_contrast` draws."""
        style, title, labels = self._axis_across()
        family = self._with({label: self[label] for label in labels}, ())
        analysis = family._largest.analysis
        quartiles = np.clip(family._largest.profile.typical, *family.dose_range)
        pair = read_pair(dose, reference, quartiles, analysis.dose, "The figure is of")
        table = family.contrast(*pair, scale).summary_frame(alpha).set_axis(family._labels)
        axis = comparison_axis(scale, analysis, f", {analysis.dose} {' against '.join(dose_names(*pair))}")
        gaps = family._without_overlap(pair) if style == "modifier" else ()
        return FamilyFigure({"": table}, title, axis, band_name(alpha, False), style, extrapolated=gaps)

    def _axis_across(self) -> tuple[str, str, list[Hashable]]:
        """The style of a figure across the family, the title of its horizontal axis, and the labels on it."""
        return "subgroups", self.by, list(self)

    def _without_overlap(self, doses: tuple[float, float]) -> tuple[Any, ...]:
        """The intervals of a continuous label in which no row gets one of these doses."""
        whole_gaps = [[gap for gap in gaps if gap.share == 1] for gaps in self.gaps.values()]
        lacking = [any(gap.holds(dose) for gap in gaps for dose in doses) for gaps in whole_gaps]
        at = self._labels.to_numpy(float)
        edges = np.r_[at[0], (at[1:] + at[:-1]) / 2, at[-1]]
        return tuple(map(tuple, edges[np.flatnonzero(np.diff(np.r_[False, lacking, False]))].reshape(-1, 2)))

    def methods(self, *, references: bool = False) -> str:
        """Text for a paper that states what these fits did, and cites the methods that they used.

        Parameters
        ----------
        references : bool
            Add the full references, each after a blank line.

        Returns
        -------
        str
            A paragraph on what all the curves share, and a short one on the rest for each.
        """
        return methods_text(self.by, self._each("_facts_for_methods"), self._methods_opening(), references)

    def _methods_opening(self) -> list[str]:
        """Sentences on the data, and on how they gave several curves."""
        return []

    def report(self, path: str | PathLike[str], *, sensitivity: bool = True) -> None:
        """Write one HTML page: the comparison, and then the report of each curve.

        Parameters
        ----------
        path : str or path
        sensitivity : bool
            False skips the refits, one for each curve and confounder.
        """
        from e2bstat.plots.images import as_image

        with archive.replacing(path) as file:
            saved = self._with(self._each("_for_report", sensitivity), self.cross_cov)
            sections = [(f"{self.by} = {label}", fit._section(sensitivity)) for label, fit in saved.items()]
            file.write(page(saved.summary(), sections, as_image(saved.plot)))

    @property
    def _quantity(self) -> str:
        """What all the curves estimate, as it stands inside a sentence."""
        return self._first.analysis.measured()

    def _for_all(self, text: str) -> str:
        """A caption of the first curve, reworded to be true of them all."""
        analysis = self._first.analysis
        return text.replace(analysis.quantity[1:], self._quantity[1:]).replace(analysis.at_modifier, "")

    def __repr__(self) -> str:
        return f"<{type(self).__name__} by {self.by}: {list(self)}>"


def read_members(record: Mapping[str, Any], key: str) -> tuple[list[CurveResults], CrossCovariances]:
    """A family's curves, which its record holds under `key`, and the covariance between them."""
    members = [read_curve(member) for member in record[key]]
    soundness.require(members, key)
    cross_cov = from_plain(CrossCovariances, record.get("crossed", ()))
    sizes = [sum(fit.parts[place].curve.basis.size for fit in members) for place in range(len(cross_cov))]
    soundness.require([matrix.shape for matrix in cross_cov] == [(n, n) for n in sizes], "covariance")
    soundness.require(len(cross_cov) in (0, len(members[0].parts)), "covariance")
    return members, cross_cov
