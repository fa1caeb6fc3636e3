"""Discrete time: a few intervals (cells) up to the horizon. In each, censoring comes before events."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from e2bstat.rows.blocks import Array, Block
from e2bstat.rows.ranks import quantiles
from e2bstat.studies.censoring.horizon import Ending
from e2bstat.studies.censoring.settings import SETTINGS


@dataclass(frozen=True)
class Histories:
    """Each row's at-risk and event indicators, (cells, n). They are fractions around a time of censoring."""

    entered: Array  # at risk of censoring
    exposed: Array  # at risk of an event, that is, not censored
    event: Array
    competing: Array

    @property
    def risk_sets(self) -> list[tuple[Array, Array]]:
        """Who is at risk and who exits, for the hazards of censoring, the event, and a competing event."""
        return [
            (self.entered, self.entered - self.exposed),
            (self.exposed, self.event),
            (self.exposed - self.event, self.competing),
        ]

    def first(self, cells: int) -> "Histories":
        """The histories over the first `cells`."""
        return Histories(*(indicators[:cells] for indicators in vars(self).values()))


@dataclass(frozen=True)
class Cells:
    """The grid of time."""

    edges: Array  # each cell holds its upper edge; the last one's, the horizon, is left out
    event_times: Array  # of a sample, in order
    outcomes: Array  # the mean outcome of an event in each cell

    @classmethod
    def fit(
        cls, sample: Block, horizon: float, timed: bool, rows: int, horizons: Sequence[float] = ()
    ) -> "Cells":
        """Cut time at quantiles of the event times and of the censoring times, and at any earlier `horizons`.

        An event's outcome is its time if `timed`, and otherwise one.
        """
        censored = sample.event == Ending.CENSORED
        event_times = np.sort(sample.time[~censored & (sample.event != Ending.FOLLOWED)])
        refinement = np.clip((rows / SETTINGS.coarse_rows) ** 0.25, 1, SETTINGS.most_refinement)
        counts = refinement * np.array([SETTINGS.event_cells, SETTINGS.censoring_cells])
        sources = zip((event_times, sample.time[censored]), counts, strict=True)
        cuts = [quantiles(times, np.arange(1, n) / n) for times, n in sources if len(times)]
        edges = np.setdiff1d(np.hstack([horizons, *cuts]), horizon)
        if not timed:
            return cls(edges, event_times, np.ones(len(edges) + 1))
        cell = np.searchsorted(edges, sample.time)
        weights = sample.sample_weights * (sample.event == Ending.EVENT)
        events, sums = (np.bincount(cell, w, len(edges) + 1) for w in (weights, weights * sample.time))
        return cls(edges, event_times, np.divide(sums, events, out=np.r_[edges, horizon], where=events > 0))

    def histories(self, block: Block) -> Histories:
        """A censored row is at risk for the share of its last cell's events that came by its time."""
        last = np.searchsorted(self.edges, block.time)
        last[block.event == Ending.FOLLOWED] = len(self.outcomes)
        bounds: Array = np.r_[-np.inf, self.edges, np.inf, np.inf]
        cumulative = np.searchsorted(self.event_times, bounds, side="right")
        within = np.searchsorted(self.event_times, block.time, side="right") - cumulative[last]
        censored = block.event == Ending.CENSORED
        share = np.where(censored, within / np.maximum(np.diff(cumulative)[last], 1), 1.0)
        cell = np.arange(len(self.outcomes))[:, None]
        ends = cell == last
        return Histories(
            (cell <= last) + (cell == last + 1) * (share * censored),
            (cell < last) + ends * share,
            ends & (block.event == Ending.EVENT),
            ends & (block.event == Ending.COMPETING),
        )
