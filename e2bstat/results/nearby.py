"""The doses of the rows near each value of a modifier, in summaries that hold nothing for a row."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from e2bstat.balance.gaps import EVERY_KIND, Gap, gaps_within
from e2bstat.inputs.messages import number
from e2bstat.inputs.study import Study
from e2bstat.records.fit import Fit
from e2bstat.results.overlap import Overlap
from e2bstat.rows.blocks import Array, Block, MemoryRows
from e2bstat.rows.profile import DoseProfile, tallied
from e2bstat.rows.ranks import quantiles

CENTRES = np.linspace(0.0, 1.0, 21)  # as quantiles of the modifier
REACH = 0.1  # of the rows, on each side of a centre
SHOWN = np.array([0.1, 0.25, 0.5, 0.75, 0.9])


@dataclass(frozen=True)
class Window:
    """The histogram of the doses, and their gaps, among the rows whose modifier is near the `centre`."""

    centre: float
    binned: Array  # as in `DoseProfile`
    at_points: Array
    gaps: tuple[Gap, ...]


class Windows:
    """The `Window` around each of 21 quantiles of the modifier, computed on first use."""

    def __init__(self, fit: Fit, profile: DoseProfile, dose_range: tuple[float, float]) -> None:
        rows = fit.weighting.rows
        assert isinstance(rows, MemoryRows) and rows.whole.modifier is not None and fit.analysis.modifier
        self._study, self._whole, self._name = fit.study, rows.whole, fit.analysis.modifier.name
        self._profile, self._range, self._values = profile, dose_range, rows.whole.modifier
        modifiers = self._values[rows.whole.sample_weights > 0]
        self.centres, first = np.unique(quantiles(modifiers, CENTRES), return_index=True)
        # A value that many rows share stands at the middle of its quantiles.
        last = np.r_[first[1:] - 1, len(CENTRES) - 1]
        middle = (CENTRES[first] + CENTRES[last]) / 2
        levels = np.clip([middle - REACH, middle + REACH], 0, 1)
        self._ends = np.array([quantiles(modifiers, side) for side in levels])
        self._doses = rows.whole.dose[rows.whole.sample_weights > 0]
        self._computed: dict[int, Window] = {}

    def __getitem__(self, place: int) -> Window:
        if place not in self._computed:
            self._computed[place] = self._window(float(self.centres[place]), *self._ends[:, place].tolist())
        return self._computed[place]

    def factors(self, place: int) -> Callable[[Block], Array]:
        """The factors on the rows' weights, of mean one, that restrict an average to a window."""
        low, high = self._ends[:, place]

        def inside(block: Block) -> Array:
            return (low <= block.modifier) & (block.modifier <= high)

        share = np.average(inside(self._whole), weights=self._whole.sample_weights)
        return lambda block: inside(block) / share

    def _window(self, centre: float, low: float, high: float) -> Window:
        self._study.require_unchanged()
        block = self._whole.take(np.flatnonzero((low <= self._values) & (self._values <= high)))
        tallies = tallied(block, self._profile.edges, self._profile.points)
        binned, at_points = np.hsplit(tallies, [len(self._profile.edges) + 1])
        kind = f"{self._name} {' to '.join(dict.fromkeys(map(number, (low, high))))}"
        doses = block.dose[block.sample_weights > 0]
        marginal = gaps_within(doses, self._doses, kind, self._range, len(self.centres))
        gaps = Overlap.of(_subset(self._study, block), self._range).members
        conditional = [replace(gap, kind=f"{gap.kind} and {kind}") for gap in gaps if gap.kind != EVERY_KIND]
        return Window(centre, binned, at_points, (*marginal, *conditional))


def _subset(study: Study, block: Block) -> Study:
    """The study of these rows alone."""
    weights = block.survey_weights
    block = replace(block, survey_weights=None if weights is None else weights / weights.mean())
    return replace(study, rows=MemoryRows(block), matrix=None)
