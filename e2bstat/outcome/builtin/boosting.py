"""Cross-fitted gradient boosting of regression trees (Friedman 2001), by weighted least squares."""

from dataclasses import dataclass

import numpy as np

from e2bstat.outcome.builtin.settings import TREES
from e2bstat.rows.blocks import Array
from e2bstat.rows.compiling import compiled


@dataclass(frozen=True)
class Bins:
    """Some rows' inputs, cut at quantiles."""

    cuts: Array  # (inputs, bins): midway between values, and then infinite
    codes: Array  # (n, inputs): how many cuts lie below each value

    @classmethod
    def of(cls, inputs: Array) -> "Bins":
        """From (inputs, n). The bins narrow as rows are added, so a threshold is placed ever more exactly."""
        count = inputs.shape[1] // TREES.bin_rows + 2
        cuts, codes = np.full((len(inputs), count), np.inf), np.empty(inputs.shape, np.uint16)
        for values, own, out in zip(inputs, cuts, codes, strict=True):
            ordered = values[order := np.argsort(values)]
            steps = np.flatnonzero(np.diff(ordered) > 1e-6)  # of standardised values; less is rounding error
            steps = steps[np.unique(steps * count // len(values), return_index=True)[1][: count - 1]]
            own[: len(steps)] = (ordered[steps] + ordered[steps + 1]) / 2
            out[order] = np.repeat(np.arange(len(steps) + 1), np.diff(np.r_[-1, steps, len(values) - 1]))
        return cls(cuts, np.ascontiguousarray(codes.T))


@dataclass(frozen=True)
class Boosted:
    """For each fold, trees that never saw it. Node j of a tree has the children 2j and 2j + 1."""

    inputs: Array  # (folds, trees × nodes): the one that each node splits
    values: Array  # likewise: its cut, or at a leaf its prediction
    error: float  # their degrees of freedom for each row, from how much worse they predict out of fold
    left: float  # the share of the target's mean square that they leave, out of fold

    @classmethod
    def fit(
        cls, bins: Bins, folds: Array, training: Array, target: Array, weights: Array
    ) -> "Boosted | None":
        """As many trees as predict best out of fold. None if they gain no more than chance would."""
        grow = compiled(_grow, "codes places vector vector float float out_vector out_vector out_vector")
        residuals, sizes = np.tile(target, (TREES.folds, 1)), np.isfinite(bins.cuts).sum(axis=1, dtype="u8")
        seen, rows = weights * training, np.arange(len(target))
        inputs, values = np.zeros((2, TREES.most, TREES.folds, 2 ** (TREES.depth + 1)))
        losses, best, error = [weights @ target**2], 0, 0.0
        # Early stopping. Patience grows with the trees kept, so on smooth data only one is tried.
        while len(losses) <= min(best + min(best + 1, TREES.patience) + best // 8, TREES.most):
            for own in zip(seen, residuals, inputs[len(losses) - 1], values[len(losses) - 1], strict=True):
                grow(bins.codes, sizes, bins.cuts.ravel(), own[0], TREES.leaf_rows, TREES.rate, *own[1:])
            losses.append(weights @ residuals[folds, rows] ** 2)
            # Each tree must gain a little deviance, since the best of many is best partly by chance.
            if losses[-1] < losses[best] * (1 - TREES.least_gain / len(target)):
                best = len(losses) - 1
                error = (1 - np.average(residuals**2, weights=seen) * weights.sum() / losses[-1]) / 2
        inputs, values = (each[:best].swapaxes(0, 1).reshape(TREES.folds, -1) for each in (inputs, values))
        return cls(inputs, values, max(error, 0.0), losses[best] / losses[0]) if best else None

    def __call__(self, inputs: Array, folds: Array) -> Array:
        """(n,): each row by the trees of its own fold."""
        predict, out = compiled(_predict, "matrix vector vector int out_vector"), np.empty(len(folds))
        for fold, trees in enumerate(zip(self.inputs, self.values, strict=True)):
            rows = np.flatnonzero(folds == fold)
            predict(np.ascontiguousarray(inputs.T[rows]), *trees, TREES.depth, sums := np.zeros(len(rows)))
            out[rows] = sums
        return out


def _grow(
    codes: Array, sizes: Array, cuts: Array, weights: Array, ridge: float, rate: float,
    residuals: Array, inputs: Array, values: Array,
) -> None:  # fmt: skip
    """Write one tree to `inputs` and `values`, a level at a time, and take it off the `residuals`."""
    (count, width), leaves, bins = codes.shape, len(values) // 2, len(cuts) // len(sizes)
    nodes, splits, sums = np.ones(count, np.uint32), np.full(leaves, bins), np.zeros((2 * leaves, 2))
    totals, counted = np.empty((leaves, width, bins, 2)), np.zeros(2 * leaves, np.bool_)
    counted[1], first = True, 1
    while first < leaves:
        totals[first : 2 * first] = 0.0
        for row in range(count):
            if counted[nodes[row]] and weights[row] > 0:
                own, weight, pull = totals[nodes[row]], weights[row], weights[row] * residuals[row]
                for column in range(width):
                    own[column, codes[row, column], 0] += weight
                    own[column, codes[row, column], 1] += pull
        for node in range(first, 2 * first):
            if not counted[node]:  # the larger of two children has what its sibling leaves
                np.subtract(totals[node // 2], totals[node ^ 1], totals[node])
            weight, pull = totals[node, 0, :, 0].sum(), totals[node, 0, :, 1].sum()
            best, sums[2 * node] = pull**2 / (weight + ridge) + 1e-9, (weight, pull)
            values[node] = np.inf
            for column in range(width):
                left, pulled = 0.0, 0.0
                for code in range(sizes[column]):
                    left += totals[node, column, code, 0]
                    pulled += totals[node, column, code, 1]
                    gain = pulled**2 / (left + ridge) + (pull - pulled) ** 2 / (weight - left + ridge)
                    if gain > best * (1 + 1e-9):
                        best, inputs[node], splits[node], sums[2 * node] = gain, column, code, (left, pulled)
                        values[node] = cuts[column * bins + code]
            sums[2 * node + 1] = weight - sums[2 * node, 0], pull - sums[2 * node, 1]
            counted[2 * node + (sums[2 * node, 0] > weight / 2)] = True
        for row in range(count):
            node = nodes[row]
            nodes[row] = 2 * node + (codes[row, int(inputs[node])] > splits[node])
        first *= 2
    for leaf in range(leaves, 2 * leaves):
        values[leaf] = rate * sums[leaf, 1] / (sums[leaf, 0] + ridge)
    for row in range(count):
        residuals[row] -= values[nodes[row]]


def _predict(rows: Array, inputs: Array, values: Array, depth: int, out: Array) -> None:
    nodes = np.empty(len(rows), np.uint64)
    for start in range(0, len(values), 2 << depth):
        columns, own = inputs[start : start + (2 << depth)].astype(np.uint64), values[start:]
        nodes[:] = 1
        for _ in range(depth):
            for row in range(len(rows)):
                node = nodes[row]
                nodes[row] = node + node + np.uint64(rows[row, columns[node]] > own[node])
        for row in range(len(rows)):
            out[row] += own[nodes[row]]
