"""The surface and its covariance, from the weights and the outcome model of the population's curve."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from e2bstat.curves.family import Family
from e2bstat.curves.interface import Curve
from e2bstat.curves.regression import Regression
from e2bstat.inference.covariance import Covariance, sandwich
from e2bstat.inference.departures import departures
from e2bstat.inference.estimate import LINKS, CurveEstimate
from e2bstat.inference.links import on_link
from e2bstat.inference.surface import Surface, SurfaceEstimate
from e2bstat.records.options import FitOptions
from e2bstat.rows.blocks import Array
from e2bstat.rows.dose import Dose
from e2bstat.studies.modifier.departures import modification_contrasts
from e2bstat.studies.modifier.priors import SurfaceModel
from e2bstat.studies.modifier.regression import linearised_surface, regress_surface
from e2bstat.studies.modifier.rows import SurfaceRows
from e2bstat.studies.modifier.steps import modifier_name
from e2bstat.weights import METHODS
from e2bstat.weights.interface import Task, Weighting


@dataclass(frozen=True)
class SurfaceTask:
    task: Task
    model: SurfaceModel
    family: Family
    start: Array  # the population's curve

    @classmethod
    def of(
        cls, task: Task, options: FitOptions, weighting: Weighting, overall: CurveEstimate
    ) -> "SurfaceTask":
        """Without a family, a flexible surface takes the log if the outcome model did."""
        link, adjustment, basis = overall.link, weighting.adjustment, task.curve.basis
        multiplies = adjustment is not None and adjustment.posterior.model.family.link_name == "log"
        if multiplies and options.family is None and not task.curve.parametric:
            link = "log" if on_link(overall, basis.places, "identity")[0].min() > 0 else link
        family, start = LINKS[link], basis.interpolation @ on_link(overall, basis.places, link)[0]
        rows = task.study.rows.derive(lambda block: replace(block, dose=np.asarray(block.modifier)))
        modifier = Dose.of(rows, modifier_name(task.study))
        return cls(task, SurfaceModel.of(task.dose, task.curve, start, modifier), family, start)

    @property
    def curve(self) -> Curve:
        """What the covariance needs to know: a surface is always smoothed, and has no local coefficients."""
        return replace(self.task.curve, tune=self.model.shrink, parametric=True)

    def fit(self, weighting: Weighting) -> tuple[SurfaceRows, Regression]:
        _, (smooth, _) = self.model.factors[1].kernels()
        data = SurfaceRows.of(weighting.rows, self.model.basis, weighting.adjustment, smooth)
        return data, regress_surface(data, self.model, self.family, self.start)

    def covariance(self, options: FitOptions, weighting: Weighting, *found: Any) -> Covariance:
        method, design, fixed = METHODS[options.method], self.task.study.design, options.cov_type == "HC0"
        return sandwich(
            method, weighting, design, self.curve, *found, fixed=fixed, linearise=linearised_surface
        )

    def surface(self, fitted: Regression) -> Surface:
        curve, shown = self.task.curve, self.task.curve.parameters
        ceiling = None if curve.parametric else self.task.outcome.ceiling
        link = self.family.link_name
        basis = replace(self.model.basis, dose=getattr(curve.basis, "plain", curve.basis))
        return Surface(basis, fitted.coefficients, link, shown.basis, shown.matrix, ceiling)

    def reported(self, data: SurfaceRows, fitted: Regression, covariance: Covariance) -> SurfaceEstimate:
        curve, size = self.task.curve, self.task.curve.basis.size
        gram = data.gram[:size, :size] / len(data.rows)
        flat, linear = (
            departures(curve.basis, self.task.dose, gram, degree, curve.parametric).T
            @ gram
            @ curve.basis.interpolation
            for degree in (0, 1)
        )
        edf = float(np.trace(fitted.smoother.bread(fitted.gram) @ fitted.gram))
        tests = modification_contrasts(self.model, data, fitted, covariance)
        return SurfaceEstimate(
            self.surface(fitted), covariance.parts, edf, *tests, curve.basis.places, flat, linear
        )
