"""Fixed effects without dummies: all the fitting of one number to each level of a few factors.

A table of effects has a row for each level of each factor in turn. The factor with the most levels is solved
for exactly, and the others by conjugate gradients, so the cost goes with the rows and not with the levels.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from e2bstat.curves.level_sums import level_totals, subtract_levels
from e2bstat.curves.scoring import FisherScoring
from e2bstat.rows.blocks import Array, Block

_TOLERANCE = 1e-12  # of what is left of the levels' means, over their size
_NO_EVENTS = 1e-11  # of the mean outcome, added to each row, so that levels without events are finite
_SETTLED = 1e-6  # on the log scale; Newton's error is about the square of its last step
_LONGEST_STEP = 2.0
_MOST_STEPS = 100
_FEW_LEVELS = 64  # whose equations are cheaper to form than to apply through the rows


@dataclass(frozen=True)
class Absorbed:
    """What summaries and saved files say of the fixed effects."""

    names: tuple[str, ...]
    levels: tuple[int, ...]
    dose_share: float  # of the dose's variance, that is left within them
    alone: int  # rows that have a level to themselves
    eventless: int  # other rows, of levels whose counts are all zero
    multiply: bool = False  # whether they multiply the mean; in older files, the family says so


@dataclass(frozen=True, eq=False)
class Levels:
    """Where the levels of each factor lie in a table of effects. It holds no rows."""

    starts: Array  # of each factor, and last the table's length

    def indicators(self, codes: Array) -> sparse.csr_array:
        """(n, levels): its product with a table is the sum of each row's effects."""
        rows, factors = codes.shape
        places = (codes + self.starts[:-1]).ravel()
        pointers = np.arange(0, places.size + 1, factors)
        return sparse.csr_array((np.ones(places.size), places, pointers), (rows, self.starts[-1]))

    def sums(self, codes: Array, table: Array) -> Array:
        """That product, without the matrix."""
        first, *others = (table.take(own, axis=0) for own in codes.T + self.starts[:-1, None])
        return sum(others, first)


@dataclass(frozen=True, eq=False)
class FixedEffects:
    """The absorbed factors of some rows."""

    codes: Array  # (n, factors)

    @classmethod
    def among(cls, codes: Array) -> "FixedEffects":
        """Of a few of the rows, with the levels that they lack left out of the tables."""
        return cls(np.column_stack([np.unique(column, return_inverse=True)[1] for column in codes.T]))

    @cached_property
    def levels(self) -> Levels:
        return Levels(np.r_[0, np.cumsum(self.codes.max(axis=0, initial=0) + 1)])

    @cached_property
    def indicators(self) -> sparse.csr_array:
        return self.levels.indicators(self.codes)

    @cached_property
    def widest(self) -> int:
        """The factor with the most levels: a panel's units."""
        return int(np.argmax(np.diff(self.levels.starts)))

    def totals(self, weights: Array) -> sparse.csr_array:
        """(levels, n): its product with some columns is each level's weighted totals of them."""
        members = self._members
        return sparse.csr_array((weights[members.indices], members.indices, members.indptr), members.shape)

    def fit(self, values: Array, weights: Array) -> Array:
        """The table of the weighted least-squares fit to `values`, (n,) or (n, m)."""
        return self.solve(self.totals(weights) @ values, weights, weights @ values**2)

    def demeaned(self, values: Array, weights: Array) -> Array:
        """The residuals of `fit`."""
        return values - self.indicators @ self.fit(values, weights)

    def solve(self, totals: Array, weights: Array, squares: Array | float = 0.0) -> Array:
        """The table whose sums over the rows have these weighted `totals` in each level.

        Totals that may have cancelled need their columns' sums of `squares`, to tell rounding error by.
        """
        products = self.totals(weights) @ self.indicators
        mass = products.diagonal()
        inverse = np.divide(1, mass, out=np.zeros_like(mass), where=mass > 0)[:, None]
        own = slice(*self.levels.starts[self.widest : self.widest + 2])
        rest = np.delete(np.arange(len(mass)), own)
        wanted = totals.reshape(len(mass), -1)
        table = wanted * inverse
        if len(rest):
            others = products[rest]
            crossed, among = others[:, own], others[:, rest]
            means = (crossed @ sparse.diags_array(inverse[own, 0])).T.tocsr()
            small = _TOLERANCE**2 * (np.einsum("ij,ij->j", table, wanted) + squares)
            left = wanted[rest] - crossed @ table[own]
            table[rest] = _conjugate_gradients(_reduced(among, crossed, means), left, inverse[rest], small)
            table[own] -= means @ table[rest]
        return table.reshape(totals.shape)

    def fit_on(
        self, link: str, outcome: Array, offset: Array, weights: Array, start: Array | None = None
    ) -> Array:
        """The table that adds to `offset` on the link's scale: the least-squares fit, or Poisson's."""
        if link == "log":
            return self._fit_log(outcome, offset, weights, start)
        centre = np.average(outcome - offset, weights=weights)
        table = self.fit(outcome - offset - centre, weights)
        table[: self.levels.starts[1]] += centre
        return table

    def _fit_log(self, outcome: Array, offset: Array, weights: Array, start: Array | None) -> Array:
        observed = self._members @ (weights * (outcome + _NO_EVENTS * (weights @ outcome) / weights.sum()))
        table = np.zeros(len(observed)) if start is None else start.copy()
        for _ in (scoring := FisherScoring(table, _LONGEST_STEP, _MOST_STEPS)):
            expected = weights * np.exp(offset + self.indicators @ scoring.values)
            # Each factor alone has an exact answer, which brings far levels within reach of Newton's step.
            for codes, first in zip(self.codes.T, self.levels.starts, strict=False):
                totals = np.bincount(codes, expected)
                part = slice(first, first + len(totals))
                ratios = np.divide(observed[part], totals, out=np.ones_like(totals), where=totals > 0)
                scoring.values[part] += np.log(ratios)
                expected *= ratios[codes]
            if self.codes.shape[1] == 1:
                break
            step = self.solve(observed, expected)
            step[: self.levels.starts[1]] -= 1
            moves = np.where(expected > 0, self.indicators @ step, 0.0)
            scoring.advance(step, np.abs(moves).max())
            scoring.converged = expected @ moves**2 < _SETTLED**2 * expected.sum()
        return scoring.values

    def without_singletons(self, kept: Array) -> Array:
        """The mask `kept` without singletons: rows alone in a level, or left alone once those go."""
        while True:
            alone = kept & (self.indicators @ (self._members @ kept.astype(float) == 1) > 0)
            if not alone.any():
                return kept
            kept = kept & ~alone

    def parameters(self, kept: Array, factors: Array | None = None) -> int:
        """How many effects the `kept` rows determine: exactly for two factors, and at most for more."""
        codes = self.codes[kept] if factors is None else self.codes[kept][:, factors]
        if not codes.size:
            return 0
        sizes = [int(np.count_nonzero(np.bincount(column))) for column in codes.T]
        widest = int(np.argmax(sizes))
        others = (column for place, column in enumerate(codes.T) if place != widest)
        return sum(sizes) - sum(_separate_parts(codes[:, widest], column) for column in others)

    def nested(self, clusters: Array, kept: Array) -> Array:
        """For each factor, whether the `kept` rows of each level lie in one cluster."""
        found = np.zeros(self.levels.starts[-1], clusters.dtype)
        places, clusters = self.codes[kept] + self.levels.starts[:-1], clusters[kept]
        found[places] = clusters[:, None]
        return (found[places] == clusters[:, None]).all(axis=0)

    @cached_property
    def _members(self) -> sparse.csr_array:
        return self.indicators.T.tocsr()


