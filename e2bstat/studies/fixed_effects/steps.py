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
from e2bstat.learn.options import Training
from e2bstat.records.fit import Fit
from e2bstat.records.options import FitOptions
from e2bstat.rows.blocks import MemoryRows, Rows
from e2bstat.rows.keys import hold
from e2bstat.studies.fixed_effects.clusters import with_default_clusters
from e2bstat.studies.fixed_effects.link import closest_curve, straight_mean, with_link
from e2bstat.studies.fixed_effects.panel import Panel, net_outcome, whole_of
from e2bstat.studies.fixed_effects.weights import weighted_within
from e2bstat.studies.fixed_effects.words import PanelWords
from e2bstat.studies.interface import StudyKind
from e2bstat.studies.sample import Sample
from e2bstat.weights.interface import Task, Weighting


class Panels(StudyKind):
    words = PanelWords

    def check(self, options: FitOptions, given: Collection[str]) -> FitOptions:
        options = super().check(options, given)
        _refuse_conflicts(options, given)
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


def _refuse_conflicts(options: FitOptions, given: Collection[str]) -> None:
    if "fitted balance" in given:
        raise ValueError(
            "A fitted balance as method cannot be combined with fixed effects, since it does not balance "
            'the variation within them. Use method="entropy", which does.'
        )
    if options.cov_type == "bootstrap" and "groups" not in given:
        raise ValueError(
            "A bootstrap of single rows cannot be combined with fixed effects, which tie a unit's rows "
            "together. Resample the units, by giving them as the groups."
        )
    training = options.training or Training()
    conflicts = [
        (
            "event" in given,
            "A censored outcome (event, or Surv)",
            "Split the follow-up into rows, and fit its rate with exposure.",
        ),
        (
            options.family == "binomial",
            'family="binomial"',
            'Effects from a few rows each bias log odds. Use "gaussian" for risk differences, or '
            '"poisson" for risk ratios.',
        ),
        (options.curve.kind == "local", 'The curve "local"', "Use the spline, s(a)."),
        (options.outcome_model is not None, "outcome_model", "Leave it out to use the built-in model."),
        (options.balance.moments > 1, "moments above 1", "Add the powers as confounders, as in I(x^2)."),
        (options.balance.interactions, "interactions", "Add the products as confounders, as in x1:x2."),
        (
            callable(training.features) or callable(training.responses),
            "A function in training",
            "It would see the data less their fixed effects. Use the built-in features and responses.",
        ),
    ]
    for found, option, advice in conflicts:
        if found:
            raise ValueError(f"{option} cannot be combined with fixed effects. {advice}")
