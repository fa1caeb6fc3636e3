"""The results of `by=`: a curve for each subgroup, built and saved together."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from e2bstat.inference import joint, two_way
from e2bstat.inputs.messages import spelt
from e2bstat.records.fit import Fit
from e2bstat.results.curve_family import CurveFamily, read_members
from e2bstat.results.single import DoseResponseResults
from e2bstat.results.storage import soundness
from e2bstat.results.storage.plain import from_plain
from e2bstat.results.storage.plain_index import index_from_plain, index_to_plain
from e2bstat.rows.blocks import Array
from e2bstat.rows.design import Totals
from e2bstat.summaries.subgroups import subgroup_sentences


class SubgroupResults(CurveFamily):
    """A mapping from each subgroup's label to its own results, balanced within it.

    It answers a single fit's questions for all the subgroups at once. In a `shift`, doses stop at the edges
    of their own subgroup's range.

    Attributes
    ----------
    params, bse, tvalues, pvalues : Series
        Indexed by subgroup and name. `t_test` and `wald_test` know them as ``region[east]:dose``.
    by : str
        The name of the column.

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
    >>> fits.t_test("region[east]:dose = region[west]:dose").effect.shape
    (1,)
    """

    _noun, _where, _shared = "subgroup", "In the subgroup", "clusters"
    _order: Array | None = None  # puts the subgroups' rows, end to end, back in the input's order

    @classmethod
    def from_fits(
        cls, fits: Mapping[Any, Fit], *, by: str = "subgroup", shared_clusters: bool = True
    ) -> "SubgroupResults":
        """Wrap finished fits. `shared_clusters` says whether two subgroups may be dependent."""
        dependent = shared_clusters and any(np.isfinite(fit.study.design.df) for fit in fits.values())
        cross_cov: joint.CrossCovariances = ()
        if dependent and all(fit.totals for fit in fits.values()):
            covariance = joint.crossed([_totals(fit) for fit in fits.values()])
            dependent, cross_cov = (False, ()) if covariance is None else (True, (covariance,))
        curves = {label: DoseResponseResults.from_fit(fit) for label, fit in fits.items()}
        family = cls(curves, by, dependent, cross_cov)
        if positions := [fit.study.positions for fit in fits.values() if fit.study.positions is not None]:
            family._order = np.argsort(np.concatenate(positions), kind="stable")
        return family

    @classmethod
    def from_record(cls, record: Mapping[str, Any]) -> "SubgroupResults":
        """The inverse of `to_record`."""
        members, cross_cov = read_members(record, "subgroups")
        curves = dict(zip(index_from_plain(record["labels"]), members, strict=True))
        soundness.require(len(members) == len(curves), "subgroups")
        family = cls(curves, str(record["by"]), bool(record["shared_clusters"]), cross_cov)
        if (order := from_plain(Array | None, record["order"])) is not None:
            soundness.require(order.shape == (family.nobs,), "order of rows")
            soundness.require((np.sort(order) == np.arange(family.nobs)).all(), "order of rows")
            family._order = order.astype(int)
        return family

    def _record(self, rows: bool) -> dict[str, Any]:
        return {
            "kind": "subgroups",
            "by": self.by,
            "labels": index_to_plain(pd.Index(list(self))),
            "shared_clusters": self.shared_clusters,
            "crossed": list(self.cross_cov),
            "order": self._order if rows else None,  # it tells each row's subgroup
            "subgroups": [results._record(rows) for results in self.values()],
        }

    @property
    def nobs(self) -> int:
        """The number of rows used, in all subgroups."""
        return sum(results.nobs for results in self.values())

    @property
    def shared_clusters(self) -> bool:
        """Whether subgroups share clusters, strata or replicates, which makes their curves dependent."""
        return self.dependent

    @property
    def weights(self) -> Any:
        """The weights in the order of the input's rows. Their mean is one within each subgroup."""
        parts = [fit.weights for fit in self.values() if isinstance(fit, DoseResponseResults)]
        if self._order is None:
            advice = spelt("results[label]", r="fit$subgroups")
            raise ValueError(f"These subgroups have no one column of weights. Take each one's from {advice}.")
        joined = pd.concat(parts) if isinstance(parts[0], pd.Series) else np.concatenate(parts)
        return joined.take(self._order)

    def _methods_opening(self) -> list[str]:
        return subgroup_sentences(self.by, self._each("_facts"), self.dependent, bool(self.cross_cov))


def _totals(fit: Fit) -> Totals:
    """The terms of a fit's covariance, keyed by cluster label since each subgroup numbers its own."""
    assert fit.totals is not None
    totals, study = fit.totals(), fit.study
    if study.design.two_way:
        return two_way.labelled(totals, study)
    if study.design.survey:
        return totals
    return replace(totals, keys=np.asarray(study.roles["groups"][0].levels))
