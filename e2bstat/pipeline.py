"""One dose-response fit, from a study to a curve with its covariance."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from e2bstat.curves import CURVES
from e2bstat.curves.basis import Basis
from e2bstat.curves.family import FAMILIES, Family
from e2bstat.curves.regression import Regression, WeightedRows, regress
from e2bstat.curves.scale import model_family, regress_in_range, within_horizon
from e2bstat.data.dose import Dose
from e2bstat.data.follow_up.horizon import settle_cause, to_horizon
from e2bstat.data.formula.terms import CurveOptions
from e2bstat.data.outcome import Outcome
from e2bstat.data.point_mass import find_shared_end
from e2bstat.data.rows import Array
from e2bstat.data.study import Study
from e2bstat.data.threads import threads_for_passes
from e2bstat.description import describe
from e2bstat.inference.absorbed import linearised_within
from e2bstat.inference.bootstrap import Bootstrap, resample
from e2bstat.inference.covariance import Covariance, from_replicates, linearised, sandwich
from e2bstat.inference.departures import shape_contrasts
from e2bstat.inference.estimate import CurveEstimate
from e2bstat.inference.hazards import with_unseen_hazard
from e2bstat.inference.replication import refitted
from e2bstat.inference.wording import of_bootstrap
from e2bstat.outcome.adjustment import adjust
from e2bstat.outcome.censoring import complete
from e2bstat.panels.link import with_link
from e2bstat.panels.scale import closest_polynomial, straight_mean
from e2bstat.panels.steps import for_residuals, held_rows, refuse_idle_base_weights, weighted_within
from e2bstat.results.fit import Fit
from e2bstat.specification import FitOptions
from e2bstat.weights import METHODS
from e2bstat.weights.interface import Task, Weighting


@threads_for_passes()  # the matrices are small, so threads help with blocks of rows and hinder in a product
def estimate(study: Study, options: FitOptions) -> Fit:
    asked, options = options, with_link(study, options)
    task = plan(study, options)
    study = task.study
    refuse_idle_base_weights(study, options)
    weighting, data = _weighted(task, options)
    fitted = regress_in_range(data, task.curve, task.outcome, options.family)
    if weighting.within is not None and not weighting.within.labels.terms:
        options = replace(_unweighted(options), doubly_robust=weighting.adjustment is not None)
    bootstrap, fixed = None, options.cov_type == "HC0"
    if options.cov_type == "bootstrap":
        covariance, bootstrap = _bootstrapped(task, options, weighting, fitted)
    else:
        covariance = refitted(weighting, study.design, task.curve, fitted.family, fitted) or sandwich(
            METHODS[options.method],
            weighting,
            study.design,
            task.curve,
            for_residuals(data, fixed),
            fitted,
            fixed=fixed,
            linearise=linearised if weighting.within is None else linearised_within,
        )
    if not fixed and study.follow_up is not None and study.follow_up.censored:
        covariance = with_unseen_hazard(covariance, data, fitted, task.curve.parametric)
    curve = _reported(task, data, fitted, covariance, FAMILIES[options.family or "gaussian"])
    if asked.family is None and options.family == "poisson":
        curve = replace(curve, linear=straight_mean(task, fitted, covariance))
    shown = replace(options, family=asked.family, curve=asked.curve)
    analysis = describe(study, task.outcome, shown, weighting, task.curve.parameters.names, bootstrap)
    totals = partial(covariance.totals, task.curve.parameters.matrix) if covariance.totals else None
    fit = Fit(study, analysis, weighting, curve, partial(_refit, options), bootstrap, totals)
    if options.curve != asked.curve:
        return closest_polynomial(fit, CURVES[asked.curve.kind](task.dose, asked.curve.degree))
    if (default := _default(options)) is not options or data.model_error is None:
        return replace(fit, as_default=partial(estimate, options=default))
    return replace(fit, shared=data.model_error.net @ fitted.smoother.bread(fitted.gram).T)


def estimate_subgroups(studies: Mapping[Any, Study], options: FitOptions, by: str) -> dict[Any, Fit]:
    if options.horizon is not None:
        options = replace(options, cause=settle_cause(studies.values(), options.cause))
    fits = {}
    for label, study in studies.items():
        try:
            fits[label] = estimate(study, options)
        except ValueError as error:
            error.args = (f"Where {by} is {label}: {error.args[0]}", *error.args[1:])
            raise
    return fits


def plan(study: Study, options: FitOptions) -> Task:
    """Check the outcome, find where the doses lie, and place the curve's knots."""
    if options.horizon is not None and study.follow_up is None:
        study = to_horizon(study, options.horizon, settle_cause([study], options.cause), options.measure)
    rows, narrow = held_rows(study)
    study = replace(study, rows=rows)
    outcome = Outcome.of(narrow, str(study.labels.outcome), study.follow_up)
    _check_outcome(outcome, options.family or "gaussian")
    dose = Dose.of(narrow, study.labels.dose)
    if METHODS[options.method].trains:
        dose = replace(dose, point_mass=find_shared_end(dose.sample))
    curve = CURVES[options.curve.kind](dose, options.curve.degree)
    model = partial(
        adjust,
        dose=dose,
        family=model_family(outcome, options.family),
        estimator=options.outcome_model,
        subtract=options.doubly_robust,
        seed=options.seed,
    )
    return Task(
        _completed(study, dose, options),
        outcome,
        dose,
        curve,
        options.balance,
        options.training,
        options.doubly_robust,
        model,
        options.seed,
    )


