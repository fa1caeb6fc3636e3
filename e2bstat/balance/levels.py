"""The levels of factors and of two-valued features, with a histogram of each level's doses."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from e2bstat.balance.moments import Columns, two_valued, weighted_rows
from e2bstat.inputs.study import Study, Term
from e2bstat.rows.blocks import Array, Block, Rows
from e2bstat.rows.compiling import compiled

SCREENING_ROWS = 512  # rows that screen the columns: enough to show that most have more than two values
_HALF = 32  # bins on each side of the mean dose
_REACH = 4.0  # standard deviations, beyond which the outermost bin takes all
# For each field of a `Histogram`, its value in an empty bin and how two blocks' values combine.
_EMPTY = np.array([0, 0, 0, 0, np.inf, -np.inf, np.inf, -np.inf])
_COMBINE = (np.add, np.add, np.add, np.add, np.minimum, np.maximum, np.minimum, np.maximum)


@dataclass(frozen=True)
class DoseBins:
    """Bins of the standardised dose that are narrowest at its mean. The last is kept for a point mass."""

    center: float
    scale: float
    point_mass: float | None = None

    def standardise(self, doses: Array) -> Array:
        return (doses - self.center) / self.scale

    def index(self, doses: Array) -> Array:
        """The bin of each dose, as a float."""
        standard = self.standardise(doses)
        roots = np.copysign(np.sqrt(np.abs(standard) / _REACH), standard)
        index = np.clip(np.floor(_HALF * (1 + roots)), 0, 2 * _HALF - 1)
        return index if self.point_mass is None else np.where(doses == self.point_mass, 2 * _HALF, index)


@dataclass(frozen=True)
class Histogram:
    """Summaries of the rows of positive sampling weight in each bin, which is each field's last axis."""

    rows: Array
    weight: Array
    squared_weight: Array
    weighted_dose: Array  # the weighted sum of the standardised dose
    min_dose: Array
    max_dose: Array
    min_value: Array  # of the column
    max_value: Array

    def __add__(self, other: "Histogram") -> "Histogram":
        fields = zip(_COMBINE, vars(self).values(), vars(other).values(), strict=True)
        return Histogram(*(combine(left, right) for combine, left, right in fields))

    def __getitem__(self, index: tuple[int, ...] | Array) -> "Histogram":
        return Histogram(*(field[index] for field in vars(self).values()))


@dataclass(frozen=True)
class Level:
    """The rows on which a two-valued feature takes one of its values."""

    feature: int
    value: float
    upper: bool  # whether that is the higher of the two values
    share: float  # of the sampling weight
    doses: Histogram
    side: str | None  # of the mean dose, if all its doses lie on one: "above", "at or below" and so on
    separated: bool  # whether its range of doses and the other level's do not overlap

    @property
    def rows(self) -> int:
        return int(self.doses.rows.sum())

    def name(self, names: Sequence[str]) -> str:
        """Its feature's name, with the value unless that is one."""
        return names[self.feature] + ("" if self.value == 1 else f" = {self.value:g}")

    def describe_side(self) -> str:
        """A clause that says on which side of the mean its doses lie."""
        rows = "its one row has" if self.rows == 1 else f"all {self.rows:,} of its rows have"
        return f"{rows} a dose {self.side} the mean"


def find_levels(
    rows: Rows, features: Callable[[Block], Array], cuts: Array, bins: DoseBins, sample: Block
) -> list[Level]:
    """Both levels of each two-valued feature, the upper ones first.

    `cuts` lie between each feature's two values. It takes one pass, or none if `sample` rules them all out.
    """
    screened = np.flatnonzero(two_valued(features(weighted_rows(sample)))[2])
    if not len(screened):
        return []
    cuts = cuts[screened]

    def histograms(block: Block) -> tuple[Histogram]:
        """(features, 2, bins): of the rows where a feature is at most its cut, and of the rest."""
        block = weighted_rows(block)
        cells = np.tile(_EMPTY, (len(cuts) * 2 * (2 * _HALF + 1), 1))
        by_row = [bins.index(block.dose), block.sample_weights, bins.standardise(block.dose), block.dose]
        kernel = compiled(_count, "strided vector matrix out_matrix")
        kernel(features(block)[:, screened], cuts, np.array(by_row), cells)
        return (Histogram(*cells.T.reshape(len(_EMPTY), len(cuts), 2, -1)),)

    (counts,) = rows.sum(histograms)
    values, weights = counts.min_value.min(axis=2), counts.weight.sum(axis=2)
    binary = np.flatnonzero((values == counts.max_value.max(axis=2)).all(axis=1))
    separated = counts.min_dose.min(axis=2).max(axis=1) > counts.max_dose.max(axis=2).min(axis=1)

    def level(j: int, upper: int) -> Level:
        doses, share = counts[j, upper], float(weights[j, upper] / weights[j].sum())
        feature, value = int(screened[j]), float(values[j, upper])
        return Level(feature, value, bool(upper), share, doses, _side(doses, bins), bool(separated[j]))

    return [level(j, upper) for upper in (1, 0) for j in binary.tolist()]


