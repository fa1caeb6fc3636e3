"""The questions that compare curves. `between.py` has their numerics."""

from collections.abc import Hashable
from functools import partial
from typing import TYPE_CHECKING, Any, Self

from numpy.typing import ArrayLike

from e2bstat.curves.family import FAMILIES
from e2bstat.estimands import targets
from e2bstat.inference.wald import WaldTest
from e2bstat.results import between
from e2bstat.results.joint_curves import JointCurves
from e2bstat.results.prediction import Prediction, read_doses

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from e2bstat.plots.trace import Trace


class ComparedCurves(JointCurves):
    """Differences and tests between curves, which allow for their covariance."""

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
        pair = self._comparable(first, second)
        at = read_doses(doses, pair[first].analysis.dose, pair.dose_range, extrapolate)
        return between.difference(pair, at, scale)

    def test_equal(self) -> WaldTest:
        """Test that all the curves are the same, in level and shape, over the doses that they share.

        Returns
        -------
        WaldTest
            With `statistic` and `pvalue`.
        """
        return self._compared(None)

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
            return self._compared(FAMILIES[next(iter(self.values())).analysis.family].link_name)
        for curve in self.values():
            doses = curve.profile.landmarks
            targets.check_comparable(targets.means(curve.curve, doses), scale, doses, curve.analysis.dose)
        return self._compared(targets.COMPARISONS[scale])

    def _compared(self, link: str | None) -> WaldTest:
        """Test that the curves are parallel on this link's scale, or without one, equal."""
        return between.compare_all(self, link)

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
        self, first: Hashable, second: Hashable, *, scale: str = "difference", **options: Any
    ) -> "Trace":
        """The numbers that `plot_difference` draws."""
        from e2bstat.results.traces import trace_between

        pair = self._comparable(first, second)
        estimate = partial(pair.difference, first=first, second=second, scale=scale)
        against = f", {self.by} = {first} against {second}"
        return trace_between(pair[first], pair[second], estimate, scale, against, **options)

    def _comparable(self, first: Hashable, second: Hashable) -> Self:
        for label in (first, second):
            if label not in self:
                raise ValueError(self._no_label(label))
        if first == second:
            raise ValueError(f"first and second are both {first!r}. Choose two of {list(self)}.")
        pair = self._pair(first, second)
        if pair.dose_range[0] > pair.dose_range[1]:
            raise ValueError(
                f"The {self._noun}s {first!r} and {second!r} of {self.by} share no doses to compare."
            )
        return pair
