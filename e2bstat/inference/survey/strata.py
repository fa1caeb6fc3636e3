"""Stratified multistage sampling, and the linearised variance of a total under it.

A stratum with n units, a sampling fraction f and totals t of the influence values adds
(1 − f) n / (n − 1) [Σ t t' − (Σ t)(Σ t)' / n].
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from e2bstat.inputs.columns import Factor
from e2bstat.inputs.messages import counted, listing, shown, spelt
from e2bstat.inputs.text import level_name
from e2bstat.rows.blocks import Array, Block, Rows
from e2bstat.rows.design import Totals, group_totals, sum_by_group

# What to do with a stratum of one unit, by the names of R's survey.
LONELY = {
    "fail": "",
    "adjust": "measured from the overall mean",
    "average": "given the other strata's mean variance",
    "certainty": "given no variance",
}
# As survey.adjust.domain.lonely: these also apply where only one of a stratum's units has analysed rows.
LONELY |= {f"{name}-domain": LONELY[name] for name in ("adjust", "average")}
_CENSUS = 1 - 1e-7  # a sampling fraction from which a stratum counts as fully enumerated


@dataclass(frozen=True)
class Stage:
    """One stage of sampling, over all the rows of the survey."""

    strata: Factor
    units: Array | None  # codes that no two strata share; None where rows were drawn one by one
    drawn: Array  # by stratum: its units in the whole survey
    fractions: Array  # by stratum: the share of the population's units that were drawn

    @classmethod
    def of(cls, strata: Factor, units: Array | None, fpc: Array | None, drawn: Array | None) -> "Stage":
        """The stage from one value for each row. `drawn` is needed only if rows were cut from the survey."""
        units = None if units is None else pd.factorize(units * len(strata.levels) + strata.codes)[0]
        if drawn is None:
            of_units = strata.codes if units is None else _by_code(units, strata.codes)
            drawn = np.bincount(of_units, minlength=len(strata.levels))
        else:
            drawn = _by_code(strata.codes, drawn)
        fractions = np.zeros(len(drawn)) if fpc is None else _fractions(fpc, strata, drawn)
        return cls(strata, units, drawn, fractions)


@dataclass(frozen=True)
class StageVariance:
    """What one stage adds to a variance. Only strata and units that have analysed rows are numbered."""

    strata: Array  # by row
    units: Array | None  # by row
    drawn: Array  # by stratum; those of its units that have no analysed rows count as totals of zero
    scales: Array  # by stratum: (1 − f) n / (n − 1), times the earlier stages' sampling fractions
    lone_units: int
    codes: tuple[Array, Array]  # of the units and of the strata, in the whole survey

    def sums(self, rows: Rows, influence: Callable[[Block], Array], *, squared: bool) -> tuple[Array, Array]:
        """The units' scaled totals t, or if `squared` Σ t t'; and each stratum's Σ t / √n."""
        roots = np.sqrt(self.scales)

        def parts(block: Block) -> tuple[Any, Any]:
            strata = self.strata[block.places]
            values = influence(block) * roots[strata, None]
            if self.units is None:
                return values.T @ values if squared else values, sum_by_group(values, strata)
            return sum_by_group(values, self.units[block.places]), sum_by_group(values, strata)

        of_units, of_strata = map(list, zip(*rows.map(parts), strict=True))
        centres = group_totals(of_strata) / np.sqrt(self.drawn)[:, None]
        if self.units is None:
            return np.sum(of_units, axis=0) if squared else np.vstack(of_units), centres
        totals = group_totals(of_units)
        return totals.T @ totals if squared else totals, centres


