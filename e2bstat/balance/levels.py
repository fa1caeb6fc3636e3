"""The levels of factors and of two-valued features, and where their doses lie."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from e2bstat.balance.histograms import DoseBins, Histogram, histograms
from e2bstat.balance.moments import Columns, weighted_rows
from e2bstat.inputs.study import Study, Term
from e2bstat.rows.blocks import Array, Block, Rows

GLANCE = 512  # rows, which show most columns to have more than two values


@dataclass(frozen=True)
class Level:
    feature: int
    value: float  # that the feature takes on these rows
    upper: bool  # whether that is the higher of its two values
    share: float  # of the sampling weight
    doses: Histogram
    side: str | None  # of the mean dose, if no weights can give these rows that mean: "above", "at or below"
    apart: bool  # whether no dose of the other level lies among or beyond these

    @property
    def rows(self) -> int:
        return int(self.doses.rows.sum())

    def name(self, names: Sequence[str]) -> str:
        return names[self.feature] + ("" if self.value == 1 else f" = {self.value:g}")

    def describe_side(self) -> str:
        rows = "its one row has" if self.rows == 1 else f"all {self.rows:,} of its rows have"
        return f"{rows} a dose {self.side} the mean"


def find_levels(
    rows: Rows, features: Callable[[Block], Array], means: Array, bins: DoseBins, sample: Block
) -> list[Level]:
    """Both levels of each two-valued feature, the upper ones first.

    `means` need only lie between the two values. It takes one pass, or none if `sample` rules them all out.
    """
    places = two_valued(features(weighted_rows(sample)))
    if not len(places):
        return []
    pairs = histograms(rows, lambda block: features(block)[:, places], means[places], bins)
    levels = []
    for feature, pair in zip(places.tolist(), pairs, strict=True):
        values, weights = [part.only_value() for part in pair], [float(part.weight.sum()) for part in pair]
        if values[0] is not None and values[1] is not None:
            apart = max(part.lowest.min() for part in pair) > min(part.highest.max() for part in pair)
            levels += [
                Level(feature, value, upper, weight / sum(weights), part, _side(part, bins), bool(apart))
                for value, upper, weight, part in zip(
                    (values[0], values[1]), (False, True), weights, pair, strict=True
                )
            ]
    return sorted(levels, key=lambda level: not level.upper)


def two_valued(seen: Array) -> Array:
    """The columns that take at most two values on these rows."""
    low, high = seen.min(axis=0, initial=np.inf), seen.max(axis=0, initial=-np.inf)
    return np.flatnonzero(((seen == low) | (seen == high)).all(axis=0))


def all_factors(study: Study, sample: Block) -> tuple[Term, ...]:
    """Those that the user named, and those that came as plain 0/1 columns."""
    labels, seen = study.labels, weighted_rows(sample)
    named = {column for term in labels.factors for column in term.columns}
    binary = ((seen.confounders == 0) | (seen.confounders == 1)).all(axis=0)
    dummies = [column for column in np.flatnonzero(binary).tolist() if column not in named]
    # Neighbours that share a row of the sample are no factor's, and need no pass over all the rows.
    if _shared_rows(seen, dummies)[0].diagonal(1).all():
        return labels.factors
    shared, others = study.rows.sum(lambda block: _shared_rows(weighted_rows(block), dummies))
    true = np.flatnonzero((others == 0) & (shared.diagonal() > 0))
    runs = _exclusive_runs([dummies[index] for index in true], shared[np.ix_(true, true)])
    names = [f"{labels.columns[run[0]]} to {labels.columns[run[-1]]}" for run in runs]
    return labels.factors + tuple(
        Term(name, run, f"the reference level of {name}") for name, run in zip(names, runs, strict=True)
    )


def _side(doses: Histogram, bins: DoseBins) -> str | None:
    ends = bins.standardise(np.array([doses.lowest.min(), doses.highest.max()]))
    low, high = np.sign(ends) * (np.abs(ends) > 1e-12)
    if low + high == 0:
        return None
    return ("" if low == high else "at or ") + ("above" if low + high > 0 else "below")


def _shared_rows(block: Block, columns: list[int]) -> tuple[Array, Array]:
    """On how many rows each pair of columns is one, and on how many each column is neither zero nor one."""
    values = block.confounders[:, columns]
    ones = (values == 1).astype(np.float32)
    return (ones.T @ ones).astype(float), ((values != 0) & (values != 1)).sum(axis=0)


def _exclusive_runs(dummies: list[int], shared: Array) -> list[Columns]:
    """Runs of neighbouring dummies of which no row has two, as a factor's are."""
    runs: list[list[int]] = []
    for index in range(len(dummies)):
        if runs and not shared[index, runs[-1]].any():
            runs[-1].append(index)
        else:
            runs.append([index])
    return [tuple(dummies[index] for index in run) for run in runs if len(run) > 1]
