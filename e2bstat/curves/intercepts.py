"""Least squares beside the intercepts that a regression always has: one for all rows, or fixed effects."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from e2bstat.curves.projection import FixedEffects, Levels
from e2bstat.rows.blocks import Array, Block, Rows

Columns = Callable[[Block], Array]
_NOTHING_LEFT = 1e-11  # of a combination's variance, where the other columns and the intercepts determine it


@dataclass(frozen=True, eq=False)
class Intercepts:
    """Their fit to some columns. It holds no rows."""

    means: Array
    levels: Levels | None = None
    table: Array | None = None

    def __call__(self, block: Block) -> Array:
        if self.levels is None or self.table is None or block.absorbed is None:
            return self.means
        return self.means + self.levels.sums(block.absorbed, self.table)

    def of_sum(self, factors: Array) -> "Intercepts":
        """Their fit to the columns times `factors`."""
        table = None if self.table is None else self.table @ factors
        return replace(self, means=self.means @ factors, table=table)


@dataclass(frozen=True, eq=False)
class CrossProducts:
    """The weighted sums of products of some columns, less their intercepts."""

    columns: Columns
    intercepts: Intercepts
    gram: Array
    sizes: Array  # the root of each column's sum of squares about its mean

    @classmethod
    def of(cls, rows: Rows, columns: Columns, weights: Columns) -> "CrossProducts":
        intercepts = fit_intercepts(rows, columns, weights)

        def sums(block: Block) -> tuple[Array, Array]:
            values, roots = columns(block), np.sqrt(weights(block))[:, None]
            left, centred = (values - intercepts(block)) * roots, (values - intercepts.means) * roots
            return left.T @ left, np.einsum("ij,ij->j", centred, centred)

        gram, squares = rows.sum(sums)
        varies = squares > 1e-24 * intercepts.means**2 * len(rows)
        return cls(columns, intercepts, gram, np.sqrt(np.where(varies, squares, np.inf)))

    @property
    def scaled(self) -> Array:
        return self.gram / np.outer(self.sizes, self.sizes)

    def within(self, block: Block) -> Array:
        return self.columns(block) - self.intercepts(block)

    def inverse(self, count: int) -> Array:
        """The generalised inverse of the first columns' products."""
        variances, axes = np.linalg.eigh(self.scaled[:count, :count])
        kept = variances > _NOTHING_LEFT
        root = axes[:, kept] / np.sqrt(variances[kept]) / self.sizes[:count, None]
        return root @ root.T

    def residual_factors(self, count: int) -> Array:
        """What takes the columns to the residuals of the later ones on the first `count`."""
        slopes = self.inverse(count) @ self.gram[:count, count:]
        return np.vstack([-slopes, np.eye(len(self.gram) - count)])


def everyone(block: Block) -> Array:
    """The factor on each row's weight in an average over the whole population."""
    return np.ones(len(block))


def fit_intercepts(rows: Rows, columns: Columns, weights: Columns) -> Intercepts:
    def sums(block: Block) -> tuple[Array, float]:
        own = weights(block)
        return own @ columns(block), own.sum()

    totals, mass = rows.sum(sums)
    if (whole := _with_effects(rows)) is None:
        return Intercepts(totals / mass)
    block, effects = whole
    table = effects.fit(columns(block) - totals / mass, weights(block))
    return Intercepts(totals / mass, effects.levels, table)


def effects_beside(rows: Rows, link: str, offset: Columns) -> Intercepts:
    """The fixed effects that best add to `offset` on the link's scale; zero where there are none."""
    if (whole := _with_effects(rows)) is None:
        return Intercepts(np.zeros(()))
    block, effects = whole
    table = effects.fit_on(link, block.outcome, offset(block), block.sample_weights)
    return Intercepts(np.zeros(()), effects.levels, table)


def _with_effects(rows: Rows) -> tuple[Block, FixedEffects] | None:
    whole = getattr(rows, "whole", None)  # rows that have fixed effects are all in memory
    return None if whole is None or whole.absorbed is None else (whole, FixedEffects(whole.absorbed))
