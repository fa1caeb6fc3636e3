"""The distribution of the dose, from which a curve places its knots."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from e2bstat.rows.blocks import Array, Block, Rows, extremes
from e2bstat.rows.keys import draw
from e2bstat.rows.ranks import RankTransform, quantiles

FEW_DOSES = 7  # up to this many distinct values, the dose is discrete
_SAMPLE_ROWS = 50_000


@dataclass(frozen=True, eq=False)
class Dose:
    """The distribution of the dose over the rows that have weight."""

    name: str
    sample: Array  # a bounded subsample, with the minimum and the maximum
    count: int
    support: Array | None  # every distinct dose, when there are few
    point_mass: float | None = None

    @classmethod
    def of(cls, rows: Rows, name: str) -> "Dose":
        def extent(block: Block) -> tuple[float, float, int]:
            doses = block.counted_doses
            return *extremes(doses), len(doses)

        sample = np.sort(draw(rows, _SAMPLE_ROWS).dose)
        count = len(sample)
        if len(rows) > _SAMPLE_ROWS:
            lows, highs, counts = zip(*rows.map(extent), strict=True)
            sample, count = np.r_[sample, min(lows), max(highs)], sum(counts)
        distinct = np.unique(sample)
        if len(distinct) <= FEW_DOSES and len(rows) > _SAMPLE_ROWS:
            distinct = np.unique(np.hstack(rows.map(lambda b: np.unique(b.counted_doses)[: FEW_DOSES + 1])))
        return cls(name, sample, count, distinct if len(distinct) <= FEW_DOSES else None)

    @cached_property
    def continuous(self) -> Array:
        """The sample without the point mass."""
        return self.sample if self.point_mass is None else self.sample[self.sample != self.point_mass]

    @cached_property
    def rank(self) -> RankTransform:
        """A smooth estimate of the distribution function of the continuous part."""
        return RankTransform.fit(self.continuous, evenness=0.8)

    @cached_property
    def grid(self) -> Array:
        """Quantiles of the dose, over which a curve's squared error is averaged."""
        return quantiles(self.sample, np.linspace(0.025, 0.975, 32))
