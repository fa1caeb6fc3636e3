"""Weights under fixed effects. A unit sees few doses, so they balance the dose's variation within units."""

from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np

from e2bstat.curves.family import FAMILIES, Family
from e2bstat.inputs.formula.curves import CurveOptions
from e2bstat.inputs.study import Study
from e2bstat.outcome.adjustment import Adjustment
from e2bstat.records.options import FitOptions
from e2bstat.rows.blocks import Array, Block, MemoryRows, Rows
from e2bstat.studies.fixed_effects.adjustment import adjust_within, with_uncertainty
from e2bstat.studies.fixed_effects.curve import AbsorbedRows
from e2bstat.studies.fixed_effects.panel import Demeaning, Panel, whole_of
from e2bstat.studies.interface import Weigh
from e2bstat.weights import METHODS
from e2bstat.weights.equations import WeightEquations
from e2bstat.weights.interface import Task, Weighting


@dataclass(frozen=True)
class WithinEquations:
    """A method's equations, for rows that still have their fixed effects."""

    equations: WeightEquations
    demeaning: Demeaning

    @property
    def jacobian(self) -> Array:
        return self.equations.jacobian

    def scores(self, block: Block) -> Array:
        return self.equations.scores(self.demeaning(block))

    def log_weight_gradient(self, block: Block) -> Array:
        return self.equations.log_weight_gradient(self.demeaning(block))


def weighted_within(task: Task, options: FitOptions, weigh: Weigh) -> tuple[Weighting, AbsorbedRows]:
    """`weigh` runs the method on a study that has no fixed effects."""
    study, family = task.study, FAMILIES[str(options.family)]
    counts = family.link_name == "log"
    panel, rows, adjustment = Panel.of(study, counts=counts), study.rows, task.adjustment
    within = panel.within(study, _left_within(whole_of(rows), panel, family))
    modelled = cache(partial(adjust_within, rows, panel, task.dose, family))

    def residuals() -> tuple[Block, Array]:
        fitted, model = whole_of(modelled()[0]), modelled()[1].model
        left = _pearson(fitted, model.linked(fitted, model.basis.doses_of(fitted)), panel, family)
        return whole_of(within.rows), left

    # Small moves about each unit's own dose show the curve's slope, so that is what the weights are for.
    straight = replace(options, curve=CurveOptions("linear"), family="gaussian")
    found = weigh(within, straight, residuals if options.doubly_robust else None)
    if adjustment is None and study.labels.terms and (options.doubly_robust or found.adjustment is not None):
        rows, adjustment = modelled()
    weighting = replace(_carried_back(found, within, rows, panel), adjustment=adjustment)
    rows = weighting.rows
    if METHODS[options.method].supplied:
        # Such weights were not made for the variation within units, so they bear on the effects too.
        rows = MemoryRows(replace(whole_of(rows), survey_weights=whole_of(rows).weights))
        panel = Panel.of(replace(study, rows=rows), counts=counts)
    data = AbsorbedRows(rows, task.curve.basis, removed=not study.labels.terms, panel=panel, family=family)
    if adjustment is None:
        return weighting, data
    data = with_uncertainty(data, adjustment)
    if options.doubly_robust:
        return weighting, data
    left = _left_in(data, adjustment)
    return replace(weighting, rows=left.rows, adjustment=replace(adjustment, removes=False)), left


def _left_in(removed: AbsorbedRows, adjustment: Adjustment) -> AbsorbedRows:
    """The rows with their confounding, and what it adds to the score at the outcome model's own curve."""
    whole = whole_of(removed.rows)
    left = replace(removed, rows=MemoryRows(replace(whole, subtracted=np.zeros(len(whole)))), removed=False)
    basis, own = removed.basis, adjustment.model.basis
    curve = np.linalg.lstsq(basis(own.places), own.mixed(adjustment.curve, own.places))[0]
    imbalance = np.subtract(*(each.equations(each.tangent(curve))[1] for each in (left, removed)))
    return replace(left, imbalance=imbalance, unconfounded=replace(removed, imbalance=imbalance))


def _left_within(whole: Block, panel: Panel, family: Family) -> Array:
    """The outcome less its fixed effects, in units of its noise."""
    if family.link_name == "identity":
        return np.where(panel.informative, panel.outcome, 0.0)
    table = panel.effects.fit_on(family.link_name, whole.outcome, np.zeros(len(whole)), whole.sample_weights)
    return _pearson(whole, panel.effects.indicators @ table, panel, family)


def _pearson(whole: Block, linked: Array, panel: Panel, family: Family) -> Array:
    residuals = (whole.outcome - family.mean(linked)) / np.sqrt(family.slope(linked))
    return np.where(panel.informative, residuals, 0.0)


def _carried_back(found: Weighting, within: Study, rows: Rows, panel: Panel) -> Weighting:
    """What a method `found` for the study `within` the fixed effects, on the `rows` that it came from."""
    weights, log_base_weights = whole_of(found.rows).weights, whole_of(found.rows).log_base_weights

    def weighted(some: Rows) -> MemoryRows:
        return MemoryRows(replace(whole_of(some), weights=weights, log_base_weights=log_base_weights))

    return Weighting(
        weighted(rows),
        found.equations and WithinEquations(found.equations, panel.demeaning),
        found.balanced,
        found.trained,
        within=replace(within, rows=weighted(within.rows)),
        absorbed=panel.absorbed,
    )
