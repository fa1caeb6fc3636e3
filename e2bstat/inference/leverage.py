"""Bell and McCaffrey's bias-reduced sandwich (CR2), for clusters of high leverage.

The curve bends toward such a cluster, so its residuals understate its errors. And a variance that rests on a
few such clusters has few Satterthwaite degrees of freedom, however many others there are.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from e2bstat.curves.interface import Regression
from e2bstat.curves.weighted_rows import Influence, WeightedRows
from e2bstat.rows.blocks import Array, Block, Rows
from e2bstat.rows.design import SamplingDesign, Totals, cluster_totals, group_totals, sum_by_group

_HEAVY = 0.02  # of a parameter. Leverages sum to the effective parameters, so few clusters can exceed it.
_MOST_LEVERAGE = 0.99
_FORMS = 16  # kept of the heavy clusters' matrices


@dataclass(frozen=True)
class ClusterLeverage:
    heavy: Array  # (h,): the codes of the clusters that are corrected
    inflations: Array  # (h, k, k): the corrections of those clusters' total scores
    shares: Array  # see `VariancePart`; of the weighted normal equations

    def covariance(self, rows: Rows, influence: Influence) -> Array:
        """(k, k): of the sum of `influence`."""
        return self.totals(rows, influence).covariance

    def totals(self, rows: Rows, influence: Influence) -> Totals:
        totals = cluster_totals(rows, influence)
        corrected = np.einsum("gij,gj->gi", self.inflations, totals[self.heavy])
        totals *= np.sqrt(len(totals) / (len(totals) - 1))
        totals[self.heavy] = corrected
        return Totals.numbered(totals)


def cluster_leverage(
    data: WeightedRows, sampling: SamplingDesign, fitted: Regression
) -> ClusterLeverage | None:
    """None if no cluster is heavy, and for a survey or two-way clusters, whose design sets the variance."""
    if sampling.clusters is None or sampling.survey is not None or sampling.two_way:
        return None
    rows, gram, bread = data.rows, fitted.gram, fitted.bread
    sizes, axes = np.linalg.eigh(gram)
    kept = sizes > 1e-12 * sizes[-1]
    root = axes[:, kept] * np.sqrt(sizes[kept])
    smoother = root.T @ bread @ root
    # For a hat matrix H, the residuals' covariance falls short by H + H' − H'H.
    taken, axes = np.linalg.eigh(smoother + smoother.T - smoother.T @ smoother)
    reach = (root / sizes[kept]) @ (axes * np.sqrt(np.clip(taken, 0, 1)))

    def leverages(block: Block) -> tuple[Array, Array]:
        at = fitted.predictor(block)
        own = block.weights * fitted.family.slope(at.eta) * np.sum((at.design @ reach) ** 2, axis=1)
        return sum_by_group(np.column_stack([own, block.weights > 0]), block.clusters)

    leverage, members = group_totals(rows.map(leverages)).T
    # A cluster of one row has had that row's correction.
    heavy = np.flatnonzero((leverage > _HEAVY) & (members > 1))
    if not len(heavy):
        return None
    grams, noises, noise = rows.sum(lambda block: _products(block, fitted, heavy))
    values, axes = np.linalg.eigh(reach.T @ grams @ reach)
    values = np.clip(values, 1e-9, _MOST_LEVERAGE)
    directions = reach @ axes
    growth = directions * (((1 - values) ** -0.5 - 1) / values)[:, None] @ directions.transpose(0, 2, 1)
    forms = _leading(noises, root.T @ bread) * np.sqrt(len(leverage) / (len(leverage) - 1))
    corrections = data.cluster_corrections(np.eye(len(gram)) + grams @ growth, gram)
    return ClusterLeverage(heavy, corrections, np.concatenate([noise[None], forms]))


def _products(block: Block, fitted: Regression, heavy: Array) -> tuple[Array, Array, Array]:
    """Each heavy cluster's gram and its scores' covariance under equal noise, and the latter of all rows."""
    assert block.clusters is not None
    at, size = fitted.predictor(block), len(fitted.gram)
    design, weighted = at.design.dense(), at.design.dense(block.weights * fitted.family.slope(at.eta))
    twice = weighted * block.weights[:, None]
    place = np.minimum(np.searchsorted(heavy, block.clusters), len(heavy) - 1)
    row, column = np.nonzero(design * (heavy[place] == block.clusters)[:, None])
    entries = design[row, column], (place[row] * size + column, row)
    spread = sparse.coo_array(entries, (len(heavy) * size, len(block)))
    grams, noises = ((spread @ each).reshape(-1, size, size) for each in (weighted, twice))
    return grams, noises, design.T @ twice


def _leading(matrices: Array, metric: Array) -> Array:
    """A few combinations of the matrices, whose quadratic forms have nearly the same sum of squares."""
    seen = (metric @ matrices @ metric.T).reshape(len(matrices), -1)
    mixtures = np.linalg.eigh(seen @ seen.T)[1][:, -_FORMS:]
    return np.tensordot(mixtures.T, matrices, 1)
