"""The numbers of each figure of a curve."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from e2bstat.estimands import grid as grids
from e2bstat.records.figures import Axis, Trace, band_name, comparison_axis
from e2bstat.results.estimates import CurveEstimates
from e2bstat.results.prediction import Prediction, read_doses
from e2bstat.rows.blocks import Array
from e2bstat.summaries.summary import dose_name


def trace_of(
    results: CurveEstimates,
    reference: float | None = None,
    scale: str = "difference",
    slope: bool = False,
    limits: tuple[float, float] | None = None,
    alpha: float = 0.05,
    simultaneous: bool = False,
) -> Trace:
    """The line, band and axes that `plot` draws under these arguments."""
    analysis, curve = results.analysis, results.curve
    _check_options(results, reference, scale, slope)
    grid, points = _doses_to_draw(results, limits)
    if slope:
        estimates = results.derivative(grid)
        quantity = analysis.quantity.replace("mean of", "mean", 1)
        axis = Axis(f"Slope of {quantity} in {analysis.dose}", null=0.0)
    elif reference is None:
        estimates = results.get_prediction(np.r_[grid, points])
        axis = Axis(analysis.quantity_label, curve.scale.lower, curve.scale.upper)
    else:
        (reference,) = read_doses(reference, analysis.dose, results.dose_range, False).tolist()
        if len(grid) and grid[0] <= reference <= grid[-1]:
            grid = np.union1d(grid, reference)  # where the band closes
        estimates = results.contrast(np.r_[grid, points], reference, scale)
        against = f"{analysis.at_modifier} against {analysis.dose} = {dose_name(reference)}"
        axis = comparison_axis(scale, analysis, against)
    trace = traced(results, estimates, len(grid), axis, alpha, simultaneous)
    outlying = float(results.profile.binned[0, [0, -1]].sum()) if limits is None else 0.0
    return replace(trace, reference=reference, outlying=outlying, gaps=results.gaps)


def shared_doses(curves: Iterable[CurveEstimates], limits: tuple[float, float] | None) -> tuple[Array, Array]:
    """The doses of the line and of the points at which both of two curves would be drawn."""
    drawn = [_doses_to_draw(curve, limits) for curve in curves]
    line, points = (np.union1d(*kind) for kind in zip(*drawn, strict=True))
    for grid, alone in drawn:
        low, high = grid.min(initial=np.inf), grid.max(initial=-np.inf)
        line = line[(low <= line) & (line <= high)]
        points = points[np.isin(points, alone) | (low <= points) & (points <= high)]
    line = np.setdiff1d(line, points)
    if not len(line) + len(points):
        raise ValueError("The two curves share no doses to draw. Pass limits that both cover.")
    return line, points


def _doses_to_draw(results: CurveEstimates, limits: tuple[float, float] | None) -> tuple[Array, Array]:
    """The doses along the line, and those drawn as points: a point mass, or the values of a discrete dose."""
    grids.check_limits(limits)
    if limits is not None:
        return grids.between(results.curve, *limits)
    low, high = np.clip(results.profile.edges[[0, -1]], *results.dose_range)
    return grids.along(results.curve, low, high), grids.apart(results.curve)


def traced(
    results: CurveEstimates, estimates: Prediction, on_line: int, axis: Axis, alpha: float, simultaneous: bool
) -> Trace:
    """A figure in which the first `on_line` estimates make the line, and the rest are points."""
    table, band = estimates.summary_frame(alpha, simultaneous), band_name(alpha, simultaneous)
    line, points = table.iloc[:on_line], table.iloc[on_line:]
    dose, name = results.analysis.dose, results.analysis.method_name
    return Trace(line, points, dose, axis, band, name, results.profile, results.dose_range)


def _check_options(results: CurveEstimates, reference: float | None, scale: str, slope: bool) -> None:
    if reference is None and scale != "difference":
        raise ValueError(f"scale={scale!r} is that of a contrast. Pass a reference dose too.")
    if reference is not None and np.size(reference) != 1:
        raise ValueError(f"A figure has one reference dose, not {np.size(reference)}. Pass a number.")
    if slope and reference is not None:
        raise ValueError("A slope has no reference dose. Pass slope or reference, not both.")
    if slope and results.curve.support is not None:
        raise ValueError(
            f"{results.analysis.dose} has only {len(results.curve.support)} values, so its curve has no "
            "slope to draw. Pass a reference dose instead."
        )
