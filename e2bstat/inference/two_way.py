"""Two-way clustering, as by states and years (Cameron, Gelbach and Miller 2011)."""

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
    """The covariance clustered in the first way, plus that in the second, less that by their intersection."""

    def covariance(self, rows: Rows, influence: Callable[[Block], Array]) -> Array:
        """That sum, without its negative eigenvalues, which are taken relative to the first two terms."""
        totals = self.totals(rows, influence)
        oneway = totals.values[totals.signs > 0]
        return positive_part(totals.covariance, oneway.T @ oneway) if oneway.any() else totals.covariance

    def totals(self, rows: Rows, influence: Callable[[Block], Array]) -> Totals:
        """The influence summed by cluster and by cell, with the factor g / (g − 1) for the smaller g.

        A cell's key is its pair of codes. A cluster's has -1 in place of the other way's code.
        """
        assert self.two_way is not None and self.clusters is not None
        width = self.two_way[1]

        def by_cell(block: Block) -> tuple[Array, Array]:
            assert block.clusters is not None and block.second_clusters is not None
            cells = block.clusters.astype(np.int64) * width + block.second_clusters
            return sum_by_group(influence(block), cells)

        parts = rows.map(by_cell)
        cells = group_totals(parts)
        codes = np.divmod(np.unique(np.hstack([present for present, _ in parts])), width)
        (first, by_first), (second, by_second) = (sum_by_group(cells, way) for way in codes)
        keys = np.r_[np.c_[first, -np.ones_like(first)], np.c_[-np.ones_like(second), second], np.c_[codes]]
        values = np.vstack([by_first, by_second, cells]) * np.sqrt(self.clusters / (self.clusters - 1))
        return Totals(keys, values, np.where((keys < 0).any(axis=1), 1.0, -1.0))


def crossing(studies: Mapping[Any, Study]) -> dict[Any, Study]:
    """The studies under their two-way design, if they have one.

    The working models of the variance use only one way, so the one with more clusters is put first.
    """
    groups = [study.roles.get("groups", ()) for study in studies.values()]
    if len(groups[0]) < 2:
        return dict(studies)
    sizes = [(sum(len(_levels(pair[way])) for pair in groups), groups[0][way].name) for way in (0, 1)]
    return {label: _with_two_way_design(study, swap=sizes[1] > sizes[0]) for label, study in studies.items()}


def labelled(totals: Totals, study: Study) -> Totals:
    """The totals keyed by the clusters' labels, which unlike their codes are the same in every subgroup."""
    ways = zip(study.roles["groups"], totals.keys.T, strict=True)
    labels = (np.append(_levels(column), np.array([None]))[codes] for column, codes in ways)
    return replace(totals, keys=np.fromiter(zip(*labels, strict=True), object))


def _with_two_way_design(study: Study, swap: bool) -> Study:
    first, second = study.roles["groups"][:: -1 if swap else 1]
    counts = len(_levels(first)), len(_levels(second))
    rows = study.rows.derive(_swapped) if swap else study.rows
    design = TwoWayDesign(study.design.weighted, min(counts), None, counts)
    return replace(study, rows=rows, roles={**study.roles, "groups": (first, second)}, design=design)


def _swapped(block: Block) -> Block:
    return replace(block, clusters=block.second_clusters, second_clusters=block.clusters)


def _levels(column: RoleColumn) -> Array:
    return np.asarray(column.levels)
