"""Violations of positivity: ranges of doses that some kind of row never gets, although many other rows do.

A kind is a level of a factor or two-valued column, or the lowest or highest third of the rows by the dose
that a linear regression expects. It needs m ≥ 10 rows. An interval of doses with none of them and a share q
of all the rows is a gap when:

- had the dose been randomised, the chance of any such gap would be under 1%;
- q is at least √(3/m), which passes over tails that ordinary confounding only thins; and
- q is at least 1% at an end of the doses, or 10% between them.

A hole in all the doses is a gap too, whose kind is "any confounders". It must span a tenth of the range
between the 1% and 99% quantiles, and be wider than the spacing of the doses beside it explains. The interval
beside a point mass is not counted.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from e2bstat.balance.levels import DoseBins, all_factors, find_levels
from e2bstat.balance.moments import MomentFunctions, two_valued
from e2bstat.balance.step import solve_positive, with_ridge
from e2bstat.inputs.messages import listing
from e2bstat.inputs.study import Study
from e2bstat.rows.blocks import Array, Block
from e2bstat.rows.holes import ALPHA, find_holes

SAMPLE_ROWS = 20_000  # that the expected dose is fitted to, which bounds the time
LEAST_ROWS = 10  # of a kind, so that the ends of its doses describe a group and not a person
MIN_SHARE = 0.01  # of all the rows, in a gap at one end of the doses
MIN_INNER_SHARE = 0.1  # in one between them: a curve bridges a narrow gap
# A kind of m rows must miss a share of the doses over √(this / m). Any confounding thins a kind's tail out,
# and this passes over tails that are only thin.
MIN_DISTANCE = 3.0
TAIL_SHARE = 1 / 3  # of the rows, in each tail of the expected dose
MAX_OVERFIT = 0.2  # the share of the explained sum of squares that chance may account for, at most
EVERY_KIND = "any confounders"  # the kind of a hole in all the doses

Interval = tuple[float, float, slice]  # its ends, and the slice of all the sorted doses that lie in it


@dataclass(frozen=True)
class Gap:
    """No row of this kind has a dose between `low` and `high`."""

    kind: str
    side: str  # "below" or "above" if the gap includes that end of all the doses; or "between"
    low: float
    high: float
    share: float | None = None  # of the population that is of this kind; None in older files

    def holds(self, dose: float) -> bool:
        """Whether the dose lies in the gap."""
        return (self.side == "below" or self.low < dose) and (self.side == "above" or dose < self.high)


def find_gaps(study: Study, sample: Block, dose_range: tuple[float, float]) -> dict[Gap, Array]:
    """Each gap, and which rows of the `sample` are of its kind. Those that affect most rows come first.

    The kinds are all the rows, each level, and each end of the expected dose.
    """
    scale, everyone = float(sample.dose.std()), np.ones(len(sample), bool)
    holes = find_holes(study.rows, sample.dose)
    gaps = {_rounded(EVERY_KIND, 1.0, *hole, dose_range, scale): everyone for hole in holes}
    if not study.labels.columns or len(sample) < LEAST_ROWS or np.ptp(sample.dose) == 0:
        return gaps
    factors, columns = all_factors(study, sample), study.labels.columns
    functions = MomentFunctions(factors=factors)
    names, binary = functions.names(study.labels), np.flatnonzero(two_valued(functions.features(sample))[2])
    tails, tail_names = _expected_dose_tails(study, sample)

    def kinds(block: Block) -> Array:
        return np.column_stack([functions.features(block)[:, binary], tails(block)])

    bins, features = DoseBins(float(sample.dose.mean()), scale), kinds(sample)
    levels = find_levels(study.rows, kinds, features.mean(axis=0), bins, sample)
    # Both values of a lone binary column are kinds, but the rows outside one level of a factor are not.
    in_factor = {column for term in factors for column in term.columns}
    lone = {index for index, j in enumerate(binary) if j < len(columns) and j not in in_factor}
    levels = [level for level in levels if level.upper or level.feature in lone]
    levels = [level for level in levels if level.rows >= LEAST_ROWS]
    labels, doses = [*(names[j] for j in binary), *tail_names], np.sort(sample.dose)
    ranked: list[tuple[float, str, Gap, Array]] = []
    of_levels: list[tuple[Array, slice]] = []
    for level in sorted(levels, key=lambda level: level.feature):
        name = labels[level.feature] + (f" = {level.value:g}" if level.feature in lone else "")
        members, runs = features[:, level.feature] == level.value, level.doses[level.doses.rows > 0]
        for low, high, inside in _empty_ranges(runs.min_dose, runs.max_dose, level.rows, doses, len(levels)):
            if level.feature < len(binary):
                of_levels.append((members, inside))
            elif _mostly_covered(sample.sample_weights * members, inside, of_levels):
                continue  # the levels' gaps already explain this one in a tail of the expected dose
            gap = _rounded(name, level.share, low, high, dose_range, scale)
            ranked.append((-level.share * (inside.stop - inside.start), name, gap, members))
    return gaps | {gap: members for *_, gap, members in sorted(ranked, key=lambda entry: entry[:2])}


def gaps_within(
    members: Array, everyone: Array, kind: str, dose_range: tuple[float, float], kinds: int
) -> list[Gap]:
    """The gaps of one of several subgroups, as its own population, from its doses and everyone's."""
    if len(members) < LEAST_ROWS:
        return []
    distinct, scale = np.unique(members), float(everyone.std())
    intervals = _empty_ranges(distinct, distinct, len(members), np.sort(everyone), kinds)
    return [_rounded(kind, 1.0, low, high, dose_range, scale) for low, high, _ in intervals]


