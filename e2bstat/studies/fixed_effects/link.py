"""The link of a fit with fixed effects, when the user names no family."""

from dataclasses import replace

from e2bstat.inputs.formula.curves import PARAMETRIC, CurveOptions
from e2bstat.inputs.study import Study
from e2bstat.outcome.fixed_effects import effects_multiply
from e2bstat.records.options import FitOptions
from e2bstat.rows.outcome import Outcome
from e2bstat.weights import METHODS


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
