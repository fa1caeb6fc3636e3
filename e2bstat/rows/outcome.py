"""What kind of values the outcome takes."""

from dataclasses import dataclass

import numpy as np

from e2bstat.rows.blocks import Block, Rows


@dataclass(frozen=True)
class FollowUp:
    """What was counted over which time.

    The counts are of the rows that have weight, unweighted, and stop at the horizon if there is one.
    """

    measure: str  # "rate", "risk" or "mean_time"
    time_name: str
    events: float
    time_at_risk: float
    horizon: float | None = None
    competing: int = 0
    censored: int = 0
    followed: int = 0  # still at risk at the horizon
    unlikely: float = 0.0  # the share of rows that had almost no chance to be followed to the horizon

    @property
    def ceiling(self) -> float | None:
        """Of a mean time."""
        return self.horizon if self.measure == "mean_time" else None

    @property
    def rows(self) -> int:
        """Where there is a horizon."""
        return int(self.events) + self.competing + self.censored + self.followed


@dataclass(frozen=True)
class MissingOutcomes:
    """Counts of the rows that have weight."""

    rows: int  # that lack the outcome, and were kept
    observed: int
    unlikely: float = 0.0  # the share of rows that had almost no chance of having one


@dataclass(frozen=True)
class Outcome:
    """The outcome over the rows that have weight."""

    name: str
    low: float
    high: float
    binary: bool  # whether it is 0 or 1 on every row
    ceiling: float | None = None  # that its mean cannot pass, and that no link enforces

    @classmethod
    def of(cls, rows: Rows, name: str) -> "Outcome":
        def extremes(block: Block) -> tuple[float, float, bool]:
            values = block.outcome[block.sample_weights > 0]
            return (
                values.min(initial=np.inf),
                values.max(initial=-np.inf),
                ((values == 0) | (values == 1)).all(),
            )

        lows, highs, binary = zip(*rows.map(extremes), strict=True)
        return cls(name, float(min(lows)), float(max(highs)), all(binary))
