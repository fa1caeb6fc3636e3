"""The link and the curve that a panel is fitted with, and the way back to those that were asked for."""

from dataclasses import replace

import numpy as np

from e2bstat.curves.basis import Basis
from e2bstat.curves.family import Family
from e2bstat.curves.interface import Curve, Regression
from e2bstat.curves.matrices import orthogonal
from e2bstat.inference.covariance import Covariance
from e2bstat.inference.departures import departures
from e2bstat.inference.estimate import LINKS, Contrasts
from e2bstat.inputs.formula.curves import PARAMETRIC, CurveOptions
from e2bstat.inputs.study import Study
from e2bstat.outcome.fixed_effects import effects_multiply
from e2bstat.records.fit import Fit
from e2bstat.records.options import FitOptions
from e2bstat.rows.blocks import Array
from e2bstat.rows.dose import Dose
from e2bstat.rows.keys import draw
from e2bstat.rows.outcome import Outcome
from e2bstat.weights import METHODS
from e2bstat.weights.interface import Task

_SAMPLE_ROWS = 50_000


def with_link(study: Study, options: FitOptions) -> FitOptions:
    """The options to fit under. They have a family, which the curve and the model share.

    A line or a polynomial stays on the outcome's scale. Without an outcome model it is least squares. With
    one, where effects multiply, it is read off a spline: see `closest_curve`. So are the default's steps.
    """
    # A unit crosses a break by small moves, so a regression on steps would show only part of their heights.
    if options.curve.kind == "cut" and METHODS[options.method].trains:
        return with_link(study, replace(options, curve=CurveOptions()))
    if options.family is not None:
        return options
    outcome = Outcome.of(study.rows, str(study.labels.outcome))
    parametric = options.curve.kind in PARAMETRIC
    modelled = options.doubly_robust and study.labels.terms
    free = 0 <= outcome.low < outcome.high and not outcome.binary and (modelled or not parametric)
    if not (free and effects_multiply(study.rows)):
        return replace(options, family="gaussian")
    return replace(options, family="poisson", curve=CurveOptions() if parametric else options.curve)


def closest_curve(fit: Fit, curve: Curve, dose: Dose, family: Family) -> Fit:
    """The least-squares projection of a spline's means over the rows' doses, with the delta method.

    The `family` has a link only for steps, whose heights it transforms.
    """
    sample, shown, flexible = draw(fit.study.rows, _SAMPLE_ROWS), curve.parameters, fit.curve
    doses, roots = sample.dose, np.sqrt(sample.sample_weights)
    weighted = curve.basis(doses) * roots[:, None]
    projection, gram = np.linalg.pinv(weighted) * roots, weighted.T @ weighted
    design, refit_flexible, totals = flexible.basis(doses), fit.refit, fit.totals
    eta = design @ flexible.params
    heights = family.link(projection @ flexible.scale.mean(eta))
    slopes = projection * flexible.scale.slope(eta) @ design / family.slope(heights)[:, None]
    params, gradient = shown.matrix @ heights, shown.matrix @ slopes
    parts = tuple(part.mapped(gradient) for part in flexible.parts)
    tested = (departures(curve.basis, dose, gram, degree, True).T @ gram for degree in (0, 1))
    flat, linear = (Contrasts.of(each @ heights, each @ slopes, flexible.parts) for each in tested)

    def refit(study: Study) -> tuple[Basis, Array, str]:
        basis, coefficients, link = refit_flexible(study)
        means = LINKS[link].mean(basis(doses) @ coefficients)
        return shown.basis, shown.matrix @ family.link(projection @ means), family.link_name

    bootstrap = fit.bootstrap and replace(
        fit.bootstrap, params=params + (fit.bootstrap.params - flexible.params) @ gradient.T
    )
    estimate = replace(flexible, basis=shown.basis, params=params, parts=parts, flat=flat, linear=linear)
    return replace(
        fit,
        analysis=replace(fit.analysis, param_names=shown.names),
        curve=replace(estimate, effective_df=len(params), link=family.link_name),
        refit=refit,
        curve_loadings=None,
        as_default=fit.as_default or (lambda study: fit),
        bootstrap=bootstrap,
        totals=None if totals is None else lambda: totals().mapped(gradient),
    )


def straight_mean(fit: Fit, task: Task, fitted: Regression, covariance: Covariance) -> Contrasts:
    """Unsmoothed estimates that are zero if the mean, and not its logarithm, is straight in the dose.

    To first order about the fitted curve m, a line L has the logarithm log m − 1 + L / m.
    """
    basis, gram, doses = task.curve.basis, fitted.gram, task.dose.sample
    powers = ((basis.sites - doses.mean()) / doses.std())[:, None] ** np.arange(2)
    lines = basis.interpolation @ (powers * np.exp(-basis(basis.sites) @ fitted.coefficients)[:, None])
    assert fit.weighting.absorbed is not None
    directions = departures(basis, task.dose, gram, 1, False, fit.weighting.absorbed.dose_share)
    directions = orthogonal(directions, lines, gram)
    values = directions.T @ (fitted.moment - gram @ (fitted.coefficients - 1))
    return Contrasts.of(values, directions.T, covariance.moment)
