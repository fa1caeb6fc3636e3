"""Clusters that cross, such as states and years, after Cameron, Gelbach and Miller (2011)."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from e2bstat.curves.matrices import positive_part
from e2bstat.inputs.roles import RoleColumn
from e2bstat.inputs.study import Study
from e2bstat.rows.blocks import Array, Block, Rows
from e2bstat.rows.design import SamplingDesign, Totals, group_totals, sum_by_group


class TwoWayDesign(SamplingDesign):
    """The sums of squares over each kind of cluster, less that over their cells, which both have counted."""

    def covariance(self, rows: Rows, influence: Callable[[Block], Array]) -> Array:
        """That difference can have negative directions. They are dropped in units that do not matter."""
        totals = self.totals(rows, influence)
        either = totals.values[totals.signs > 0]
        return positive_part(totals.covariance, either.T @ either) if either.any() else totals.covariance

    def totals(self, rows: Rows, influence: Callable[[Block], Array]) -> Totals:
        """A key is a pair of codes, of which a cluster has one and -1. The fewer clusters set the factor."""
        assert self.two_way is not None and self.clusters is not None
        width = self.two_way[1]

        def by_cell(block: Block) -> tuple[Array, Array]:
            assert block.clusters is not None and block.second_clusters is not None
            return sum_by_group(
                influence(block), block.clusters.astype(np.int64) * width + block.second_clusters
            )

        parts = rows.map(by_cell)
        cells = group_totals(parts)
        codes = np.divmod(np.unique(np.hstack([found for found, _ in parts])), width)
        (first, by_first), (second, by_second) = (sum_by_group(cells, each) for each in codes)
        keys = np.r_[np.c_[first, -np.ones_like(first)], np.c_[-np.ones_like(second), second], np.c_[codes]]
        values = np.vstack([by_first, by_second, cells]) * np.sqrt(self.clusters / (self.clusters - 1))
        return Totals(keys, values, np.where((keys < 0).any(axis=1), 1.0, -1.0))


def crossing(studies: Mapping[Any, Study]) -> dict[Any, Study]:
    """The studies under their two-way design, if they have one.

    Working models of the noise know one kind of cluster. It is the more numerous, whichever was named first.
    """
    kinds = [study.roles.get("groups", ()) for study in studies.values()]
    if len(kinds[0]) < 2:
        return dict(studies)
    sizes = [(sum(len(_levels(each[way])) for each in kinds), kinds[0][way].name) for way in (0, 1)]
    return {label: _crossed(study, swap=sizes[1] > sizes[0]) for label, study in studies.items()}


def labelled(totals: Totals, study: Study) -> Totals:
    """With keys that mean the same in every subgroup."""
    labels = (
        np.append(_levels(kind), np.array([None]))[codes]
        for kind, codes in zip(study.roles["groups"], totals.keys.T, strict=True)
    )
    return replace(totals, keys=np.fromiter(zip(*labels, strict=True), object))


def _crossed(study: Study, swap: bool) -> Study:
    first, second = study.roles["groups"][:: -1 if swap else 1]
    counts = len(_levels(first)), len(_levels(second))
    return replace(
        study,
        rows=study.rows.derive(_swapped) if swap else study.rows,
        roles={**study.roles, "groups": (first, second)},
        design=TwoWayDesign(study.design.weighted, min(counts), None, counts),
    )


def _swapped(block: Block) -> Block:
    return replace(block, clusters=block.second_clusters, second_clusters=block.clusters)


def _levels(column: RoleColumn) -> Array:
    return np.asarray(column.levels)
