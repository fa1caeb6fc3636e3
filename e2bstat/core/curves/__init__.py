"""The curves. Each is built from the doses, the dose's name and a polynomial's degree."""

from e2bstat.core.curves.local import local
from e2bstat.core.curves.piecewise import piecewise
from e2bstat.core.curves.polynomial import linear, polynomial
from e2bstat.core.curves.spline import spline

CURVES = {
    "spline": spline,
    "linear": linear,
    "polynomial": polynomial,
    "piecewise": piecewise,
    "local": local,
}
