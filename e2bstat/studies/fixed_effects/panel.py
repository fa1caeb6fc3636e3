"""The within transformation of a study."""

from dataclasses import dataclass, replace

import numpy as np

from e2bstat.curves.family import Family
from e2bstat.curves.projection import Absorbed, FixedEffects, Levels
from e2bstat.inference.survey.replicates import Replicates
from e2bstat.inputs.messages import counted, listing, shown
from e2bstat.inputs.study import Study, Term
from e2bstat.rows.blocks import Array, Block, MemoryRows, Rows
from e2bstat.rows.design import SamplingDesign

_NOTHING_LEFT = 1e-14  # of a column's variance: what rounding leaves of one that the effects determine


@dataclass(frozen=True, eq=False)
class Demeaning:
    """Takes the fixed effects out of a block's dose and confounders. It holds no rows."""

    levels: Levels
    centres: Array
    table: Array  # (levels, 1 + the confounders), the dose first
    steps: Array  # that each column is rounded to
    kept: Array  # the confounders that vary within the effects

    def columns(self, block: Block) -> Array:
        assert block.absorbed is not None
        values = np.column_stack([block.dose, block.confounders]) - self.centres
        values -= self.levels.sums(block.absorbed, self.table)
        return np.round(values / self.steps) * self.steps

    def dose(self, block: Block) -> Array:
        assert block.absorbed is not None
        return block.dose - self.centres[0] - self.levels.sums(block.absorbed, self.table[:, 0])

    def __call__(self, block: Block) -> Block:
        values = self.columns(block)
        dose, confounders = values[:, 0].copy(), values[:, 1:].take(self.kept, axis=1)
        return replace(block, dose=dose, confounders=confounders)


@dataclass(frozen=True, eq=False)
class Panel:
    """A study's fixed effects, and the informative rows: neither singletons nor in a level without events."""

    family: Family
    effects: FixedEffects
    demeaning: Demeaning
    informative: Array  # a mask
    parameters: int  # that the effects take from those rows
    absorbed: Absorbed
    outcome: Array  # as an outcome model sees it: where the effects add, less them

    @classmethod
    def of(cls, study: Study, family: Family) -> "Panel":
        """Refuses a dose or an outcome that the effects determine. Under the log link, they multiply."""
        counts = family.link_name == "log"
        whole, columns = whole_of(study.rows), study.roles["absorb"]
        assert whole.absorbed is not None
        effects, weights = FixedEffects(whole.absorbed), whole.sample_weights
        informative = accompanied = effects.without_singletons(weights > 0)
        if counts:
            eventless = effects.totals(weights) @ whole.outcome == 0
            informative = effects.without_singletons(accompanied & (effects.indicators @ eventless == 0))
        demeaning, dose_share = _demeaning(study.rows, effects)
        absorbed = Absorbed(
            tuple(column.name.strip() for column in columns),
            tuple(int(np.count_nonzero(np.bincount(codes, weights))) for codes in effects.codes.T),
            dose_share,
            int(np.count_nonzero(weights) - accompanied.sum()),
            int(accompanied.sum() - informative.sum()),
            counts,
        )
        outcome = whole.outcome if counts else net_outcome(effects, whole)
        # Only with Poisson's variance do many effects, each from a few counts, leave other terms unbiased.
        family = replace(family, variance=np.abs) if counts else family
        parameters = effects.parameters(informative)
        panel = cls(family, effects, demeaning, informative, parameters, absorbed, outcome)
        panel._require_variation("dose", study.labels.dose, whole.dose, weights)
        panel._require_variation("outcome", str(study.labels.outcome), whole.outcome, weights)
        if panel.parameters + 1 >= informative.sum():
            raise ValueError(
                f"The fixed effects of {listing(absorbed.names)} take {panel.parameters:,} parameters, and "
                f"only {informative.sum():,} rows share their levels. Absorb fewer or coarser factors."
            )
        return panel

    def within(self, study: Study) -> Study:
        """The study of the dose and the confounders less their fixed effects."""
        rows = in_memory(study.rows)
        whole = replace(rows.assign(self.demeaning).whole, outcome=self.outcome)
        places = {int(column): place for place, column in enumerate(self.demeaning.kept)}
        labels = study.labels
        # A factor's columns are no longer 0 and 1, so none has a reference level.
        terms = [
            Term(term.name, tuple(places[each] for each in term.columns if each in places), None, term.uses)
            for term in labels.terms
        ]
        gone = [term.name for term in terms if not term.columns]
        notes = [f"The fixed effects account for {listing(gone)} in full."] if gone else []
        return replace(
            study,
            rows=replace(rows, whole=whole),
            labels=replace(
                labels,
                columns=tuple(labels.columns[column] for column in places),
                terms=tuple(term for term in terms if term.columns),
            ),
            roles={name: columns for name, columns in study.roles.items() if name != "absorb"},
            notes=(*study.notes, *notes),
            matrix=None,
        )

    def to_model(self, rows: MemoryRows) -> Block:
        """What an outcome model is fitted to: only the informative rows have weight."""
        whole, weights = rows.whole, rows.whole.sample_weights * self.informative
        dispersion = whole.per_time(np.ones(len(whole))) if self.absorbed.multiply else whole.dispersion
        return replace(whole, outcome=self.outcome, survey_weights=weights, dispersion=dispersion)

    def small_sample(self, whole: Block, design: SamplingDesign, slopes: int) -> float:
        """The factor on the variance, as in fixest: effects that are nested in clusters cost nothing."""
        count, spent = int(self.informative.sum()), self.parameters + slopes
        if (clusters := _clusters(whole, design)) is None:
            return count / max(count - spent, 1)
        ways = [each for each in (clusters, whole.second_clusters) if each is not None]
        within = np.any([self.effects.nested(each, self.informative) for each in ways], axis=0)
        nested = self.effects.parameters(self.informative, within)
        factor = (count - 1) / max(count - spent + max(nested - 1, 0), 1)
        if design.clusters is None or design.survey is not None:
            return factor
        used = max(min(len(np.unique(each[self.informative])) for each in ways), 2)
        return factor * used / (used - 1) * (design.clusters - 1) / design.clusters

    def _require_variation(self, role: str, name: str, values: Array, weights: Array) -> None:
        centred, names = values - np.average(values, weights=weights), listing(list(self.absorbed.names))
        if not self.informative.any():
            raise ValueError(
                f"No two rows can be compared within the fixed effects of {names}: "
                f"{counted(self.absorbed.alone, 'row')} have a level to themselves. Absorb a factor whose "
                "levels each have several rows."
            )
        used = weights * self.informative
        if used @ self.effects.demeaned(centred, used) ** 2 <= _NOTHING_LEFT * (weights @ centred**2):
            among = ", where there are events" * bool(self.absorbed.eventless)
            raise ValueError(
                f"The {role} {shown(name)} never varies within the fixed effects of {names}{among}, so they "
                "absorb all of it. Leave out the factor that fixes it, and use that as the clusters of the "
                "standard errors."
            )


