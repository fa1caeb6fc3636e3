"""The results of `by=`: a curve for each subgroup, built, saved and shown together."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from os import PathLike
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from e2bstat.inference import joint
from e2bstat.inputs.messages import spelt
from e2bstat.records.fit import Fit
from e2bstat.results.compared_subgroups import ComparedSubgroups
from e2bstat.results.curve import CurveResults
from e2bstat.results.saving import Saveable
from e2bstat.results.single import DoseResponseResults
from e2bstat.results.storage import archive, soundness
from e2bstat.results.storage.plain import from_plain
from e2bstat.results.storage.plain_index import index_from_plain, index_to_plain
from e2bstat.rows.blocks import Array
from e2bstat.rows.design import Totals
from e2bstat.summaries.report import page
from e2bstat.summaries.subgroups import summarise
from e2bstat.summaries.summary import Summary

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class SubgroupResults(ComparedSubgroups, Saveable):
    """A mapping from each subgroup's label to its own results, balanced within it.

    Examples
    --------
    >>> import e2bstat
    >>> data = e2bstat.datasets.simulate()
    >>> model = e2bstat.DoseResponse.from_formula("outcome ~ dose | age", data, method="entropy", by="region")
    >>> fits = model.fit()
    >>> fits.predict([4, 6]).shape
    (2, 4)
    >>> fits["east"].nobs < 1000
    True
    """

    def __init__(
        self,
        results: Mapping[Any, CurveResults],
        by: str,
        shared_clusters: bool,
        order: Array | None = None,
        crossed: joint.Crossed = (),
    ) -> None:
        super().__init__(results, by, shared_clusters, crossed)
        self._order = order  # puts the subgroups' rows, end to end, back in the input's order

    @classmethod
    def from_fits(
        cls, fits: Mapping[Any, Fit], *, by: str = "subgroup", shared_clusters: bool = True
    ) -> "SubgroupResults":
        """Wrap finished fits. `shared_clusters` says whether two subgroups may be dependent."""
        results = {label: DoseResponseResults.from_fit(fit) for label, fit in fits.items()}
        clustered = any(np.isfinite(fit.study.design.df) for fit in fits.values())
        positions = [fit.study.positions for fit in fits.values() if fit.study.positions is not None]
        order = np.argsort(np.concatenate(positions), kind="stable") if positions else None
        totals = [_totals(fit) for fit in fits.values() if fit.totals and shared_clusters and clustered]
        if len(totals) < len(fits):
            return cls(results, by, shared_clusters and clustered, order)
        crossed = joint.crossed(totals)
        return cls(results, by, crossed is not None, order, () if crossed is None else (crossed,))

    @classmethod
    def from_record(cls, record: Mapping[str, Any], read: Callable[[Any], CurveResults]) -> "SubgroupResults":
        """The inverse of `to_record`, given the reader of one subgroup's record."""
        members = [read(member) for member in record["subgroups"]]
        results = dict(zip(index_from_plain(record["labels"]), members, strict=True))
        soundness.require(0 < len(members) == len(results), "subgroups")
        soundness.require(all(isinstance(member, CurveResults) for member in members), "subgroups")
        order = from_plain(Array | None, record["order"])
        soundness.check_order(order, sum(member.nobs for member in members))
        crossed = from_plain(joint.Crossed, record.get("crossed", ()))
        sizes = [sum(each.parts[place].curve.basis.size for each in members) for place in range(len(crossed))]
        soundness.require([matrix.shape for matrix in crossed] == [(n, n) for n in sizes], "covariance")
        soundness.require(len(crossed) in (0, len(members[0].parts)), "covariance")
        return cls(
            results,
            str(record["by"]),
            bool(record["shared_clusters"]),
            order if order is None else order.astype(int),
            crossed,
        )

    @property
    def holds_rows(self) -> bool:
        return all(results.holds_rows for results in self.values())

    def _record(self, rows: bool) -> dict[str, Any]:
        return {
            "kind": "subgroups",
            "by": self.by,
            "labels": index_to_plain(pd.Index(list(self))),
            "shared_clusters": self.shared_clusters,
            "crossed": list(self.crossed),
            "order": self._order if rows else None,  # it tells each row's subgroup
            "subgroups": [results._record(rows) for results in self.values()],
        }

    def __repr__(self) -> str:
        return f"<SubgroupResults by {self.by}: {list(self)}>"

    @property
    def weights(self) -> Any:
        """The weights in the order of the input's rows. Their mean is one within each subgroup."""
        parts = [each.weights for each in self.values() if isinstance(each, DoseResponseResults)]
        if self._order is None:
            raise ValueError(
                "These subgroups have no one column of weights. Take each one's from "
                f"{spelt('results[label]', r='fit$subgroups')}."
            )
        joined = pd.concat(parts) if isinstance(parts[0], pd.Series) else np.concatenate(parts)
        return joined.take(self._order)

    def summary(self, doses: ArrayLike | None = None, *, alpha: float = 0.05) -> Summary:
        """The tests between subgroups, each one's weights, and each one's curve at a few doses."""
        tests, remarks = {}, []
        try:
            tests["Test of equal curves"] = self.test_equal()
            tests["Test of parallel curves"] = self.test_parallel()
        except ValueError as error:
            remarks.append(str(error))
        if self.shared_clusters and not self.crossed:
            remarks.append("The subgroups share clusters, so the tests between them are conservative.")
        shown = self.get_prediction(self._common_doses() if doses is None else doses)
        means = {label: each.summary_frame(alpha) for label, each in shown.predictions.items()}
        return summarise(self.by, self._each("_facts"), means, tests, remarks, alpha)

    def plot(self, ax: "Axes | None" = None, **options: Any) -> "Axes":
        """Draw each subgroup's curve and band, over its effective rows. The options are a single fit's."""
        from e2bstat.plots.curves import draw_subgroups

        traces = self._each("trace", **options)
        return draw_subgroups([replace(each, name=str(label)) for label, each in traces.items()], self.by, ax)

    def report(self, path: str | PathLike[str], *, sensitivity: bool = True) -> None:
        """Write one HTML page: the comparison, and then the report of each subgroup."""
        from e2bstat.plots.images import as_image

        with archive.replacing(path) as file:
            shown = {label: each._for_report(sensitivity) for label, each in self.items()}
            whole = SubgroupResults(shown, self.by, self.shared_clusters, None, self.crossed)
            sections = [(f"{self.by} = {label}", each._section(sensitivity)) for label, each in shown.items()]
            file.write(page(whole.summary(), sections, as_image(whole.plot)))


def _totals(fit: Fit) -> Totals:
    """Each subgroup numbers its own clusters, so their labels become the keys."""
    assert fit.totals is not None
    totals, study = fit.totals(), fit.study
    return (
        totals if study.design.survey else replace(totals, keys=np.asarray(study.roles["groups"][0].levels))
    )
