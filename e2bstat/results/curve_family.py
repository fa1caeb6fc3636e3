"""A family of curves: labelled curves with a joint covariance, shown and written up together."""

from abc import abstractmethod
from dataclasses import replace
from os import PathLike
from typing import TYPE_CHECKING, Any

from numpy.typing import ArrayLike

from e2bstat.results.compared_curves import ComparedCurves
from e2bstat.results.saving import Saveable
from e2bstat.results.storage import archive
from e2bstat.summaries.report import page
from e2bstat.summaries.subgroups import methods_text, summarise
from e2bstat.summaries.summary import Summary

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class CurveFamily(ComparedCurves, Saveable):
    """Every method of a single fit that makes sense for several, and the comparisons between them.

    A kind of family supplies its curves and their covariance, `_noun`, `nobs`, `_methods_opening` and
    `_record`.
    """

    @property
    @abstractmethod
    def nobs(self) -> int:
        """The number of rows used."""

    @abstractmethod
    def _methods_opening(self) -> list[str]:
        """Sentences on the data, and on how they gave several curves."""

    @property
    def holds_rows(self) -> bool:
        return all(curve.holds_rows for curve in self.values())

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
        if self.dependent and not self.crossed:
            remarks.append(f"The {self._noun}s share clusters, so the tests between them are conservative.")
        shown = self.get_prediction(self._common_doses() if doses is None else doses)
        means = {label: shown[label].summary_frame(alpha) for label in self}
        return summarise(self.by, self._each("_facts"), means, tests, remarks, alpha)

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

        traces = self._each("trace", **options)
        return draw_subgroups([replace(each, name=str(label)) for label, each in traces.items()], self.by, ax)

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
            shown = self._with(self._each("_for_report", sensitivity), self.crossed)
            sections = [(f"{self.by} = {label}", each._section(sensitivity)) for label, each in shown.items()]
            file.write(page(shown.summary(), sections, as_image(shown.plot)))

    def __repr__(self) -> str:
        return f"<{type(self).__name__} by {self.by}: {list(self)}>"
