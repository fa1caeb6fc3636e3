"""A histogram of the doses and their weights, for effective sample sizes, plots and default doses."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from e2bstat.rows.blocks import Array, Block, Rows, extremes
from e2bstat.rows.ranks import symmetrising_log

SAMPLE_ROWS = 100_000
BINS = 120
NEAR = 0.05  # of the range of the doses
NEAREST_POLE = 0.05  # the least of 1 + bend (dose - middle); below it, the log scale is continued linearly
WEIGHT_EDGES = 2.0 ** np.arange(-10.125, 32, 0.25)  # a weight of one lies in the middle of a bin


@dataclass(frozen=True)
class DoseProfile:
    """Tallies of (rows, sum of weights, sum of squared weights) along the dose.

    A rate's precision is proportional to its time at risk, so time enters a squared weight only once.
    """

    edges: Array  # (bins + 1,): they leave out a far tail, which would squeeze the rest
    binned: Array  # (3, bins + 2): below the edges, each bin, above the edges
    points: Array  # doses tallied apart from the bins: the point mass, or all of a few distinct doses
    at_points: Array  # (3, points)
    landmarks: Array  # a few round doses, for tables
    typical: Array  # a low and a high dose, for the default contrast
    weight_counts: Array  # between WEIGHT_EDGES
    largest_weight: float
    outcome_sd: float
    # The shifted logarithm that makes the doses symmetric: see `symmetrising_log`. Older files have none.
    middle: float = 0.0
    bend: float = 0.0

    @property
    def ess(self) -> float:
        """Kish's effective sample size of all the rows."""
        return float(effective_size(self.binned.sum(axis=1) + self.at_points.sum(axis=1)))

    def radius(self, doses: Array) -> Array:
        """How far from each dose a row counts as near it.

        A curve may bend along a skewed dose or along its logarithm, so a row must be near on both scales.
        """

        def jacobian(at: Array) -> Array:
            """The derivative of the dose with respect to its shifted logarithm."""
            return np.maximum(1 + self.bend * (at - self.middle), NEAREST_POLE)

        widths = np.diff(self.edges)
        log_range = np.sum(widths / jacobian(self.edges[:-1] + widths / 2))
        linear = NEAR * widths.sum()
        return np.clip(NEAR * log_range * jacobian(doses), min(widths[0], linear), linear)

    def ess_near(self, doses: Array) -> Array:
        """The effective number of rows within `radius` of each dose, or exactly at one of `points`."""
        cumulative, radius = np.cumsum(self.binned[:, :-1], axis=1), self.radius(doses)
        below, above = (
            np.array([np.interp(doses + side * radius, self.edges, totals) for totals in cumulative])
            for side in (-1, 1)
        )
        tallies = above - below
        at_point, which = np.nonzero(doses[:, None] == self.points)
        tallies[:, at_point] = self.at_points[:, which]
        return effective_size(tallies)


def effective_size(tallies: Array) -> Array:
    """Kish's effective sample size from tallies of shape (3, ...). Zero where there are no rows."""
    rows, sums, squares = tallies
    return np.minimum(sums**2 / np.where(squares > 0, squares, np.inf), rows)


def dose_range(rows: Rows) -> tuple[float, float]:
    """The lowest and the highest dose among the rows of positive weight."""
    ends = np.array(rows.map(lambda block: extremes(block.counted_doses)))
    return float(ends[:, 0].min()), float(ends[:, 1].max())


def count_weights(weights: Any) -> Array:
    """A histogram over WEIGHT_EDGES, whose end bins take all beyond. A Dask array is reduced in place."""
    return np.asarray(np.histogram(np.clip(weights, WEIGHT_EDGES[0], WEIGHT_EDGES[-1]), bins=WEIGHT_EDGES)[0])


