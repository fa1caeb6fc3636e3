"""The steps of a fit that fixed effects change."""

from collections.abc import Collection
from dataclasses import replace

from e2bstat.curves import curve_of
from e2bstat.curves.family import FAMILIES, Family
from e2bstat.curves.interface import Regression
from e2bstat.curves.projection import FixedEffects
from e2bstat.curves.weighted_rows import WeightedRows
from e2bstat.inference.covariance import Covariance
from e2bstat.inputs.study import Study
from e2bstat.records.fit import Fit
from e2bstat.records.options import FitOptions
from e2bstat.rows.blocks import MemoryRows, Rows
from e2bstat.rows.keys import hold
from e2bstat.studies.fixed_effects.clusters import with_default_clusters
from e2bstat.studies.fixed_effects.link import with_link
from e2bstat.studies.fixed_effects.panel import Panel, net_outcome, whole_of
from e2bstat.studies.fixed_effects.refusals import refuse_conflicts
from e2bstat.studies.fixed_effects.scale import closest_curve, straight_mean
from e2bstat.studies.fixed_effects.weights import weighted_within
from e2bstat.studies.fixed_effects.words import PanelWords
from e2bstat.studies.interface import StudyKind
from e2bstat.studies.sample import Sample
from e2bstat.weights.interface import Task, Weighting


class Panels(StudyKind):
    words = PanelWords

    def check(self, options: FitOptions, given: Collection[str]) -> FitOptions:
        options = super().check(options, given)
        refuse_conflicts(options, given)
        return options

    def prepare(self, sample: Sample, options: FitOptions) -> tuple[Sample, FitOptions]:
        return with_default_clusters(*super().prepare(sample, options))

    def settle(self, study: Study, options: FitOptions) -> FitOptions:
        options = with_link(study, super().settle(study, options))
        if study.has_base_weights and not len(Panel.of(study, FAMILIES[str(options.family)]).demeaning.kept):
            raise ValueError(
                "base_weights has no effect: the fixed effects leave no confounder to balance. Remove it."
            )
        return options

    def hold(self, study: Study) -> tuple[Rows, Rows]:
        """A draw follows the rows' values, which must not include what the effects absorb."""
        whole = whole_of(study.rows)
        assert whole.absorbed is not None
        net, _ = hold(MemoryRows(replace(whole, outcome=net_outcome(FixedEffects(whole.absorbed), whole))))
        assert isinstance(net, MemoryRows)
        return (rows := replace(net, whole=replace(whole, keys=net.whole.keys))), rows

    def weigh(self, task: Task, options: FitOptions) -> tuple[Weighting, WeightedRows]:
        return weighted_within(task, options)

    def small_sample(self, study: Study, family: Family, slopes: int) -> float:
        return Panel.of(study, family).small_sample(whole_of(study.rows), study.design, slopes)

    def report(
        self, fit: Fit, task: Task, asked: FitOptions, fitted: Regression, covariance: Covariance
    ) -> Fit:
        """On the outcome's scale, if it was `with_link` that chose the log."""
        if asked.family is None and fitted.family.link_name == "log":
            fit = replace(fit, curve=replace(fit.curve, linear=straight_mean(fit, task, fitted, covariance)))
        if fit.analysis.parametric and task.curve.is_spline:
            curve, family = curve_of(task.dose, asked.curve), FAMILIES[asked.family or "gaussian"]
            fit = closest_curve(fit, curve, task.dose, family)
        return super().report(fit, task, asked, fitted, covariance)
