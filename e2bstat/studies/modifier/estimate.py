"""The surface and its covariance, from the weights and the outcome model of the population's curve."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from e2bstat.curves.family import Family
from e2bstat.curves.interface import Curve, Regression
from e2bstat.curves.regression import regress
from e2bstat.curves.scoring import FisherScoring
from e2bstat.inference.covariance import Covariance
from e2bstat.inference.departures import departures
from e2bstat.inference.estimate import LINKS, CurveEstimate
from e2bstat.inference.links import on_link
from e2bstat.inference.surface import Surface, SurfaceEstimate
from e2bstat.records.options import FitOptions
from e2bstat.rows.blocks import Array
from e2bstat.rows.dose import Dose
from e2bstat.studies.modifier.departures import modification_contrasts
from e2bstat.studies.modifier.priors import SurfaceModel
from e2bstat.studies.modifier.rows import SurfaceRows
from e2bstat.studies.modifier.settings import SETTINGS
from e2bstat.studies.modifier.smoother import tune
from e2bstat.studies.modifier.steps import modifier_name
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
            link = "log" if on_link(overall, basis.sites, "identity")[0].min() > 0 else link
        family, start = LINKS[link], basis.interpolation @ on_link(overall, basis.sites, link)[0]
        rows = task.study.rows.derive(lambda block: replace(block, dose=np.asarray(block.modifier)))
        modifier = Dose.of(rows, modifier_name(task.study))
        return cls(task, SurfaceModel.of(task.dose, task.curve, start, modifier), family, start)

    @property
    def curve(self) -> Curve:
        """As the shared fit reads it: a surface is always smoothed, and has no local coefficients."""
        return replace(self.task.curve, tune=partial(tune, self.model), parametric=True)

    def fit(self, weighting: Weighting) -> tuple[SurfaceRows, Regression]:
        _, (smooth, _) = self.model.factors[1].kernels()
        basis, family = self.model.basis, self.family
        data = SurfaceRows.fit(weighting.rows, basis, weighting.adjustment, smooth)
        if family.link_name != "identity":
            data = replace(data, start=(family.link_name, self._first_step(data) - data.level(family)))
        return data, regress(data, self.curve, family)

    def _first_step(self, data: SurfaceRows) -> Array:
        """From the population's curve, by a ridge regression on the terms that have the modifier."""
        basis, count = self.model.basis, len(self.start)
        start = np.pad(self.start, (0, basis.size - count))
        gram, score = data.score(self.family, start)
        ridge = SETTINGS.ridge_rows * basis.level @ gram @ basis.level / len(data.rows)
        change = np.linalg.solve(gram[count:, count:] + ridge * np.eye(basis.size - count), score[count:])
        scoring = FisherScoring(start, self.family.longest_step, 1)
        scoring.advance(change := np.pad(change, (count, 0)), basis.largest(change))
        return scoring.values

    def surface(self, fitted: Regression) -> Surface:
        curve, shown = self.task.curve, self.task.curve.parameters
        ceiling = None if curve.parametric else self.task.outcome.ceiling
        link = self.family.link_name
        basis = replace(self.model.basis, dose=curve.basis.plain)
        return Surface(basis, fitted.coefficients, link, shown.basis, shown.matrix, ceiling)

    def reported(self, data: SurfaceRows, fitted: Regression, covariance: Covariance) -> SurfaceEstimate:
        curve, size = self.task.curve, self.task.curve.basis.size
        gram = data.gram[:size, :size] / len(data.rows)
        tested = (
            departures(curve.basis, self.task.dose, gram, degree, curve.parametric) for degree in (0, 1)
        )
        flat, linear = (directions.T @ gram @ curve.basis.interpolation for directions in tested)
        tests = modification_contrasts(self.model, data, fitted, covariance)
        return SurfaceEstimate(
            self.surface(fitted), covariance.parts, fitted.edf, *tests, curve.basis.sites, flat, linear
        )
