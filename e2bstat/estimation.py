"""One dose-response fit, from a study to a curve with its covariance."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from e2bstat.bootstrap import resample
from e2bstat.core.adjustment import Adjustment
from e2bstat.core.curves.interface import Curve
from e2bstat.core.estimate import Contrasts, CurveEstimate
from e2bstat.core.family import FAMILIES
from e2bstat.core.inference import departures, moment_covariance
from e2bstat.core.regression import Regression, regress
from e2bstat.core.rows import Array
from e2bstat.core.threads import threads_for_passes
from e2bstat.fit import Bootstrap, Fit, Plan, Weighting
from e2bstat.methods import METHODS
from e2bstat.options import FitOptions
from e2bstat.preparation import check_outcome, choose_curve, model_outcome
from e2bstat.study import Study


@dataclass(frozen=True)
class _Covariance:
    coefficients: Array
    moment: Array
    bootstrap: Bootstrap | None = None


@threads_for_passes()  # the matrices are small, so threads help with blocks of rows and hinder in a product
def estimate(study: Study, options: FitOptions) -> Fit:
    check_outcome(study, options)
    plan = choose_curve(study, options)
    doses, curve = plan.doses, plan.curve
    weighting, adjustment, fitted = _fit(study, options, plan)
    if options.cov_type == "bootstrap":
        covariance = _bootstrapped(study, options, plan, fitted)
    else:
        covariance = _sandwiched(study, options, curve, weighting, adjustment, fitted)

    def contrasts(degree: int) -> Contrasts:
        directions = departures(curve.basis, doses, fitted.gram, degree)
        values = (fitted.moment + fitted.leftover) @ directions
        return Contrasts(values, directions.T @ covariance.moment @ directions)

    shown = curve.parameters
    estimated = CurveEstimate(
        basis=shown.basis,
        params=shown.matrix @ fitted.coefficients,
        covariance=shown.matrix @ covariance.coefficients @ shown.matrix.T,
        df=np.inf if study.clusters is None else study.clusters - 1,
        effective_df=np.trace(fitted.smoother.bread(fitted.gram) @ fitted.gram),
        flat=contrasts(0),
        linear=contrasts(1),
        support=doses.support,
    )
    return Fit(
        study, options, replace(weighting, adjustment=None), estimated, shown.names, covariance.bootstrap
    )


def estimate_subgroups(studies: Mapping[Any, Study], options: FitOptions, by: str) -> dict[Any, Fit]:
    fits = {}
    for label, study in studies.items():
        try:
            fits[label] = estimate(study, options)
        except ValueError as error:
            error.args = (f"Where {by} is {label}: {error.args[0]}", *error.args[1:])
            raise
    return fits


def _fit(study: Study, options: FitOptions, plan: Plan) -> tuple[Weighting, Adjustment | None, Regression]:
    weighting = METHODS[options.method](study, options, plan)
    adjustment = weighting.adjustment
    if adjustment is None and options.doubly_robust:
        rows, adjustment, _ = model_outcome(weighting.rows, plan.doses, options)
        weighting = replace(weighting, rows=rows)
    return weighting, adjustment, regress(weighting.rows, plan.curve, FAMILIES[options.family], adjustment)


def _sandwiched(
    study: Study,
    options: FitOptions,
    curve: Curve,
    weighting: Weighting,
    adjustment: Adjustment | None,
    fitted: Regression,
) -> _Covariance:
    family, bread = FAMILIES[options.family], fitted.smoother.bread(fitted.gram)
    if options.cov_type == "HC0":
        moment = moment_covariance(
            weighting.rows, curve, family, fitted, adjustment, None, None, corrected=False
        )
        return _Covariance(bread @ moment @ bread.T, moment)
    # Plain least squares keeps the textbook sandwich, which has no small-sample correction.
    corrected = adjustment is not None or curve.tune is not None
    moment = moment_covariance(
        weighting.rows, curve, family, fitted, adjustment, weighting.equations, study.clusters, corrected
    )
    moment += np.outer(fitted.leftover, fitted.leftover)
    return _Covariance(bread @ moment @ bread.T + fitted.smoother.bias(fitted.gram), moment)


def _bootstrapped(study: Study, options: FitOptions, plan: Plan, fitted: Regression) -> _Covariance:
    def replicate(resampled: Study) -> Array:
        again = _fit(resampled, options, plan)[2]
        return np.array(
            [again.coefficients, again.moment + again.leftover - again.gram @ fitted.coefficients]
        )

    replicates, failures = resample(study, replicate, seed=options.seed, **options.cov_kwds)
    coefficients, moments = replicates.transpose(1, 2, 0)
    record = Bootstrap((plan.curve.parameters.matrix @ coefficients).T, failures)
    return _Covariance(np.cov(coefficients) + fitted.smoother.bias(fitted.gram), np.cov(moments), record)