def in_memory(rows: Rows) -> MemoryRows:
    """Fixed effects join rows across blocks, so they need all the rows at once."""
    assert isinstance(rows, MemoryRows)
    return rows


def whole_of(rows: Rows) -> Block:
    return in_memory(rows).whole


def _clusters(whole: Block, design: SamplingDesign) -> Array | None:
    """Replicate weights hide the sampling units, but treat all the rows of one alike."""
    if not isinstance(replicates := design.survey, Replicates):
        return None if design.clusters is None else whole.clusters
    mixture = np.cos(np.arange(len(replicates.scales))) / replicates.means
    return np.round(mixture @ replicates.at(whole) * replicates.inverse[whole.places], 3)


def net_outcome(effects: FixedEffects, whole: Block) -> Array:
    """The outcome less effects that add, to six digits, so that a level's constant changes no bit of it."""
    values, weights = whole.outcome, whole.sample_weights
    for _ in range(2):  # the solver's error goes with the size of the effects, and a second pass removes it
        values = effects.demeaned(values - np.average(values, weights=weights), weights)
    step = 2**10 * _steps(np.sqrt(np.average(values**2, weights=weights)))
    return np.round(values / step) * step


def _demeaning(rows: Rows, effects: FixedEffects) -> tuple[Demeaning, float]:
    """With the share of the dose's variance that it leaves."""
    whole = whole_of(rows)
    weights = whole.sample_weights
    totals, columns = effects.totals(weights), [whole.dose, *whole.confounders.T]
    centres = np.array([np.average(column, weights=weights) for column in columns])
    pairs = list(zip(columns, centres, strict=True))
    before = np.array([weights @ (column - centre) ** 2 for column, centre in pairs])
    sums = np.column_stack([totals @ (column - centre) for column, centre in pairs])
    table = effects.solve(sums, weights, before)
    steps = _steps(np.sqrt(before / len(rows)) + 1e-6 * np.abs(centres))
    demeaning = Demeaning(effects.levels, centres, table, steps, np.empty(0, int))
    (after,) = rows.sum(lambda block: (block.sample_weights @ demeaning.columns(block) ** 2,))
    kept = np.flatnonzero(after[1:] > _NOTHING_LEFT * before[1:])
    return replace(demeaning, kept=kept), float(after[0] / before[0])


def _steps(sizes: Array) -> Array:
    """Powers of two. Rounding to them restores the ties and zeros, and hides the order of the sums."""
    return np.ldexp(1.0, np.frexp(sizes)[1] - 30)
