"""Weights under fixed effects. A unit sees few doses, so they balance the dose's variation within units."""

from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any

import numpy as np

from e2bstat.curves.family import FAMILIES
from e2bstat.curves.polynomial import linear
from e2bstat.outcome.adjustment import Adjustment
from e2bstat.outcome.fixed_effects import fit_with_effects
from e2bstat.records.options import FitOptions
from e2bstat.rows.blocks import Array, Block, Rows
from e2bstat.rows.dose import Dose
from e2bstat.studies.fixed_effects.panel import Demeaning, Panel, in_memory
from e2bstat.studies.fixed_effects.profile import Profile
from e2bstat.studies.fixed_effects.projected import project
from e2bstat.studies.fixed_effects.rows import PanelRows, panel_rows
from e2bstat.studies.interface import balanced, with_outcome_model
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


def weighted_within(task: Task, options: FitOptions) -> tuple[Weighting, PanelRows]:
    """Project the study, let the method balance that, and give the weights back to the rows."""
    study, family = task.study, FAMILIES[str(options.family)]
    panel = Panel.of(study, family)
    within, modelled = panel.within(study), cache(partial(_modelled, task, panel))
    dose = Dose.of(within.rows, study.labels.dose)
    # Small moves about each unit's own dose show the curve's slope, so the weights are trained for a line.
    projected = replace(task.on(within), dose=dose, curve=linear(dose, 1))
    projected = replace(projected, model_outcome=lambda rows: project(rows, *modelled(), panel, dose))
    weighted = balanced(projected, options)

    rows, adjustment = modelled() if weighted.adjustment else (study.rows, None)
    task = replace(task, model_outcome=lambda _: modelled())
    weighting = with_outcome_model(Weighting(rows, adjustment=adjustment), task, options)
    whole = in_memory(weighted.rows).whole
    weights: dict[str, Any] = {"weights": whole.weights, "log_base_weights": whole.log_base_weights}
    weighting = replace(
        weighted,
        rows=(rows := in_memory(weighting.rows).with_columns(**weights)),
        equations=weighted.equations and WithinEquations(weighted.equations, panel.demeaning),
        adjustment=weighting.adjustment,
        within=replace(within, rows=in_memory(within.rows).with_columns(**weights)),
        absorbed=panel.absorbed,
    )
    if METHODS[options.method].supplied:
        # Such weights were not made for the variation within units, so they bear on the effects too.
        rows = rows.with_columns(survey_weights=whole.weights)
        panel = Panel.of(replace(study, rows=rows), family)
    return weighting, panel_rows(rows, panel, task.curve.basis, weighting.adjustment)


def _modelled(task: Task, panel: Panel) -> tuple[Rows, Adjustment]:
    """The one fit of the outcome model. Where it is not subtracted, the effects still take part of it."""
    rows, family = in_memory(task.study.rows), panel.family
    fitted, posterior = fit_with_effects(rows, panel.to_model(rows), task.dose, family)
    fitted, adjustment = task.model_outcome(fitted, posterior=posterior)
    rows = in_memory(fitted)
    if adjustment.removes:
        return rows, adjustment
    whole, model = replace(rows.whole, offset=np.zeros(len(rows))), adjustment.model
    # What is left is the gap between the model's means and those of its average curve with effects refitted.
    plain = Profile(whole, panel.effects, model.basis, family).at(adjustment.curve).linear_predictor(whole)
    left = model.at(whole, model.basis.doses_of(whole)) - family.mean(plain)
    return rows.with_columns(subtracted=whole.confounding - left), adjustment
