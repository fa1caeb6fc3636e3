"""The link of a fit with fixed effects, when the user names no family."""

from dataclasses import replace

from e2bstat.inputs.formula.terms import CurveOptions
from e2bstat.inputs.study import Study
from e2bstat.outcome.effects_link import effects_multiply
from e2bstat.records.options import FitOptions
from e2bstat.rows.outcome import Outcome


def with_link(study: Study, options: FitOptions) -> FitOptions:
    """The options to fit under. They have a family, which the curve and the model share.

    A line or a polynomial stays on the outcome's scale. Without an outcome model it is least squares. With
    one, where effects multiply, it is read off a spline: see `closest_polynomial`.
    """
    if options.family is not None:
        return options
    outcome = Outcome.of(study.rows, str(study.labels.outcome))
    parametric = options.curve.kind in ("linear", "polynomial")
    modelled = options.doubly_robust and study.labels.terms
    free = 0 <= outcome.low < outcome.high and not outcome.binary and (modelled or not parametric)
    if not (free and effects_multiply(study.rows)):
        return replace(options, family="gaussian")
    return replace(options, family="poisson", curve=CurveOptions() if parametric else options.curve)
