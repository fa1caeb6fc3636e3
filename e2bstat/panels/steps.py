"""The steps of a fit that fixed effects change: the outcome model, the weights and the curve's equations."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from e2bstat.curves.absorbed import AbsorbedRows
from e2bstat.curves.family import FAMILIES, Family
from e2bstat.curves.regression import WeightedRows
from e2bstat.data.fixed_effects import FixedEffects
from e2bstat.data.formula.terms import CurveOptions
from e2bstat.data.keys import hold
from e2bstat.data.rows import Array, Block, MemoryRows, Rows
from e2bstat.data.study import Study
from e2bstat.data.within import Panel, net_outcome, whole_of
from e2bstat.outcome.absorbed import adjust_within, with_uncertainty
from e2bstat.outcome.adjustment import Adjustment
from e2bstat.specification import FitOptions
from e2bstat.weights import METHODS
from e2bstat.weights.interface import Task, Weighting
from e2bstat.weights.within import carried_back


def held_rows(study: Study) -> Rows:
    """With a draw at hand. It follows the rows' values, which must not include what fixed effects absorb."""
    if "absorb" not in study.roles:
        return hold(study.rows)
    whole = whole_of(study.rows)
    assert whole.absorbed is not None
    net = hold(MemoryRows(replace(whole, outcome=net_outcome(FixedEffects(whole.absorbed), whole))))
    assert isinstance(net, MemoryRows)
    return replace(net, whole=whole)


def refuse_idle_base_weights(study: Study, options: FitOptions) -> None:
    """For the user's own model alone: a refit may leave out the last confounder."""
    if "absorb" not in study.roles or not study.has_base_weights:
        return
    if not len(Panel.of(study, counts=options.family == "poisson").demeaning.kept):
        raise ValueError(
            "base_weights has no effect: the fixed effects leave no confounder to balance. Remove it."
        )


def weighted_within(
    task: Task, options: FitOptions, weigh: Callable[[Study, FitOptions], Weighting]
) -> tuple[Weighting, AbsorbedRows]:
    """`weigh` runs the method on a study that has no fixed effects."""
    study, family = task.study, FAMILIES[str(options.family)]
    counts = family.link_name == "log"
    panel, rows, adjustment = Panel.of(study, counts=counts), study.rows, None
    within = panel.within(study, _left_within(whole_of(rows), panel, family))
    # Small moves about each unit's own dose show the curve's slope, so that is what the weights are for.
    found = weigh(within, replace(options, curve=CurveOptions("linear"), family="gaussian"))
    if study.labels.terms and (options.doubly_robust or found.adjustment is not None):
        rows, adjustment = adjust_within(rows, panel, task.dose, family)
    weighting = replace(carried_back(found, within, rows, panel), adjustment=adjustment)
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


def for_residuals(data: WeightedRows, fixed: bool) -> WeightedRows:
    """Confounding that was found counts as imbalance, and not again as noise, unless the model is `fixed`."""
    return data.unconfounded or data if isinstance(data, AbsorbedRows) and not fixed else data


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
    linked = panel.effects.indicators @ table
    residuals = (whole.outcome - family.mean(linked)) / np.sqrt(family.slope(linked))
    return np.where(panel.informative, residuals, 0.0)
