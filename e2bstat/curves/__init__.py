"""The curves. Each is built from the dose and a polynomial's degree."""

from e2bstat.curves.chosen import regression_spline, steps
from e2bstat.curves.interface import Curve
from e2bstat.curves.local import local
from e2bstat.curves.piecewise import piecewise
from e2bstat.curves.polynomial import linear, polynomial
from e2bstat.curves.spline import limited_spline, spline
from e2bstat.inputs.formula.curves import CurveOptions
from e2bstat.rows.dose import Dose

CURVES = {
    "spline": spline,
    "linear": linear,
    "polynomial": polynomial,
    "piecewise": piecewise,
    "local": local,
}


def curve_of(dose: Dose, options: CurveOptions) -> Curve:
    """One of `CURVES`, or a curve that only a formula can ask for."""
    if options.knots:
        return (steps if options.kind == "cut" else regression_spline)(dose, options)
    return limited_spline(dose, options.k) if options.k else CURVES[options.kind](dose, options.degree)