def _completed(study: Study, dose: Dose, options: FitOptions) -> Study:
    return complete(study, dose, adjusts=options.doubly_robust or METHODS[options.method].adjusts)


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
    """The weights, and the rows less the confounding that an outcome model finds."""
    if "absorb" in task.study.roles:
        return weighted_within(task, options, _weights_alone)
    weighting, basis = METHODS[options.method].weigh(task), task.curve.basis
    if weighting.adjustment is None and options.doubly_robust:
        rows, found = task.model_outcome(weighting.rows)
        weighting = replace(weighting, rows=rows, adjustment=found)
    if (adjustment := weighting.adjustment) is None:
        return weighting, WeightedRows(weighting.rows.narrow(), basis)
    return weighting, adjustment.to_fit(weighting.rows, basis)


def _weights_alone(study: Study, options: FitOptions) -> Weighting:
    options = _options_for(study, options)
    return METHODS[options.method].weigh(plan(study, options))


def _bootstrapped(
    task: Task, options: FitOptions, weighting: Weighting, fitted: Regression
) -> tuple[Covariance, Bootstrap]:
    def replicate(resampled: Study) -> Array:
        data = _weighted(replace(task, study=_completed(resampled, task.dose, options)), options)[1]
        missed = data.moment - data.scoring(fitted.family, fitted.coefficients)[1]
        return np.array([regress(data, task.curve, fitted.family).coefficients, missed])

    replicates, failures = resample(task.study, replicate, seed=options.seed, **options.cov_kwds)
    coefficients, moments = replicates.transpose(1, 2, 0)
    record = Bootstrap((task.curve.parameters.matrix @ coefficients).T, failures)
    wording = of_bootstrap(METHODS[options.method], weighting, record)
    return from_replicates(coefficients, moments, task.curve, fitted, wording), record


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
        effective_df=np.trace(fitted.smoother.bread(fitted.gram) @ fitted.gram),
        flat=flat,
        linear=linear,
        support=task.dose.support,
        link=fitted.family.link_name,
    )


@threads_for_passes()
def _refit(options: FitOptions, study: Study) -> tuple[Basis, Array, str]:
    """The curve that `estimate` would give, without the work for its covariance."""
    options = _options_for(study, options)
    task = plan(study, options)
    fitted = regress_in_range(_weighted(task, options)[1], task.curve, task.outcome, options.family)
    return task.curve.parameters.basis, _shown_params(task, fitted), fitted.family.link_name


def _shown_params(task: Task, fitted: Regression) -> Array:
    return task.curve.parameters.matrix @ within_horizon(fitted, task.curve, task.study.follow_up)


def _options_for(study: Study, options: FitOptions) -> FitOptions:
    """Only the point estimate is wanted, so no bootstrap. With no confounder left there is no adjustment."""
    balance, terms = options.balance, {term.name for term in study.labels.terms}
    if isinstance(balance.tolerance, Mapping):
        known = terms | set(study.labels.columns) | {term.reference for term in study.labels.terms}
        tolerance = {name: limit for name, limit in balance.tolerance.items() if name in known}
        balance = replace(balance, tolerance=tolerance)
    options = replace(options, balance=balance, cov_type="default", cov_kwds={})
    return options if terms else _unweighted(options)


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
