"""A family of curves: labelled curves with a joint covariance, shown and written up together."""

from abc import abstractmethod
from collections.abc import Callable, Hashable, Mapping
from dataclasses import replace
from os import PathLike
from typing import TYPE_CHECKING, Any

from numpy.typing import ArrayLike

from e2bstat.inference.joint import Crossed
from e2bstat.results.compared_curves import ComparedCurves
from e2bstat.results.curve import CurveResults
from e2bstat.results.saving import Saveable
from e2bstat.results.storage import archive, soundness
from e2bstat.results.storage.plain import from_plain
from e2bstat.summaries.report import page
from e2bstat.summaries.subgroups import methods_text, summarise
from e2bstat.summaries.summary import Summary

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from e2bstat.plots.across import Across


class CurveFamily(ComparedCurves, Saveable):
    """Every method of a single fit that makes sense for several, and the comparisons between them.

    A kind of family supplies its curves and their covariance, `_noun`, `nobs`, `_methods_opening` and
    `_record`.
    """

    @property
    @abstractmethod
    def nobs(self) -> int:
        """The number of rows used."""

    def _methods_opening(self) -> list[str]:
        """Sentences on the data, and on how they gave several curves."""
        return []

    @property
    def _quantity(self) -> str:
        """What all the curves give, as it stands inside a sentence."""
        return next(iter(self.values())).analysis.quantity

    def _for_all(self, text: str) -> str:
        """A label of the first curve, made true of them all."""
        about = next(iter(self.values())).analysis
        text = text.replace(about.quantity[1:], self._quantity[1:])
        return text.replace(about.among, "") if about.among else text

    def _across(self) -> tuple[str, str, list[Hashable]]:
        """The style of a figure across the family, its horizontal axis, and the labels that it shows."""
        return "subgroups", self.by, list(self)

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
            remarks.append(
                f"The {self._noun}s share {self._shared}, so the tests between them are conservative."
            )
        shown = self.get_prediction(self._common_doses() if doses is None else doses)
        means = {label: shown[label].summary_frame(alpha) for label in self}
        found = summarise(self.by, self._each("_facts"), means, tests, remarks, alpha)
        return replace(
            found, tables={self._for_all(caption): table for caption, table in found.tables.items()}
        )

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

    def _traces(self, **options: Any) -> list[Any]:
        return [
            replace(each, name=str(label), axis=replace(each.axis, label=self._for_all(each.axis.label)))
            for label, each in self._each("trace", **options).items()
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

        return draw_across(self._contrast_across(dose, reference, scale, alpha), ax)

    def _contrast_across(self, dose: Any, reference: Any, scale: str, alpha: float) -> "Across":
        from e2bstat.results.across import contrast_across

        style, label, labels = self._across()
        family = self._with({each: self[each] for each in labels}, ())
        return contrast_across(family, dose, reference, scale, alpha, style, label)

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
        return self._methods(references)

    def _methods(self, references: bool) -> str:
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


def read_members(
    record: Mapping[str, Any], key: str, read: Callable[[Any], CurveResults]
) -> tuple[list[CurveResults], Crossed]:
    """A family's curves, which its record holds under `key`, and the covariance between them."""
    members = [read(member) for member in record[key]]
    soundness.require(members and all(isinstance(member, CurveResults) for member in members), key)
    crossed = from_plain(Crossed, record.get("crossed", ()))
    sizes = [sum(each.parts[place].curve.basis.size for each in members) for place in range(len(crossed))]
    soundness.require([matrix.shape for matrix in crossed] == [(n, n) for n in sizes], "covariance")
    soundness.require(len(crossed) in (0, len(members[0].parts)), "covariance")
    return members, crossed