@dataclass(frozen=True)
class Stratified:
    """A `Survey` of strata and units."""

    stages: tuple[StageVariance, ...]
    df: float
    wording: str

    def covariance(self, rows: Rows, influence: Callable[[Block], Array]) -> Array:
        parts = (stage.sums(rows, influence, squared=True) for stage in self.stages)
        return np.sum([squares - centres.T @ centres for squares, centres in parts], axis=0)

    def totals(self, rows: Rows, influence: Callable[[Block], Array]) -> Totals:
        values = [part for stage in self.stages for part in stage.sums(rows, influence, squared=False)]
        codes = [part for stage in self.stages for part in stage.codes]
        # Units get even keys and are added. Strata get odd keys and are subtracted.
        keys = np.concatenate([part * len(codes) + index for index, part in enumerate(codes)])
        return Totals(keys, np.vstack(values), np.where(keys % 2, -1.0, 1.0))

    @classmethod
    def of(cls, stages: Sequence[Stage], kept: Array, weights: Array, lonely: str) -> "Stratified":
        """The design for the domain of the survey's rows at `kept`, which have these sampling weights."""
        variances: list[StageVariance] = []
        earlier_fractions = np.ones(len(kept))
        for stage in stages:
            rule = lonely.removesuffix("-domain") if variances else lonely
            variances.append(_stage_variance(stage, kept, earlier_fractions, rule))
            # A later stage's variance is already in the earlier one's, except for the share that fpc removed.
            earlier_fractions = earlier_fractions * stage.fractions[stage.strata.codes[kept]]
        first, positive = variances[0], weights > 0
        units = int(positive.sum()) if first.units is None else len(pd.unique(first.units[positive]))
        strata = len(pd.unique(first.strata[positive]))
        if units <= strata:
            raise ValueError(
                f"The rows analysed lie in {counted(units, 'sampling unit')}, no two of them in one stratum, "
                "which leaves no degrees of freedom. Analyse more rows, or merge strata."
            )
        if not any(variance.scales.any() for variance in variances):
            raise ValueError("fpc says that every unit was drawn, so nothing is sampled. Leave fpc out.")
        wording = counted(units, "sampling unit") + (f" in {strata:,} strata" if strata > 1 else "")
        if len(stages) > 1:
            wording += f" and {counted(len(stages) - 1, 'later stage')}"
        if stages[0].fractions.any():
            wording += ", with a finite population correction"
        if lone_units := sum(variance.lone_units for variance in variances):
            wording += f", with {counted(lone_units, 'unit')} alone in a stratum and {LONELY[lonely]}"
        return cls(tuple(variances), float(units - strata), wording)


def _stage_variance(stage: Stage, kept: Array, earlier_fractions: Array, lonely: str) -> StageVariance:
    """One stage for the rows at `kept`, with the rule `lonely` applied to strata of one unit."""
    strata, present = pd.factorize(stage.strata.codes[kept])
    drawn, fractions = stage.drawn[present], stage.fractions[present]
    shares = _by_code(strata, earlier_fractions) * np.where(fractions < _CENSUS, 1 - fractions, 0.0)
    units, unit_codes = (None, kept) if stage.units is None else pd.factorize(stage.units[kept])
    analysed = np.bincount(strata if units is None else _by_code(units, strata))
    alone = ((analysed if lonely.endswith("-domain") else drawn) < 2) & (shares > 0)
    if alone.any() and lonely == "fail":
        names = listing([shown(level_name(level)) for level in stage.strata.levels[present[alone]]], 5)
        which = f"The stratum {names} has" if alone.sum() == 1 else f"The strata {names} each have"
        setting = spelt("cov_kwds['lonely'] to 'adjust'", r='options(survey.lonely.psu = "adjust")')
        raise ValueError(
            f"{which} only one sampling unit, from which no variance can be estimated. Merge such a stratum "
            f"with a similar one, or set {setting}. If you have cut rows from the data, pass them all and "
            "choose with subset."
        )
    scales = shares * drawn / np.maximum(drawn - 1, 1)
    if lonely.startswith("adjust"):
        drawn = np.where(alone, np.inf, drawn)  # centres them on the overall mean, which is zero
    elif lonely.startswith("average"):
        scales *= ~alone * len(alone) / max(np.sum(~alone), 1)
    codes = unit_codes, present.astype(np.int64)
    return StageVariance(strata, units, drawn, scales, int(alone.sum()), codes)


def _fractions(fpc: Array, strata: Factor, drawn: Array) -> Array:
    """Each stratum's sampling fraction. As in R's survey, `fpc` holds that or the population's size."""
    if not (fpc >= 0).all():
        raise ValueError(
            f"fpc is negative or missing in {counted(int(np.sum(~(fpc >= 0))), 'row')}. Give each row the "
            "number of units in its stratum's population, or the share of them that was drawn."
        )
    values = _by_code(strata.codes, fpc)
    if not (same := np.isclose(fpc, values[strata.codes], rtol=1e-6, atol=0)).all():
        row = int(np.argmin(same))
        code = strata.codes[row]
        raise ValueError(
            f"fpc is both {fpc[row]:g} and {values[code]:g} in the stratum "
            f"{shown(level_name(strata.levels[code]))}. Give one value to all the rows of a stratum."
        )
    if values.max() <= 1:
        return values
    if (short := values < drawn * _CENSUS).any():
        code = int(np.argmax(short))
        raise ValueError(
            f"fpc gives the stratum {shown(level_name(strata.levels[code]))} a population of "
            f"{values[code]:g} units, but {drawn[code]:,.0f} were drawn. Give every stratum its population, "
            "or every stratum the share that was drawn."
        )
    return drawn / values


def _by_code(codes: Array, values: Array) -> Array:
    """The value that goes with each code, from rows that repeat it."""
    table = np.zeros(codes.max() + 1, values.dtype)
    table[codes] = values
    return table
