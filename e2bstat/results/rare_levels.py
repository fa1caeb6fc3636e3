"""Disclosure control: the figures that describe fewer than ten people, which files and reports leave out.

A level's correlation with the dose gives its mean dose. So a file without rows and the report leave out the
balance figures and multipliers of any level with under ten rows, and the refit without a confounder that sets
only such rows apart. A factor's figures add up, so if the hidden levels have under ten rows in all, the next
smallest goes too, as does any imbalance that the others take on for them.
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from e2bstat.balance.gaps import LEAST_ROWS
from e2bstat.balance.levels import SCREENING_ROWS, all_factors
from e2bstat.balance.moments import weighted_rows
from e2bstat.balance.table import BalanceTable
from e2bstat.inputs.study import Study
from e2bstat.rows.blocks import Array, Block

WITHHELD = f"The figures of levels with under {LEAST_ROWS} rows are left out, and any that would reveal them."
_RELAXED = f"Relaxed the balance of some terms, among them a level with under {LEAST_ROWS} rows."


@dataclass(frozen=True)
class RareLevels:
    """What must be withheld. `features` are the rare columns, and products of columns."""

    features: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()  # the notes that say where their doses lie
    confounders: tuple[str, ...] = ()  # those with only rare columns, whose refits would reveal their rows
    siblings: tuple[str, ...] = ()  # the other levels of a factor whose rare ones cover too few rows

    def involves(self, names: Iterable[str]) -> Array:
        """Which of these terms or constraints are made of a rare feature."""
        return _made_of(names, self.features)

    def withheld(self, table: BalanceTable) -> BalanceTable:
        """The table with NaN for each correlation that would reveal a rare level."""
        rare = self.involves(table.terms)
        # What a constraint leaves is known, so the siblings' imbalance would give away the rare level's.
        kinds = np.array(table.kinds)[rare & np.array(table.constrained, bool)]
        siblings = _made_of(table.terms, self.siblings)
        offsets = siblings & np.isin(table.kinds, kinds) & (np.abs(table.after) > 1e-6)
        before, after = np.where([rare, rare | offsets], np.nan, [table.before, table.after])
        return replace(table, before=before, after=after)

    def redacted(self, notes: Iterable[str]) -> tuple[str, ...]:
        """The notes, with a general one in place of those that name a rare level."""
        return tuple(dict.fromkeys(_RELAXED if note in self.notes else note for note in notes))


def find_rare_levels(study: Study, relaxations: Iterable[str], *, interactions: bool) -> RareLevels:
    """The columns that are constant but for a few rows, and with `interactions`, such products of two."""
    names, sample = study.labels.columns, weighted_rows(study.rows.sample(SCREENING_ROWS))
    if not names:
        return RareLevels()
    usual = np.quantile(sample.confounders, 0.5, axis=0, method="lower") if len(sample) else 0.0

    def tally(block: Block) -> tuple[int, Array, Array, Array]:
        values = weighted_rows(block).confounders
        unusual = values != usual
        crossed = unusual.astype(float) if interactions else np.empty((0, 0))
        return len(values), unusual.sum(axis=0), np.count_nonzero(values, axis=0), crossed.T @ crossed

    rows, unusual, nonzero, both = study.rows.sum(tally)
    rare = [name for name, count in zip(names, unusual, strict=True) if 0 < count < LEAST_ROWS]
    siblings: list[str] = []
    for term in all_factors(study, sample):
        counts = {names[column]: nonzero[column] for column in term.columns}
        counts[str(term.reference)] = rows - sum(counts.values())
        rarest = _rarest(counts)
        rare += rarest
        siblings += list(counts) if any(counts[name] >= LEAST_ROWS for name in rarest) else []
    for first, second in zip(*np.triu_indices(len(both), 1), strict=True):
        shared, margins = both[first, second], unusual[[first, second]]
        # Of two levels, any of the four cells can be worked out from the product and the margins.
        cells = np.r_[shared, margins - shared, rows - margins.sum() + shared]
        if ((cells > 0) & (cells < LEAST_ROWS))[: 4 if 2 * margins.max() < 1.5 * rows else 1].any():
            rare.append(f"{names[first]}:{names[second]}")
    notes = [note for note in relaxations if any(_mentions(note, name) for name in rare)]
    alone = [term.name for term in study.labels.terms if 0 < unusual[list(term.columns)].sum() < LEAST_ROWS]
    return RareLevels(tuple(dict.fromkeys(rare)), tuple(notes), tuple(alone), tuple(siblings))


def _rarest(counts: dict[str, int]) -> list[str]:
    """A factor's rare levels, and the next smallest if they have too few rows in all: their sum is known."""
    levels = sorted((name for name in counts if counts[name]), key=counts.__getitem__)
    rare = sum(counts[name] < LEAST_ROWS for name in levels)
    return levels[: rare + (0 < sum(counts[name] for name in levels[:rare]) < LEAST_ROWS)]


def _mentions(note: str, feature: str) -> bool:
    return bool(re.search(rf"(?<!\w){re.escape(feature)}(?!\w)", note))


def _made_of(names: Iterable[str], features: Sequence[str]) -> Array:
    pattern = re.compile(rf"(?:^|:)(?:{'|'.join(map(re.escape, features))})(?:$|[:^]| with | gap at )")
    return np.array([bool(features and pattern.search(name)) for name in names], bool)
