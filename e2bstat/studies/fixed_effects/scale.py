"""What a fit reports on the outcome's scale, although its fixed effects were found to multiply."""

from dataclasses import replace

import numpy as np

from e2bstat.curves.basis import Basis
from e2bstat.curves.interface import Curve
from e2bstat.curves.regression import Regression
from e2bstat.inference.covariance import Covariance
from e2bstat.inference.departures import departures
from e2bstat.inference.estimate import Contrasts
from e2bstat.inputs.study import Study
from e2bstat.records.fit import Fit
from e2bstat.rows.blocks import Array
from e2bstat.rows.keys import draw
from e2bstat.weights.interface import Task

_SAMPLE_ROWS = 50_000


def closest_polynomial(fit: Fit, curve: Curve) -> Fit:
    """The least-squares projection of a log-link curve over the rows' doses, with the delta method."""
    sample, shown, flexible = draw(fit.study.rows, _SAMPLE_ROWS), curve.parameters, fit.curve
    doses, roots = sample.dose, np.sqrt(sample.sample_weights)
    projection = shown.matrix @ np.linalg.pinv(curve.basis(doses) * roots[:, None]) * roots
    design, refit_flexible, totals = flexible.basis(doses), fit.refit, fit.totals
    means = np.exp(design @ flexible.params)
    params, gradient = projection @ means, projection * means @ design
    parts, each = tuple(part.mapped(gradient) for part in flexible.parts), np.eye(len(params))
    flat, linear = (Contrasts.of(params[first:], each[first:], parts) for first in (1, 2))

    def refit(study: Study) -> tuple[Basis, Array, str]:
        basis, coefficients, _ = refit_flexible(study)
        return shown.basis, projection @ np.exp(basis(doses) @ coefficients), "identity"

    bootstrap = fit.bootstrap and replace(
        fit.bootstrap, params=params + (fit.bootstrap.params - flexible.params) @ gradient.T
    )
    estimate = replace(flexible, basis=shown.basis, params=params, parts=parts, flat=flat, linear=linear)
    return replace(
        fit,
        analysis=replace(fit.analysis, param_names=shown.names),
        curve=replace(estimate, effective_df=len(params), link="identity"),
        refit=refit,
        bootstrap=bootstrap,
        totals=None if totals is None else lambda: totals().mapped(gradient),
    )


def straight_mean(task: Task, fitted: Regression, covariance: Covariance) -> Contrasts:
    """Unsmoothed estimates that are zero if the mean, and not its logarithm, is straight in the dose.

    To first order about the fitted curve m, a line L has the logarithm log m − 1 + L / m.
    """
    basis, gram, doses = task.curve.basis, fitted.gram, task.dose.sample
    powers = ((basis.places - doses.mean()) / doses.std())[:, None] ** np.arange(2)
    lines = basis.interpolation @ (powers * np.exp(-basis(basis.places) @ fitted.coefficients)[:, None])
    directions = departures(basis, task.dose, gram, 1)
    directions -= lines @ np.linalg.solve(lines.T @ gram @ lines, lines.T @ gram @ directions)
    values = directions.T @ (fitted.moment - gram @ (fitted.coefficients - 1))
    return Contrasts.of(values, directions.T, covariance.moment)