def without_effects(block: Block, matrix: Array, weights: Array) -> Array:
    """The rows of `matrix`, (columns, n), in place, less what the effects fit of them."""
    if block.absorbed is not None:
        effects = FixedEffects.among(block.absorbed)
        columns, places = np.atleast_2d(matrix), (effects.codes + effects.levels.starts[:-1]).T.ravel()
        totals, squares = level_totals(columns, places, weights, effects.levels.starts[-1])
        subtract_levels(columns, places, effects.solve(totals, weights, squares))
    return matrix


def _reduced(
    among: sparse.csr_array, crossed: sparse.csr_array, means: sparse.csr_array
) -> Callable[[Array], Array]:
    """The product with the Schur complement, once the widest factor is eliminated."""
    if among.shape[0] > _FEW_LEVELS:
        return lambda values: among @ values - crossed @ (means @ values)
    return (among - crossed @ means).dot


def _conjugate_gradients(times: Callable[[Array], Array], left: Array, inverse: Array, small: Array) -> Array:
    """Solve times(x) = left for all columns at once, preconditioned by `inverse`. The matrix is singular."""
    solution, direction = np.zeros_like(left), left * inverse
    sizes = np.einsum("ij,ij->j", left, direction)
    for _ in range(_MOST_STEPS + 10 * len(left)):
        moving = sizes > small
        if not moving.any():
            return solution
        image = times(direction)
        curvature = np.einsum("ij,ij->j", direction, image)
        moving &= curvature > 0
        length = np.divide(sizes, curvature, out=np.zeros_like(sizes), where=moving)
        solution += length * direction
        left -= length * image
        before, sizes = sizes, np.einsum("ij,ij->j", left, left * inverse) * moving
        momentum = np.divide(sizes, before, out=np.zeros_like(sizes), where=moving)
        direction = left * inverse + momentum * direction
    raise ValueError(
        "The fixed effects could not be told apart: too few rows link their levels. Absorb fewer factors."
    )


def _separate_parts(first: Array, second: Array) -> int:
    """The connected components of the graph of levels. In each, one effect is not identified."""
    second = second + first.max() + 1
    size = second.max() + 1
    links = sparse.coo_array((np.ones(len(first), bool), (first, second)), (size, size))
    return int(np.count_nonzero(np.bincount(connected_components(links, directed=False)[1][first])))
