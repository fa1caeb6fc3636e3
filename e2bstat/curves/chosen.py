"""Unpenalised curves on the user's own knots, with the parameters that R's model matrix gives them."""

import numpy as np

from e2bstat.curves.basis import Basis, Recombined
from e2bstat.curves.interface import Curve, Parameters
from e2bstat.curves.knots import natural_splines
from e2bstat.inputs.formula import bases
from e2bstat.inputs.formula.curves import CurveOptions
from e2bstat.inputs.messages import counted, shown
from e2bstat.rows.blocks import Array
from e2bstat.rows.dose import Dose


def regression_spline(dose: Dose, options: CurveOptions) -> Curve:
    """`ns` or `bs`."""
    knots, low, high = np.array(options.knots), dose.sample.min(), dose.sample.max()
    inner, ends = knots[1:-1], knots[[0, -1]]
    for knot in inner[(inner <= low) | (inner >= high)][:1]:
        raise ValueError(
            f"{options.kind}() has a knot at {knot:g}, but {dose.name} runs from {low:g} to {high:g} in "
            "these rows. Give knots= between the two."
        )
    if options.kind == "ns":
        basis: Basis = natural_splines(knots, low, high)
        columns = bases.ns(basis.centres, knots=inner, boundary_knots=ends)
    else:
        basis = Basis.splines(np.r_[low, inner, high], options.degree)
        columns = bases.bs(basis.centres, knots=inner, degree=options.degree, boundary_knots=ends)
    if (distinct := len(np.unique(dose.sample))) < basis.size:
        raise ValueError(
            f"{dose.name} has {distinct} distinct values, too few for the {basis.size} parameters of this "
            f"{options.kind}(). Lower df, or use s()."
        )
    names = [f"{options.kind}({dose.name})[{place}]" for place in range(1, basis.size)]
    return _with_intercept(basis, columns, names)


def steps(dose: Dose, options: CurveOptions) -> Curve:
    """`cut`. Its parameters compare each interval with the first."""
    edges, doses = np.array(options.knots), dose.sample
    low, high = doses.min(), doses.max()
    open_end = edges[0 if options.right else -1]
    on_open_end = not options.include_lowest and open_end in (low, high)
    if low < edges[0] or high > edges[-1] or on_open_end:
        advice = "Add include.lowest=TRUE." if on_open_end else "End them with -Inf and Inf, or pass subset."
        raise ValueError(
            f"{dose.name} runs from {low:g} to {high:g}, and the intervals of cut() leave some of that out: "
            f"they run from {options.labels[0]} to {options.labels[-1]}. {advice}"
        )
    breaks = _just_above(edges[1:-1]) if options.right else edges[1:-1]  # B-splines hold their lower ends
    which = np.searchsorted(breaks, doses, "right")
    counts = np.bincount(which, minlength=len(options.labels))
    for place in np.flatnonzero(counts == 0)[:1]:
        raise ValueError(
            f"None of the {counted(dose.count, 'row')} has {dose.name} in {shown(options.labels[place])}. "
            "Remove one of that interval's breaks."
        )
    knots = np.r_[low, breaks, max(high, _just_above(breaks[-1]))]
    means = np.clip(np.bincount(which, doses) / counts, knots[:-1], np.nextafter(knots[1:], -np.inf))
    basis = Recombined(knots, 0, np.eye(len(means)), None, means)
    return _with_intercept(basis, np.eye(len(means))[:, 1:], [f"{dose.name} {x}" for x in options.labels[1:]])


def _just_above(doses: Array) -> Array:
    """Never a subnormal number, which some processors take for zero."""
    return np.maximum(np.nextafter(doses, np.inf), doses + 4 * np.finfo(float).tiny)


def _with_intercept(basis: Basis, columns: Array, names: list[str]) -> Curve:
    """From the other columns of the model matrix, at the basis's centres."""
    coefficients = basis.through(np.column_stack([np.ones(len(columns)), columns]))
    reported = Basis(basis.knots, basis.degree, basis.transform @ coefficients)
    parameters = Parameters(reported, np.linalg.inv(coefficients), ("Intercept", *names))
    return Curve(basis, parameters, parametric=True)
