"""Fits that give a family of curves from all the rows: along a modifier, or at several horizons."""

import os
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from e2bstat.curves.regression import Regression
from e2bstat.inference.bootstrap import Bootstrap, resample
from e2bstat.inference.covariance import Covariance, from_replicates
from e2bstat.inference.horizons import crossed_horizons, never_falling
from e2bstat.inference.joint import Crossed
from e2bstat.inference.surface import Surface, SurfaceEstimate
from e2bstat.inference.wording import of_bootstrap
from e2bstat.inputs.study import Study
from e2bstat.pipeline import _options_for, _weighted, carry_out, plan
from e2bstat.records.analysis import Modifier
from e2bstat.records.fit import Fit, SurfaceFit
from e2bstat.records.options import FitOptions
from e2bstat.rows.blocks import Array, MemoryRows
from e2bstat.rows.threads import threads_for_passes
from e2bstat.studies import kind_of
from e2bstat.studies.modifier.estimate import SurfaceTask
from e2bstat.studies.modifier.steps import modifier_name
from e2bstat.studies.sample import Sample
from e2bstat.weights import METHODS
from e2bstat.weights.interface import Task, Weighting


@threads_for_passes()
def estimate_surface(study: Study, options: FitOptions) -> SurfaceFit:
    """The population's curve is fitted first, for its weights, its outcome model and its link."""
    overall, surface = _overall(study, options)
    data, fitted = surface.fit(overall.weighting)
    about = replace(overall.analysis, cov_type=options.cov_type, modifier=Modifier(modifier_name(study)))
    if options.cov_type == "bootstrap":
        covariance, record = _bootstrapped(surface, options, overall.weighting, fitted)
        about = replace(about, bootstrap_replicates=len(record.params), bootstrap_failures=record.failures)
    else:
        covariance = surface.covariance(options, overall.weighting, data, fitted)
    estimate, others = (
        _reported(surface, options, data, fitted, covariance),
        partial(_like_fit, surface.task, options),
    )
    return SurfaceFit(replace(overall, analysis=about), estimate, partial(_refit_surface, options), others)


def _reported(
    surface: SurfaceTask, options: FitOptions, data: Any, fitted: Regression, covariance: Covariance
) -> SurfaceEstimate:
    if options.cov_type != "HC0":
        task = replace(surface.task, curve=surface.curve)
        covariance = kind_of(task.study.roles).widen(covariance, task, data, fitted)
    return surface.reported(data, fitted, covariance)


@threads_for_passes()
def _like_fit(task: Task, options: FitOptions, overall: Fit) -> SurfaceEstimate:
    """The surface under another fit's weights and outcome model, with a sandwich."""
    options, weighting = replace(options, method=overall.analysis.method), overall.weighting
    surface = SurfaceTask.of(task, options, weighting, overall.curve)
    data, fitted = surface.fit(weighting)
    return _reported(surface, options, data, fitted, surface.covariance(options, weighting, data, fitted))


def _overall(study: Study, options: FitOptions) -> tuple[Fit, SurfaceTask]:
    options = replace(options, cov_type="HC0", cov_kwds={})  # the cheapest, since no one sees it
    task = plan(study, options)
    overall = carry_out(task, options, options)
    return overall, SurfaceTask.of(task, options, overall.weighting, overall.curve)


@threads_for_passes()
def _refit_surface(options: FitOptions, study: Study) -> Surface:
    overall, surface = _overall(study, _options_for(study, options))
    return surface.surface(surface.fit(overall.weighting)[1])


def _bootstrapped(
    surface: SurfaceTask, options: FitOptions, weighting: Weighting, fitted: Regression
) -> tuple[Covariance, Bootstrap]:
    task = surface.task

    def replicate(resampled: Study) -> Array:
        resampled = kind_of(resampled.roles).complete(resampled, task.dose, options)
        data, again = surface.fit(_weighted(replace(task, study=resampled), options)[0])
        return np.array(
            [again.coefficients, data.moment - data.scoring(fitted.family, fitted.coefficients)[1]]
        )

    replicates, failures = resample(task.study, replicate, seed=options.seed, **options.cov_kwds)
    record, (coefficients, moments) = Bootstrap(replicates[:, 0], failures), replicates.transpose(1, 2, 0)
    wording = of_bootstrap(METHODS[options.method], weighting, record)
    return from_replicates(coefficients, moments, surface.curve, fitted, wording), record


@threads_for_passes()
def estimate_horizons(study: Study, options: FitOptions) -> tuple[dict[float, Fit], Crossed]:
    """A fit for each horizon, and the covariance between them unless it is the bootstrap's."""
    if not study.in_memory:
        raise ValueError("A list of horizons cannot run on Dask. Pass one horizon, or call compute() first.")
    assert isinstance(options.horizon, tuple)
    kind = kind_of(study.roles)
    prepared = [
        kind.prepare(Sample({None: study}), replace(options, horizon=each)) for each in options.horizon
    ]
    asked = [each for _, each in prepared]
    settled = [kind.settle(sample.studies[None], each) for sample, each in prepared]
    tasks = [
        plan(sample.studies[None], each, complete=False)
        for (sample, _), each in zip(prepared, settled, strict=True)
    ]
    dose, curve = tasks[-1].dose, tasks[-1].curve
    studies = kind.complete_each([task.study for task in tasks], dose, settled[-1])
    fits: list[Fit] = []
    for task, own, *both in reversed(list(zip(tasks, studies, settled, asked, strict=True))):
        task = replace(task, study=own, dose=dose, curve=curve)
        shares = (
            fits
            and options.cov_type != "bootstrap"
            and fits[0].weighting.within is None
            and not os.environ.get("OWN")
        )
        fits.insert(0, carry_out(_like(task, fits[0].weighting) if shares else task, *both))
    curves = [fit.curve for fit in fits]
    totals = [fit.totals() for fit in fits if fit.totals]
    crossed = (crossed_horizons(curves, totals),) if len(totals) == len(fits) else ()
    rising = (replace(fit, curve=curve) for fit, curve in zip(fits, never_falling(curves), strict=True))
    return dict(zip(options.horizon, rising, strict=True)), crossed


def _like(task: Task, later: Weighting) -> Task:
    """With the next horizon's weights, and an outcome model that starts from that horizon's."""
    own, theirs = task.study.rows, later.rows
    assert isinstance(own, MemoryRows) and isinstance(theirs, MemoryRows)
    weights = {name: getattr(theirs.whole, name) for name in ("weights", "log_base_weights", "keys")}
    rows, adjustment = replace(theirs, whole=replace(own.whole, **weights)), None
    if later.adjustment is not None:
        rows, adjustment = task.model_outcome(rows, like=later.adjustment)
    return replace(task, weighting=replace(later, rows=rows, adjustment=adjustment))