def all_factors(study: Study, sample: Block) -> tuple[Term, ...]:
    """The factors that the user named, and then runs of mutually exclusive 0/1 columns."""
    labels, sample = study.labels, weighted_rows(sample)
    named = {column for term in labels.factors for column in term.columns}
    binary = ((sample.confounders == 0) | (sample.confounders == 1)).all(axis=0)
    dummies = [column for column in np.flatnonzero(binary).tolist() if column not in named]
    # If each two neighbours are both one on some row of the sample, no pass over all the rows is needed.
    if _cooccurrences(sample, dummies)[0].diagonal(1).all():
        return labels.factors
    both, other_values = study.rows.sum(lambda block: _cooccurrences(weighted_rows(block), dummies))
    confirmed = np.flatnonzero((other_values == 0) & (both.diagonal() > 0))
    runs = _exclusive_runs([dummies[index] for index in confirmed], both[np.ix_(confirmed, confirmed)])
    names = {f"{labels.columns[run[0]]} to {labels.columns[run[-1]]}": run for run in runs}
    return labels.factors + tuple(Term(name, names[name], f"the reference level of {name}") for name in names)


def _count(x: Array, cuts: Array, by_row: Array, out: Array) -> None:
    """Accumulate into `out`, whose rows are (column, side, bin) and whose columns are the fields."""
    index, weights, standard, doses = by_row[0], by_row[1], by_row[2], by_row[3]
    bins = len(out) // (2 * len(cuts))
    for j in range(x.shape[1]):
        for i in range(x.shape[0]):
            value, weight = x[i, j], weights[i]
            cell = (2 * j + (value > cuts[j])) * bins + int(index[i])
            out[cell, 0] += 1.0
            out[cell, 1] += weight
            out[cell, 2] += weight * weight
            out[cell, 3] += weight * standard[i]
            out[cell, 4] = min(out[cell, 4], doses[i])
            out[cell, 5] = max(out[cell, 5], doses[i])
            out[cell, 6] = min(out[cell, 6], value)
            out[cell, 7] = max(out[cell, 7], value)


def _side(doses: Histogram, bins: DoseBins) -> str | None:
    """The side of the mean on which all the doses lie, or None if weights could give them that mean."""
    ends = bins.standardise(np.array([doses.min_dose.min(), doses.max_dose.max()]))
    low, high = np.sign(ends) * (np.abs(ends) > 1e-12)
    if low + high == 0:
        return None
    return ("" if low == high else "at or ") + ("above" if low + high > 0 else "below")


def _cooccurrences(block: Block, columns: list[int]) -> tuple[Array, Array]:
    """On how many rows each pair of columns is one, and on how many each column is neither zero nor one."""
    values = block.confounders[:, columns]
    ones = (values == 1).astype(np.float32)
    return (ones.T @ ones).astype(float), ((values != 0) & (values != 1)).sum(axis=0)


def _exclusive_runs(dummies: list[int], cooccurrences: Array) -> list[Columns]:
    """Runs of neighbouring dummies of which no row has two, as a factor's are."""
    runs: list[list[int]] = []
    for index in range(len(dummies)):
        if runs and not cooccurrences[index, runs[-1]].any():
            runs[-1].append(index)
        else:
            runs.append([index])
    return [tuple(dummies[index] for index in run) for run in runs if len(run) > 1]
