"""Summaries of the outcome: its range, its events and follow-up time, and how much of it is missing."""

from dataclasses import dataclass

from e2bstat.rows.blocks import Block, Rows, extremes


@dataclass(frozen=True)
class FollowUp:
    """The events and the time at risk.

    The counts are unweighted, over the rows of positive weight, and stop at the horizon if there is one.
    """

    measure: str  # "rate", "risk" or "mean_time"
    time_name: str
    events: float
    time_at_risk: float
    horizon: float | None = None
    competing: int = 0
    censored: int = 0
    followed: int = 0  # still at risk at the horizon
    unlikely: float = 0.0  # the share of rows with almost no probability of being uncensored at the horizon

    @property
    def ceiling(self) -> float | None:
        """The upper bound of a restricted mean time, which is the horizon."""
        return self.horizon if self.measure == "mean_time" else None

    @property
    def rows(self) -> int:
        """The number of rows, if there is a horizon."""
        return int(self.events) + self.competing + self.censored + self.followed


@dataclass(frozen=True)
class MissingOutcomes:
    """Counts of missing and observed outcomes, over the rows of positive weight."""

    rows: int  # that lack the outcome, and were kept
    observed: int
    unlikely: float = 0.0  # the share of rows with almost no probability of an observed outcome


@dataclass(frozen=True)
class Outcome:
    """The range of the outcome over the rows of positive weight."""

    name: str
    low: float
    high: float
    binary: bool  # whether it is 0 or 1 on every row
    ceiling: float | None = None  # an upper bound on its mean that the link does not enforce

    @classmethod
    def of(cls, rows: Rows, name: str) -> "Outcome":
        def extent(block: Block) -> tuple[float, float, bool]:
            values = block.outcome[block.sample_weights > 0]
            return *extremes(values), ((values == 0) | (values == 1)).all()

        lows, highs, binary = zip(*rows.map(extent), strict=True)
        return cls(name, float(min(lows)), float(max(highs)), all(binary))
