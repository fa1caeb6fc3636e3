"""Where the doses lie: what every curve needs to know to place its knots."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from e2bstat.core.basis import Basis
from e2bstat.core.rows import Array, Block, Rows
from e2bstat.core.shapes import Shapes
from e2bstat.core.warp import Warp, quantiles

FEW_DOSES = 7
_SAMPLE_ROWS = 50_000


@dataclass(frozen=True, eq=False)
class Doses:
    """The distribution of the dose over the rows that have weight."""

    sample: Array  # with both extremes
    count: int
    support: Array | None  # every distinct dose, when there are few
    spike: float | None = None

    @classmethod
    def of(cls, rows: Rows) -> "Doses":
        def weighted(block: Block) -> Array:
            return block.dose[block.sample_weights > 0]

        def extremes(block: Block) -> Array:
            doses = weighted(block)
            return np.array([doses.min(), doses.max()]) if len(doses) else doses

        sample = weighted(rows.sample(_SAMPLE_ROWS))
        if len(rows) > _SAMPLE_ROWS:
            ends = np.concatenate(rows.map(extremes))
            sample = np.r_[sample, ends.min(), ends.max()]
        distinct = np.unique(sample)
        if len(distinct) <= FEW_DOSES and len(rows) > _SAMPLE_ROWS:
            distinct = np.unique(np.concatenate(rows.map(lambda b: np.unique(weighted(b))[: FEW_DOSES + 1])))
        return cls(sample, len(rows), distinct if len(distinct) <= FEW_DOSES else None)

    @cached_property
    def continuous(self) -> Array:
        """The sample without the spike."""
        return self.sample if self.spike is None else self.sample[self.sample != self.spike]

    @cached_property
    def warp(self) -> Warp:
        return Warp.fit(self.continuous)

    @cached_property
    def grid(self) -> Array:
        """The doses at which a curve's error is judged."""
        return quantiles(self.sample, np.linspace(0.025, 0.975, 32))

    def splines(self, pieces: int, degree: int) -> Basis:
        """B-splines with about equally many rows in each piece, or straight joins between few doses."""
        if self.support is not None:
            return Basis.splines(self.support, 1)
        levels = np.linspace(0.0, 1.0, pieces + 1)
        if degree > 1:
            # A sparse tail spans much of the dose's range, so it gets knots of its own.
            tail = np.array([0.5, 0.15]) / pieces
            levels = np.sort(np.r_[levels, tail, 1 - tail])
        breaks = np.unique(quantiles(self.continuous, levels))
        # Doses that differ by rounding error alone must not each get a knot.
        apart = np.diff(breaks) > 1e-9 * np.median(np.diff(breaks))
        return Basis.splines(np.r_[breaks[:-1][apart], breaks[-1]], degree, self.spike)

    @cached_property
    def cubic_splines(self) -> Basis:
        """A basis rich enough for any curve that this many rows can show."""
        return self.splines(int(np.clip(3.2 * self.count**0.22, 6, 40)), 3)

    @cached_property
    def shapes(self) -> Shapes:
        return Shapes.of(self.cubic_splines, self.continuous, self.warp)
