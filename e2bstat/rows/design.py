"""The sampling design, which turns influence values into a covariance: by row, by cluster or by survey."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from e2bstat.rows.blocks import Array, Block, Rows

FEW_CLUSTERS = 20  # under which a clustered variance is unreliable


@dataclass(frozen=True)
class Totals:
    """A covariance as a signed sum of outer products of totals of influence values.

    The subgroups of one sample share the keys, which gives the covariance between their estimates.
    """

    keys: Array  # (m,): the cluster, stratum or replicate
    values: Array  # (m, k)
    signs: Array  # (m,): +1 or -1 for each term

    @classmethod
    def numbered(cls, values: Array) -> "Totals":
        """Totals with the keys 0, 1, 2 and so on, and positive signs."""
        return cls(np.arange(len(values)), values, np.ones(len(values)))

    @property
    def covariance(self) -> Array:
        return (self.values.T * self.signs) @ self.values

    def mapped(self, matrix: Array) -> "Totals":
        """The totals for `matrix` times the estimates."""
        return replace(self, values=self.values @ matrix.T)


class Survey(Protocol):
    """A complex survey's variance estimator. A row's `places` locates it in the survey's tables."""

    @property
    def df(self) -> float: ...

    @property
    def wording(self) -> str:
        """What the variance is taken over, as in "62 units in 29 strata"."""

    def covariance(self, rows: Rows, influence: Callable[[Block], Array]) -> Array: ...

    def totals(self, rows: Rows, influence: Callable[[Block], Array]) -> Totals: ...


@dataclass(frozen=True)
class SamplingDesign:
    """How the rows were sampled. Each row's own weight and cluster are in its `Block`."""

    weighted: bool = False
    clusters: int | None = None
    survey: Survey | None = None
    two_way: tuple[int, int] | None = None  # the counts of two kinds of cluster; `clusters` is the lesser

    @property
    def df(self) -> float:
        """The degrees of freedom of a variance; infinite for independent rows."""
        if self.survey is not None:
            return self.survey.df
        return np.inf if self.clusters is None else self.clusters - 1

    @property
    def wording(self) -> str | None:
        """A complex survey's units and degrees of freedom, for summaries."""
        if self.survey is None:
            return None
        return f"{self.survey.wording} ({self.df:,.10g} degree{'s' * (self.df != 1)} of freedom)"

    def covariance(self, rows: Rows, influence: Callable[[Block], Array]) -> Array:
        """(k, k): the covariance of the sum of `influence`, (n, k), over all the rows.

        Each row's influence must include its sampling weight as a factor.
        """
        if self.survey is not None:
            return self.survey.covariance(rows, influence)
        if self.clusters is None:
            return rows.sum(lambda block: (_gram(influence(block)),))[0]
        return self.totals(rows, influence).covariance

    def totals(self, rows: Rows, influence: Callable[[Block], Array]) -> Totals:
        """The terms of `covariance`: one for each row, or for each of g clusters, times sqrt(g / (g - 1))."""
        if self.survey is not None:
            return self.survey.totals(rows, influence)
        if self.clusters is None:
            return Totals.numbered(np.vstack(rows.map(influence)))
        totals = cluster_totals(rows, influence)
        return Totals.numbered(totals * np.sqrt(len(totals) / (len(totals) - 1)))


def clustered_gram(rows: Rows, scores: Callable[[Block], Array]) -> Array:
    """The sum over clusters of the outer product of their total `scores`."""
    return _gram(cluster_totals(rows, scores))


def cluster_totals(rows: Rows, scores: Callable[[Block], Array]) -> Array:
    """(clusters, k): the sum of the `scores` in each cluster."""
    return group_totals(rows.map(lambda block: sum_by_group(scores(block), block.clusters)))


def group_totals(parts: list[tuple[Array, Array]]) -> Array:
    """Each group's total, in the order of the codes, from each block's `sum_by_group`."""
    return sum_by_group(np.vstack([sums for _, sums in parts]), np.hstack([codes for codes, _ in parts]))[1]


def sum_by_group(values: Array, groups: Array | None) -> tuple[Array, Array]:
    """The distinct groups, and the sum of the rows of `values` in each."""
    assert groups is not None
    order = np.argsort(groups, kind="stable")
    codes, starts = np.unique(groups[order], return_index=True)
    return codes, np.add.reduceat(values[order], starts)


def cluster_codes(block: Block) -> Array | None:
    """The block's clusters, numbered from zero."""
    return np.unique(block.clusters, return_inverse=True)[1] if block.clusters is not None else None


def cluster_covariance(residuals: Array, weights: Array, groups: Array) -> float:
    """The covariance of two residuals in one group (a random intercept's variance), by moments."""
    weighted = weights * residuals
    products = np.sum(np.bincount(groups, weighted) ** 2) - weighted @ weighted
    pairs = np.sum(np.bincount(groups, weights) ** 2) - weights @ weights
    return max(products / pairs, 0.0) if pairs > 1e-9 * (weights @ weights) else 0.0


def _gram(matrix: Array) -> Array:
    return matrix.T @ matrix
