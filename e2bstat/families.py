"""Fits that give a family of curves from all the rows: along a modifier, or at several horizons."""

from dataclasses import replace
from functools import partial
from typing import Any, cast

import numpy as np

from e2bstat.curves.weighted_rows import WeightedRows
from e2bstat.inference.bootstrap import Bootstrap
from e2bstat.inference.horizons import horizon_covariances, isotonic_in_time
from e2bstat.inference.joint import CrossCovariances
from e2bstat.inference.surface import Surface, SurfaceEstimate
from e2bstat.inputs.study import Study
from e2bstat.outcome.adjustment import adjust_like
from e2bstat.pipeline import carry_out, covariance_of, options_for_refit, plan
from e2bstat.records.analysis import Modifier
from e2bstat.records.fit import Fit, SurfaceFit
from e2bstat.records.options import FitOptions
from e2bstat.rows.blocks import Array, MemoryRows
from e2bstat.rows.keys import _positions
from e2bstat.rows.threads import threads_for_passes
from e2bstat.studies import kind_of
from e2bstat.studies.modifier.estimate import SurfaceTask
from e2bstat.studies.modifier.steps import modifier_name
from e2bstat.studies.sample import Sample
from e2bstat.weights.interface import Task, Weighting


@threads_for_passes()
def estimate_surface(study: Study, options: FitOptions) -> SurfaceFit:
    """The population's curve is fitted first, for its weights, its outcome model and its link."""
    task, overall = _overall(study, options)
    estimate, bootstrap = _surface(task, options, overall)
    about = replace(overall.analysis, cov_type=options.cov_type, modifier=Modifier(modifier_name(study)))
    if bootstrap is not None:
        about = replace(
            about, bootstrap_replicates=len(bootstrap.params), bootstrap_failures=bootstrap.failures
        )
    by_route = partial(_by_route, task, options)
    return SurfaceFit(replace(overall, analysis=about), estimate, partial(_refit_surface, options), by_route)


def _surface(task: Task, options: FitOptions, overall: Fit) -> tuple[SurfaceEstimate, Bootstrap | None]:
    surface = SurfaceTask.of(task, options, overall.weighting, overall.curve)
    data, fitted = surface.fit(overall.weighting)
    covariance, bootstrap = covariance_of(task, options, overall.weighting, data, fitted, surface)
    return surface.reported(data, fitted, covariance), bootstrap


@threads_for_passes()
def _by_route(task: Task, options: FitOptions, overall: Fit) -> SurfaceEstimate:
    """The surface under another fit's weights and outcome model, with a sandwich."""
    cov_type = "HC0" if options.cov_type == "HC0" else "default"
    return _surface(task, replace(options, method=overall.analysis.method, cov_type=cov_type), overall)[0]


def _overall(study: Study, options: FitOptions) -> tuple[Task, Fit]:
    options = replace(options, cov_type="HC0", cov_kwds={})  # the cheapest, since no one sees it
    return (task := plan(study, options)), carry_out(task, options, options)


@threads_for_passes()
def _refit_surface(options: FitOptions, study: Study) -> Surface:
    task, overall = _overall(study, options := options_for_refit(study, options))
    surface = SurfaceTask.of(task, options, overall.weighting, overall.curve)
    return surface.surface(surface.fit(overall.weighting)[1])


@threads_for_passes()
def estimate_horizons(study: Study, options: FitOptions) -> tuple[dict[float, Fit], CrossCovariances]:
    """A fit for each horizon, and the covariance between them unless it is the bootstrap's."""
    if not study.in_memory:
        raise ValueError("A list of horizons cannot run on Dask. Pass one horizon, or call compute() first.")
    assert isinstance(options.horizon, tuple)
    kind = kind_of(study.roles)
    # From the last horizon back: it has the most events to learn from.
    each = [replace(options, horizon=horizon) for horizon in reversed(options.horizon)]
    cut = [kind.prepare(Sample({None: study}), own)[0].studies[None] for own in each]
    first = plan(cut[0], each[0], complete=False)
    studies = kind.complete_each([*cut[:0:-1], first.study], first.dose, each[0])[::-1]
    tasks = [
        replace(first, study=own, outcome=kind.outcome(before, before.rows))
        for own, before in zip(studies, cut, strict=True)
    ]
    fits = [carry_out(tasks[0], each[0], each[0])]
    earlier = tasks[1:] if options.cov_type == "bootstrap" else _sharing(tasks[1:], fits[0].weighting)
    for task, own in zip(earlier, each[1:], strict=True):
        fits.insert(0, carry_out(replace(task, start=_start(fits[0], task)), own, own))
    curves, totals = [fit.curve for fit in fits], [fit.totals() for fit in fits if fit.totals]
    shown = first.curve.parameters.matrix
    crossed = (horizon_covariances(curves, totals, shown),) if len(totals) == len(fits) else ()
    curves = isotonic_in_time(curves, shown)
    fits = [replace(fit, curve=curve) for fit, curve in zip(fits, curves, strict=True)]
    return dict(zip(options.horizon, fits, strict=True)), crossed


def _start(fit: Fit, task: Task) -> tuple[str, Array]:
    """A warm start from the next horizon's curve. A sparse tail may be near −∞, so the shape is bounded."""
    curve, basis = fit.curve, task.curve.basis
    level = WeightedRows(fit.weighting.rows, basis).level(curve.scale)
    shape = basis.interpolation @ curve.basis(basis.sites) @ curve.params - level
    return curve.link, np.clip(shape, -curve.scale.longest_step, curve.scale.longest_step)


def _sharing(tasks: list[Task], last: Weighting) -> list[Task]:
    """With the last horizon's weights and draws, and outcome models that start from its own."""
    theirs = cast(MemoryRows, last.rows)
    shared = {name: getattr(theirs.whole, name) for name in ("weights", "log_base_weights", "keys")}
    held = _positions(theirs, len(theirs))
    each = [
        MemoryRows(replace(cast(MemoryRows, task.study.rows).whole, **shared), held=held) for task in tasks
    ]
    found: list[Any] = [(rows, None) for rows in each]
    if tasks and last.adjustment is not None:
        found = adjust_like(last.adjustment, each, tasks[0].model_outcome)
    return [
        replace(task, weighting=replace(last, rows=rows, adjustment=adjustment))
        for task, (rows, adjustment) in zip(tasks, found, strict=True)
    ]
