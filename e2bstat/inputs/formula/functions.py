"""The fixed list of operators and functions that a formula may use. They treat missing values as R's do.

A function's annotations say how its arguments are read: `Array` is numbers, `Column` is numbers or a factor,
`int` is a degree or a `df`, `float` is one number, and `bool` is TRUE or FALSE.
"""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from e2bstat.inputs.columns import Column, is_missing
from e2bstat.inputs.formula import bases, categories
from e2bstat.inputs.limits import MAX_LEVELS
from e2bstat.rows.blocks import Array

Function = Callable[..., Column]


def _unary(ufunc: Callable[[Array], Array]) -> Function:
    """The ufunc with a signature that `match_arguments` can read."""

    def apply(x: Array) -> Array:
        return ufunc(x)

    return apply


def _variadic(ufunc: Callable[[Array, Array], Array]) -> Function:
    """The binary ufunc, folded over any number of arguments."""

    def apply(x: Array, *others: Array) -> Array:
        return functools.reduce(ufunc, others, x)

    return apply


def _comparison(ufunc: np.ufunc) -> Function:
    return _variadic(lambda x, y: np.where(np.isnan(x) | np.isnan(y), np.nan, ufunc(x, y)))


def _not(x: Array) -> Array:
    return np.where(np.isnan(x), np.nan, x == 0)


def _and(x: Array, y: Array) -> Array:
    """R's `&`: false if either side is, even beside a missing value."""
    return np.where((x == 0) | (y == 0), 0.0, np.where(np.isnan(x) | np.isnan(y), np.nan, 1.0))


def _unequal(x: Column, y: Column) -> Array:
    return 1 - categories.equal(x, y)


def _seq(from_: float, to: float, by: float | None = None, length_out: float | None = None) -> Array:
    """R's `seq`, and its `from:to`."""
    step = math.copysign(1, to - from_) if by is None else by
    count = (to - from_) / step + 1 + 1e-10 if length_out is None and step else length_out or 0
    if not 1 <= count <= MAX_LEVELS + 1 or None not in (by, length_out):
        raise ValueError(f"give by= or length.out=, so that it has 1 to {MAX_LEVELS + 1} values.")
    if length_out is not None:
        return np.linspace(from_, to, math.ceil(count))
    return np.clip(from_ + step * np.arange(int(count)), min(from_, to), max(from_, to))


def _identity(x: Column) -> Column:
    return x


def _is_na(x: Column) -> Array:
    return is_missing(x).astype(float)


def _log(x: Array, base: float | None = None) -> Array:
    if base in (2, 10):  # exact at the base's powers
        return np.log2(x) if base == 2 else np.log10(x)
    return np.log(x) if base is None else np.log(x) / np.log(base)


def _round(x: Array, digits: float = 0) -> Array:
    if not abs(digits) <= 15:
        raise ValueError("digits must be from -15 to 15.")
    return np.round(x, round(digits))


def _scale(x: Array, center: bool = True, scale: bool = True) -> Array:
    observed = ~np.isnan(x)
    if center and observed.any():
        x = x - x[observed].mean()
    spread = np.sqrt(x[observed] @ x[observed] / max(1, observed.sum() - 1))
    return x / spread if scale and spread != 0 else x


def _center(x: Array) -> Array:
    return _scale(x, scale=False)


def _statistic(summary: Callable[[Array], Any]) -> Function:
    """A summary of a whole column, such as its mean, as a function with R's `na.rm`."""

    def apply(x: Array, *, na_rm: bool = False) -> Array:
        observed = _observed(x, na_rm)
        return np.array([summary(observed) if len(observed) > 1 else np.nan])

    return apply


def _quantile(x: Array, probs: Array | None = None, na_rm: bool = False) -> Array:
    observed, levels = _observed(x, na_rm), np.linspace(0, 1, 5) if probs is None else probs
    if not ((levels >= 0) & (levels <= 1)).all():
        raise ValueError("probs must be from 0 to 1.")
    return np.quantile(observed, levels) if len(observed) else levels * np.nan


def _observed(x: Array, na_rm: bool) -> Array:
    """The values that are not missing. Missing ones are refused without `na_rm`."""
    observed = x[~np.isnan(x)]
    if len(observed) < len(x) and not na_rm:
        raise ValueError(
            f"{len(x) - len(observed):,} of the values are missing or undefined. Add na.rm=TRUE."
        )
    return observed


OPERATORS: dict[str, Function] = {
    "*": _variadic(np.multiply),
    "/": _variadic(np.divide),
    "^": _variadic(np.power),
    "%%": _variadic(np.mod),
    "%/%": _variadic(np.floor_divide),
    ":": _seq,
    "negate": _unary(np.negative),
    "<": _comparison(np.less),
    "<=": _comparison(np.less_equal),
    ">": _comparison(np.greater),
    ">=": _comparison(np.greater_equal),
    "==": categories.equal,
    "!=": _unequal,
    "%in%": categories.among,
    "crossed": categories.crossed,  # in a fixed effect
    "!": _not,
    "&": _and,
    "|": _variadic(lambda x, y: _not(_and(_not(x), _not(y)))),
}
FACTORS = ("C", "factor", "as.factor", "ordered")
BASES: dict[str, Function] = {"poly": bases.poly, "bs": bases.bs, "ns": bases.ns, "cr": bases.ns}
# A row's value depends on the other rows.
WHOLE_COLUMN: dict[str, Function] = {
    **BASES,
    "scale": _scale,
    "center": _center,
    "quantile": _quantile,
    "sd": _statistic(functools.partial(np.std, ddof=1)),
    **{name: _statistic(getattr(np, name)) for name in ("mean", "median", "min", "max")},
}
_UFUNCS = ("log2", "log10", "log1p", "exp", "expm1", "sqrt", "abs", "sign", "sin", "cos", "tanh", "floor")
FUNCTIONS: dict[str, Function] = {
    "I": _identity,
    "log": _log,
    **{name: _unary(getattr(np, name)) for name in _UFUNCS},
    **dict.fromkeys(["asinh", "arcsinh"], _unary(np.arcsinh)),
    "ceiling": _unary(np.ceil),
    "round": _round,
    "as.numeric": _unary(np.asarray),
    "as.integer": _unary(np.trunc),
    **dict.fromkeys(["pmin", "minimum"], _variadic(np.minimum)),
    **dict.fromkeys(["pmax", "maximum"], _variadic(np.maximum)),
    "is.na": _is_na,
    "NA": lambda: np.array([np.nan]),
    "ifelse": categories.ifelse,
    "cut": categories.cut,
    **dict.fromkeys(FACTORS, categories.factor),
    "C": categories.coded,
    "relevel": categories.relevel,
    "interaction": categories.interaction,
    "c": categories.combine,
    "seq": _seq,
    **WHOLE_COLUMN,
}
