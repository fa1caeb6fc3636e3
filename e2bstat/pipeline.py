"""One dose-response fit, from a study to a curve with its covariance."""

from dataclasses import replace
from functools import partial

import numpy as np

from e2bstat.curves import curve_of
from e2bstat.curves.basis import Basis
from e2bstat.curves.family import FAMILIES, Family
from e2bstat.curves.interface import Regression
from e2bstat.curves.regression import regress
from e2bstat.curves.scale import below_ceiling, model_family, regress_in_range
from e2bstat.curves.weighted_rows import WeightedRows
from e2bstat.description import describe
from e2bstat.inference.bootstrap import Bootstrap, resample
from e2bstat.inference.covariance import Covariance, from_replicates, sandwich
from e2bstat.inference.departures import shape_contrasts
from e2bstat.inference.estimate import CurveEstimate
from e2bstat.inference.replication import refitted
from e2bstat.inference.wording import of_bootstrap
from e2bstat.inputs.formula.curves import CurveOptions
from e2bstat.inputs.study import Study
from e2bstat.outcome.adjustment import adjust
from e2bstat.records.fit import Fit
from e2bstat.records.options import FitOptions
from e2bstat.rows.blocks import Array
from e2bstat.rows.dose import Dose
from e2bstat.rows.outcome import Outcome
from e2bstat.rows.point_mass import find_shared_end
from e2bstat.rows.threads import threads_for_passes
from e2bstat.studies import kind_of
from e2bstat.studies.modifier.estimate import SurfaceTask
from e2bstat.weights import METHODS
from e2bstat.weights.interface import Task, Weighting, balance_for


@threads_for_passes()  # the matrices are small, so threads help with blocks of rows and hinder in a product
def estimate(study: Study, options: FitOptions) -> Fit:
    settled = kind_of(study.roles).settle(study, options)
    return carry_out(plan(study, settled), settled, options)


def carry_out(task: Task, options: FitOptions, asked: FitOptions) -> Fit:
    """Weights, curve and covariance. The `options` are those `asked` for, after any that the data decide."""
    study, kind = task.study, kind_of(task.study.roles)
    weighting, data = _weighted(task, options)
    data = replace(data, start=task.start) if task.start else data
    fitted = regress_in_range(data, task.curve, task.outcome, options.family)
    if not (weighting.within or study).labels.terms:  # nothing was left to balance
        options = replace(_unweighted(options), doubly_robust=weighting.adjustment is not None)
    covariance, bootstrap = covariance_of(task, options, weighting, data, fitted)
    if bootstrap is not None:
        bootstrap = replace(bootstrap, params=(task.curve.parameters.matrix @ bootstrap.params.T).T)
    curve = _reported(task, data, fitted, covariance, FAMILIES[options.family or "gaussian"])
    shown = replace(options, family=asked.family, curve=asked.curve)
    analysis = describe(study, task.outcome, shown, weighting, task.curve.parameters.names, bootstrap)
    totals = partial(covariance.totals, task.curve.parameters.matrix) if covariance.totals else None
    fit = Fit(study, analysis, weighting, curve, partial(_refit, options), bootstrap, totals)
    fit = replace(fit, by_route=partial(_by_route, task, asked, options, weighting))
    if (default := _default(options)) is not options or data.model_error is None:
        fit = replace(fit, as_default=partial(estimate, options=default))
    elif data.local:  # a panel's shifts have their own route to the outcome model's error
        fit = replace(fit, curve_loadings=data.model_error.net @ fitted.bread.T)
    return kind.report(fit, task, asked, fitted, covariance)


def plan(study: Study, options: FitOptions, *, complete: bool = True) -> Task:
    """Check the outcome, find where the doses lie, and place the curve's knots."""
    kind = kind_of(study.roles)
    rows, narrow = kind.hold(study)
    study = replace(study, rows=rows)
    outcome = kind.outcome(study, narrow)
    _check_outcome(outcome, options.family or "gaussian")
    dose = Dose.of(narrow, study.labels.dose)
    if METHODS[options.method].trains:
        dose = replace(dose, point_mass=find_shared_end(dose.sample))
    curve = curve_of(dose, options.curve)
    model = partial(
        adjust,
        dose=dose,
        family=model_family(outcome, options.family),
        estimator=options.outcome_model,
        subtract=options.doubly_robust,
        seed=options.seed,
    )
    return Task(
        kind.complete(study, dose, options) if complete else study,
        outcome,
        dose,
        curve,
        options.balance,
        options.training,
        options.doubly_robust,
        model,
        options.seed,
    )


def _check_outcome(outcome: Outcome, family_name: str) -> None:
    name, low, high, family = outcome.name, outcome.low, outcome.high, FAMILIES[family_name]
    if low == high:
        raise ValueError(f"The outcome {name} is {low:g} on every row, so it has no curve to estimate.")
    if low < family.lower or high > family.upper:
        raise ValueError(
            f'The outcome {name} runs from {low:g} to {high:g}, but family="{family_name}" needs '
            f'values from {family.lower:g} to {family.upper:g}. Recode it, or use family="gaussian".'
        )