def describe_doses(
    rows: Rows, ends: tuple[float, float], point_mass: float | None, support: Array | None
) -> DoseProfile:
    """The profile of rows that have `weights`. Quantiles come from a sample, and tallies are exact."""
    sample = rows.sample(SAMPLE_ROWS)
    doses = sample.counted_doses
    points = np.array([] if point_mass is None else [point_mass]) if support is None else np.sort(support)
    continuous = doses[~np.isin(doses, points)]
    if len(continuous):
        edges = _edges(continuous, ends)
        quantiles = rounded(np.quantile(continuous, [0.05, 0.25, 0.5, 0.75, 0.95]), continuous)
        landmarks, typical = np.union1d(quantiles, points), quantiles[[1, 3]]
    else:
        edges = np.linspace(*ends, BINS + 1)
        landmarks, typical = points, np.quantile(doses, [0.25, 0.75], method="nearest")
    if typical[0] == typical[1]:
        typical = np.array(ends) if len(landmarks) < 2 else landmarks[[0, -1]]
    middle, bend = symmetrising_log(continuous) if len(continuous) else (0.0, 0.0)
    shift = _outcome(sample).mean()  # keeps the digits of a variance far from zero
    slots = len(edges) + 1

    def tally(block: Block) -> tuple[Array, ...]:
        weights = block.per_time(block.weights)
        survey, outcome = block.sample_weights, _outcome(block) - shift
        if block.response_weights is not None:  # the transformed outcome varies more than the real one
            survey, outcome = survey * block.observation_weights, block.recorded - shift
        moments = [survey.sum(), survey @ outcome, survey @ outcome**2, weights.sum()]
        return tallied(block, edges, points), np.array(moments), count_weights(weights)

    tallies, (total, outcome_sum, square_sum, weight_total), weight_counts = rows.sum(tally)
    largest = max(rows.map(lambda block: block.per_time(block.weights).max()))
    return DoseProfile(
        edges=edges,
        binned=tallies[:, :slots],
        points=points,
        at_points=tallies[:, slots:],
        landmarks=landmarks,
        typical=typical,
        weight_counts=weight_counts,
        largest_weight=float(largest if sample.exposure is None else largest * len(rows) / weight_total),
        outcome_sd=float(np.sqrt(max(square_sum / total - (outcome_sum / total) ** 2, 0.0))),
        middle=middle,
        bend=bend,
    )


def tallied(block: Block, edges: Array, points: Array) -> Array:
    """(3, bins + 2 + points): a profile's `binned` and then its `at_points`, for these rows."""
    slots = len(edges) + 1
    slot = np.searchsorted(edges, block.dose, side="right") - (block.dose == edges[-1])
    for k, point in enumerate(points):
        slot[block.dose == point] = slots + k
    parts = block.sample_weights > 0, block.weights, block.weights * block.per_time(block.weights)
    return np.array([np.bincount(slot, part, slots + len(points)) for part in parts])


def _outcome(block: Block) -> Array:
    return block.outcome if len(block.outcome) else np.zeros(len(block))


def _edges(doses: Array, ends: tuple[float, float]) -> Array:
    """The edges of equal bins. If the outer 1% of rows would widen the range by half, outliers stay out."""
    low, high = np.quantile(doses, 0.01, method="higher"), np.quantile(doses, 0.99, method="lower")
    bulk = high - low
    if bulk <= 0:
        return np.linspace(*ends, BINS + 1)
    near = doses[(low - bulk / 5 <= doses) & (doses <= high + bulk / 5)]
    low = ends[0] if low - ends[0] <= bulk / 2 else near.min()
    high = ends[1] if ends[1] - high <= bulk / 2 else near.max()
    if np.all(doses == np.round(doses)) and high - low < 4 * BINS:
        # Each bin takes as many whole numbers as the next, or the histogram would show a false comb.
        width = np.ceil((high - low + 1) / BINS)
        return np.arange(low - 0.5, high + width, width)
    return np.linspace(low, high, BINS + 1)


def rounded(quantiles: Array, doses: Array) -> Array:
    """The quantiles, rounded as far as keeps them well apart and within the range of the doses."""
    gaps = np.diff(np.unique(quantiles))
    if not len(gaps):
        return quantiles
    decimals = int(np.ceil(-np.log10(gaps.min() / 4)))
    if np.all(doses == np.round(doses)):
        decimals = min(decimals, 0)
    return np.clip(np.round(quantiles, decimals), doses.min(), doses.max())
