"""Polynomial and spline bases of a confounder, with the columns that R's functions of these names give.

Each takes finite values of shape (n,), and gives (n, k).
"""

from collections.abc import Callable

import numpy as np

from e2bstat.inputs import sentences
from e2bstat.inputs.limits import MAX_SPLINE_DF
from e2bstat.rows.blocks import Array


def poly(x: Array, degree: int = 1, raw: bool = False) -> Array:
    """Orthonormal polynomials without the constant, with positive leading coefficients, by Gram-Schmidt."""
    if raw:
        return x[:, None] ** np.arange(1, degree + 1)
    if (distinct := len(np.unique(x))) <= degree:
        raise ValueError(
            f"the degree needs over {degree} distinct values, and there are {distinct}. Lower it."
        )
    centred = (x - x.mean()) / np.ptp(x)
    basis = np.full((len(x), degree + 1), len(x) ** -0.5, order="F")
    for power in range(1, degree + 1):
        column, lower = centred * basis[:, power - 1], basis[:, :power]
        for _ in range(2):  # The second pass removes what rounding left of the lower powers.
            column -= lower @ (column @ lower)
        basis[:, power] = column / np.linalg.norm(column)
    return basis[:, 1:]


def bs(
    x: Array,
    df: int | None = None,
    knots: Array | None = None,
    degree: int = 3,
    intercept: bool = False,
    boundary_knots: Array | None = None,
) -> Array:
    """B-splines. Beyond the boundary knots, the outer polynomial pieces are extrapolated."""
    ends = boundary_of(x, boundary_knots)
    inner = inner_knots(x, ends, knots, df, degree + intercept)
    at_left, at_right = (int(np.count_nonzero(inner == end)) for end in ends)
    values = _splines(ends, inner[at_left : len(inner) - at_right], degree)(x)
    # A knot on the boundary adds a spline with no width.
    return np.pad(values, ((0, 0), (at_left, at_right)))[:, 1 - intercept :]


def ns(
    x: Array,
    df: int | None = None,
    knots: Array | None = None,
    intercept: bool = False,
    boundary_knots: Array | None = None,
) -> Array:
    """Natural cubic splines: the combinations of B-splines that are straight at the boundary and beyond."""
    ends = boundary_of(x, boundary_knots)
    inner = inner_knots(x, ends, knots, df, 1 + intercept)
    if np.isin(inner, ends).any():
        raise ValueError(
            "a knot lies on the boundary, as when most rows have the least or the greatest value. "
            "Give knots= between the two."
        )
    splines, nearest = _splines(ends, inner, 3), np.clip(x, *ends)
    values = splines(nearest)
    if (beyond := nearest != x).any():
        values[beyond] += (x - nearest)[beyond, None] * splines(nearest[beyond], 1)
    # Adding zero turns -0 into 0, since the signs of the columns follow those of the pivots.
    second_derivatives = splines(ends, 2)[:, 1 - intercept :] + 0.0
    return values[:, 1 - intercept :] @ np.linalg.qr(second_derivatives.T, mode="complete").Q[:, 2:]


def _splines(ends: Array, inner: Array, degree: int) -> Callable[..., Array]:
    """The B-spline basis on these knots, as a function of `x` and the order of the derivative."""
    from scipy.interpolate import BSpline

    knots = np.concatenate([np.repeat(ends[0], degree + 1), inner, np.repeat(ends[1], degree + 1)])
    return BSpline(knots, np.eye(len(inner) + degree + 1), degree)


def boundary_of(x: Array, given: Array | None) -> Array:
    """The two boundary knots: those given, or else the range of `x`."""
    ends = np.array([x.min(), x.max()]) if given is None else np.sort(given)
    if len(ends) != 2 or not np.isfinite(ends).all() or ends[0] == ends[1]:
        raise ValueError(sentences.no_boundary())
    return ends


def inner_knots(x: Array, ends: Array, given: Array | None, df: int | None, least: int) -> Array:
    """The given knots in order, or else quantiles. With none, the basis has `least` columns."""
    count = max((df or 0) - least, 0)
    if df is not None and given is not None and count != len(given):
        raise ValueError(f"the knots give {least + len(given)} columns, and df is {df}. Drop one of the two.")
    if given is not None:
        if len(given) > MAX_SPLINE_DF:
            raise ValueError(f"there are {len(given)} knots, and the limit is {MAX_SPLINE_DF}.")
        if not ((ends[0] <= given) & (given <= ends[1])).all():
            raise ValueError(sentences.knots_outside(*ends))
        return np.sort(given)
    within = x[(ends[0] <= x) & (x <= ends[1])]
    if len(within) == 0:
        raise ValueError("no value lies within the boundary. Widen it.")
    knots = np.quantile(within, np.linspace(0, 1, count + 2)[1:-1])
    for end in ends:
        # Quantiles that tie with an end move an eighth of the way to the next knot.
        if len(others := knots[knots != end]):
            knots[knots == end] += (others[np.abs(others - end).argmin()] - end) / 8
    return knots
