"""A few cells of time up to the horizon. In each, rows are first censored, and then have their events."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from e2bstat.rows.blocks import Array, Block
from e2bstat.rows.ranks import quantiles
from e2bstat.studies.censoring.horizon import Ending
from e2bstat.studies.censoring.settings import SETTINGS


@dataclass(frozen=True)
class Histories:
    """Each of shape (cells, n): how far a row is there at each step of a cell."""

    entered: Array
    exposed: Array  # not censored
    event: Array
    competing: Array

    @property
    def steps(self) -> list[tuple[Array, Array]]:
        """Who is at risk and who leaves: by censoring, by the event, and by a competing one."""
        return [
            (self.entered, self.entered - self.exposed),
            (self.exposed, self.event),
            (self.exposed - self.event, self.competing),
        ]

    def first(self, cells: int) -> "Histories":
        return Histories(*(each[:cells] for each in vars(self).values()))


@dataclass(frozen=True)
class Cells:
    edges: Array  # each cell holds its upper edge; the last one's, the horizon, is left out
    event_times: Array  # of a sample, in order
    outcomes: Array  # the mean outcome of an event in each cell

    @classmethod
    def fit(
        cls, sample: Block, horizon: float, timed: bool, rows: int, others: Sequence[float] = ()
    ) -> "Cells":
        """With edges among the events, among the censored, and at any `others` that are horizons too.

        `timed` if an event's outcome is its time.
        """
        censored = sample.event == Ending.CENSORED
        event_times = np.sort(sample.time[~censored & (sample.event != Ending.FOLLOWED)])
        kinds = (event_times, SETTINGS.event_cells), (sample.time[censored], SETTINGS.censoring_cells)
        finer = np.clip((rows / SETTINGS.coarse_rows) ** 0.25, 1, SETTINGS.most_refinement)
        marks = [quantiles(times, np.arange(1, finer * n) / (finer * n)) for times, n in kinds if len(times)]
        edges = np.setdiff1d(np.hstack([others, *marks]), horizon)
        if not timed:
            return cls(edges, event_times, np.ones(len(edges) + 1))
        cell = np.searchsorted(edges, sample.time)
        weights = sample.sample_weights * (sample.event == Ending.EVENT)
        counts, sums = (np.bincount(cell, each, len(edges) + 1) for each in (weights, weights * sample.time))
        return cls(edges, event_times, np.divide(sums, counts, out=np.r_[edges, horizon], where=counts > 0))

    def histories(self, block: Block) -> Histories:
        """A censored row is exposed to the share of its last cell's events that came by its time."""
        last = np.searchsorted(self.edges, block.time)
        last[block.event == Ending.FOLLOWED] = len(self.outcomes)
        bounds: Array = np.r_[-np.inf, self.edges, np.inf, np.inf]
        passed = np.searchsorted(self.event_times, bounds, side="right")
        seen = np.searchsorted(self.event_times, block.time, side="right") - passed[last]
        censored = block.event == Ending.CENSORED
        share = np.where(censored, seen / np.maximum(np.diff(passed)[last], 1), 1.0)
        cell = np.arange(len(self.outcomes))[:, None]
        ends = cell == last
        return Histories(
            (cell <= last) + (cell == last + 1) * (share * censored),
            (cell < last) + ends * share,
            ends & (block.event == Ending.EVENT),
            ends & (block.event == Ending.COMPETING),
        )