def shared_gaps(studies: Sequence[Sequence[Gap]]) -> tuple[Gap, ...]:
    """The parts of the first study's gaps that the same kind of row has in all, as over imputations."""
    shared = list(studies[0])
    for others in studies[1:]:
        shared = [
            replace(gap, low=max(gap.low, other.low), high=min(gap.high, other.high))
            for gap in shared
            for other in others
            if (gap.kind, gap.side) == (other.kind, other.side)
            and max(gap.low, other.low) < min(gap.high, other.high)
        ]
    return tuple(shared)


def _empty_ranges(lowest: Array, highest: Array, rows: int, doses: Array, kinds: int) -> list[Interval]:
    """The intervals that chance does not explain, between runs of a kind's doses from `lowest` to `highest`.

    `doses` are everyone's, sorted. The test has a Bonferroni correction for the number of `kinds`.
    """
    lows, highs = np.append(-np.inf, highest), np.append(lowest, np.inf)
    starts, stops = doses.searchsorted(lows, "right"), doses.searchsorted(highs)
    shares = (stops - starts) / len(doses)
    inner = np.isfinite(highs - lows)
    # An inner gap could have come after any of the rows, and an outer one at either end.
    unlikely = kinds * np.where(inner, rows, 2) * (1 - shares) ** rows <= ALPHA
    wide = shares >= np.where(inner, MIN_INNER_SHARE, MIN_SHARE).clip(math.sqrt(MIN_DISTANCE / rows))
    return [(lows[i], highs[i], slice(starts[i], stops[i])) for i in np.flatnonzero(unlikely & wide)]


def _mostly_covered(weights: Array, inside: slice, others: Sequence[tuple[Array, slice]]) -> bool:
    """Whether `others`, each a level's rows and doses, hold half of this gap's rows times its doses."""
    covered = np.zeros(len(weights))
    for members, doses in others:
        overlap = min(inside.stop, doses.stop) - max(inside.start, doses.start)
        covered = np.maximum(covered, members * overlap / (inside.stop - inside.start))
    return bool(weights @ covered >= weights.sum() / 2)


def _rounded(
    kind: str, share: float, low: float, high: float, ends: tuple[float, float], scale: float
) -> Gap:
    """The gap with its ends rounded inwards, since unrounded they would disclose two rows' doses."""
    width = min(high, ends[1]) - max(low, ends[0])
    decimals = -math.floor(math.log10(min(scale / 50, width / 10)))
    unit = 10.0**-decimals
    side = "below" if low == -np.inf else "above" if high == np.inf else "between"
    low = ends[0] if side == "below" else round(math.ceil(low / unit - 1e-6) * unit, decimals)
    high = ends[1] if side == "above" else round(math.floor(high / unit + 1e-6) * unit, decimals)
    return Gap(kind, side, float(low), float(high), round(share, 4))


def _expected_dose_tails(study: Study, sample: Block) -> tuple[Callable[[Block], Array], list[str]]:
    """Which rows a linear regression gives the lowest and the highest doses, (n, 2), and their names."""
    center, scale = sample.confounders.mean(axis=0), sample.confounders.std(axis=0)
    scale = np.where(np.ptp(sample.confounders, axis=0) > 0, scale, np.inf)
    standard, dose = (sample.confounders - center) / scale, sample.dose - sample.dose.mean()
    slopes = solve_positive(with_ridge(standard.T @ standard), dose @ standard)
    expected = standard @ slopes
    explained = expected @ expected
    overfit = len(slopes) * (dose @ dose - explained) / max(len(sample) - len(slopes) - 1, 1)
    if overfit >= MAX_OVERFIT * explained:
        return lambda block: np.empty((len(block), 0)), []
    # Rows that tie at a cut stay out together, however their sums were rounded.
    margin = 1e-9 * expected.std()
    low, high = np.quantile(expected, [TAIL_SHARE, 1 - TAIL_SHARE]) + [-margin, margin]

    def tails(block: Block) -> Array:
        values = (block.confounders - center) @ (slopes / scale)
        return np.column_stack([values < low, values > high]).astype(float)

    terms = study.labels.terms
    sd = np.array([np.std(standard[:, list(term.columns)] @ slopes[list(term.columns)]) for term in terms])
    strongest = [terms[i].name for i in np.argsort(-sd, kind="stable")[:3] if sd[i] >= sd.max() / 2]
    causes = listing(strongest)
    return tails, [f"the {end} expected dose (mostly by {causes})" for end in ("lowest", "highest")]
