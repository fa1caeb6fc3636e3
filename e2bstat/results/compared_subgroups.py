"""The questions that compare subgroups. `between.py` has their numerics."""

from collections.abc import Hashable, Mapping
from typing import TYPE_CHECKING, Any

from numpy.typing import ArrayLike

from e2bstat.inference import joint
from e2bstat.inference.wald import WaldTest
from e2bstat.results import between
from e2bstat.results.curve import CurveResults
from e2bstat.results.each_subgroup import EachSubgroup
from e2bstat.results.prediction import Prediction, read_doses
from e2bstat.rows.blocks import Array

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from e2bstat.plots.trace import Trace


class ComparedSubgroups(EachSubgroup):
    """Subgroups, with what is known of the dependence between their curves."""

    def __init__(
        self, results: Mapping[Any, CurveResults], by: str, shared_clusters: bool, crossed: joint.Crossed
    ) -> None:
        super().__init__(results, by)
        self.shared_clusters = shared_clusters
        self.crossed = crossed

    def difference(
        self,
        doses: ArrayLike,
        first: Hashable,
        second: Hashable,
        scale: str = "difference",
        *,
        extrapolate: bool = False,
    ) -> Prediction:
        """One subgroup's curve less another's.

        Parameters
        ----------
        doses : float or array_like of shape (n,)
        first, second : labels of subgroups
        scale, extrapolate
            As in `contrast`.

        Returns
        -------
        Prediction
        """
        pair = self._pair(first, second)
        at = read_doses(doses, self[first].analysis.dose, pair.dose_range, extrapolate)
        return between.difference(self[first], self[second], at, scale, self.shared_clusters, pair.crossed)

    def test_equal(self) -> WaldTest:
        """Test that all subgroups have the same curve, in level and shape, over the doses that they share.

        If subgroups share clusters, the test allows for the correlation between their curves.
        """
        return self._compare(shift_allowed=False)

    def test_parallel(self) -> WaldTest:
        """As `test_equal`, but the curves may differ by a constant on the scale of the family's link."""
        return self._compare(shift_allowed=True)

    def plot_difference(
        self, first: Hashable, second: Hashable, ax: "Axes | None" = None, **options: Any
    ) -> "Axes":
        """Draw `difference` and its band. It takes `scale`, `limits`, `alpha` and `simultaneous`."""
        from e2bstat.plots.curves import draw_difference

        trace = self.trace_difference(first, second, **options)
        return draw_difference(
            trace, [(f"{self.by} = {each}", self[each].profile) for each in (first, second)], ax
        )

    def trace_difference(
        self, first: Hashable, second: Hashable, *, scale: str = "difference", **options: Any
    ) -> "Trace":
        """The numbers that `plot_difference` draws."""
        from e2bstat.results.traces import trace_between

        def estimate(doses: Array) -> Prediction:
            return self.difference(doses, first, second, scale)

        pair = self._pair(first, second)
        against = f", {self.by} = {first} against {second}"
        return trace_between(pair[first], pair[second], estimate, scale, against, **options)

    def _pair(self, first: Hashable, second: Hashable) -> "ComparedSubgroups":
        for label in (first, second):
            if not isinstance(label, Hashable) or label not in self._results:
                raise ValueError(f"{self.by} has no subgroup {label!r}. Choose from {list(self)}.")
        if first == second:
            raise ValueError(f"first and second are both {first!r}. Choose two of {list(self)}.")
        crossed = between.of_pair(list(self.values()), self.crossed, *map(list(self).index, (first, second)))
        pair = ComparedSubgroups(
            {label: self[label] for label in (first, second)}, self.by, self.shared_clusters, crossed
        )
        if pair.dose_range[0] > pair.dose_range[1]:
            raise ValueError(
                f"The subgroups {first!r} and {second!r} of {self.by} share no doses to compare."
            )
        return pair

    def _compare(self, shift_allowed: bool) -> WaldTest:
        members = list(self.values())
        return between.compare_all(
            members,
            self.by,
            shift_allowed=shift_allowed,
            dependent=self.shared_clusters,
            crossed=self.crossed,
        )