def _weighted(task: Task, options: FitOptions) -> tuple[Weighting, WeightedRows]:
    return kind_of(task.study.roles).weigh(task, options)


def covariance_of(
    task: Task,
    options: FitOptions,
    weighting: Weighting,
    data: WeightedRows,
    fitted: Regression,
    surface: SurfaceTask | None = None,
) -> tuple[Covariance, Bootstrap | None]:
    """Of the coefficients of the task's curve, or of a `surface`; and any bootstrap replicates of them."""
    kind, method, design = kind_of(task.study.roles), METHODS[options.method], task.study.design
    curve, hc0, bootstrap = (surface or task).curve, options.cov_type == "HC0", None

    def replicate(study: Study) -> Array:
        reweighted, rows = _weighted(replace(task, study=kind.complete(study, task.dose, options)), options)
        rows, refit = surface.fit(reweighted) if surface else (rows, regress(rows, curve, fitted.family))
        return np.array([refit.coefficients, rows.score(fitted.family, fitted.coefficients)[1]])

    if options.cov_type == "bootstrap":
        replicates, failures = resample(task.study, replicate, seed=options.seed, **options.cov_kwds)
        wording = of_bootstrap(method, weighting, bootstrap := Bootstrap(replicates[:, 0], failures))
        covariance = from_replicates(replicates, curve, fitted, wording)
    else:
        refits = refitted(weighting, design, curve, data, fitted)
        covariance = refits or sandwich(method, weighting, design, curve, data, fitted, fixed=hc0)
    return covariance if hc0 else kind.widen(covariance, replace(task, curve=curve), data, fitted), bootstrap


def _reported(
    task: Task, data: WeightedRows, fitted: Regression, covariance: Covariance, asked: Family
) -> CurveEstimate:
    """The curve in the parameters that users see, and the contrasts that test its shape as `asked`."""
    flat, linear = shape_contrasts(task.dose, task.curve, data, fitted, covariance, asked)
    shown = task.curve.parameters
    return CurveEstimate(
        basis=shown.basis,
        params=_shown_params(task, fitted),
        parts=tuple(part.mapped(shown.matrix) for part in covariance.parts),
        df=task.study.design.df,
        effective_df=fitted.edf,
        flat=flat,
        linear=linear,
        support=task.dose.support,
        link=fitted.family.link_name,
    )


@threads_for_passes()
def _refit(options: FitOptions, study: Study) -> tuple[Basis, Array, str]:
    """The curve that `estimate` would give, without the work for its covariance."""
    options = options_for_refit(study, options)
    task = plan(study, options)
    fitted = regress_in_range(_weighted(task, options)[1], task.curve, task.outcome, options.family)
    return task.curve.parameters.basis, _shown_params(task, fitted), fitted.family.link_name


@threads_for_passes()
def _by_route(task: Task, asked: FitOptions, settled: FitOptions, weighting: Weighting, route: str) -> Fit:
    """The same curve "unadjusted", or by "entropy weights" or the "outcome model" alone, with a sandwich."""
    study, modelled = task.study, route == "outcome model" and bool(task.study.labels.terms)

    def routed(options: FitOptions) -> FitOptions:
        return replace(
            options,
            method="entropy" if route == "entropy weights" and study.labels.terms else "none",
            doubly_robust=modelled,
            outcome_model=options.outcome_model if modelled else None,
            training=None,
            cov_type="HC0" if options.cov_type == "HC0" else "default",
        )

    if not modelled or weighting.adjustment is None:
        return estimate(study, routed(asked))
    rows, adjustment = weighting.rows, weighting.adjustment
    if not settled.doubly_robust:
        rows, adjustment = adjustment.subtracting(rows)
    known = replace(task, study=replace(study, rows=rows), adjustment=adjustment, weighting=None)
    return carry_out(known, routed(settled), routed(asked))


def _shown_params(task: Task, fitted: Regression) -> Array:
    return task.curve.parameters.matrix @ below_ceiling(fitted, task.curve, task.outcome)


def options_for_refit(study: Study, options: FitOptions) -> FitOptions:
    """Only the point estimate is wanted, so no bootstrap. With no confounder left there is no adjustment."""
    options = replace(options, balance=balance_for(study, options.balance), cov_type="default", cov_kwds={})
    return options if study.labels.terms else _unweighted(options)


def _default(options: FitOptions) -> FitOptions:
    """With the default's weights, curve and intervals. The same object if it has them."""
    trained, spline = METHODS[options.method].trains and options.doubly_robust, CurveOptions("spline")
    if trained and options.curve == spline and options.cov_type not in ("HC0", "bootstrap"):
        return options
    return replace(
        options,
        method=FitOptions.method,
        curve=spline,
        doubly_robust=True,
        training=options.training if trained else None,
        cov_type="default",
        cov_kwds={},
    )


def _unweighted(options: FitOptions) -> FitOptions:
    method = options.method if METHODS[options.method].supplied else "none"
    return replace(options, method=method, doubly_robust=False, outcome_model=None, training=None)
