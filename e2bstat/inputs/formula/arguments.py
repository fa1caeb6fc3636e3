"""Matching a call's arguments to a function's parameters as R does, and reading them by their types."""

import functools
import inspect
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from e2bstat.inputs.columns import Column, as_numbers
from e2bstat.inputs.formula.syntax import Node
from e2bstat.inputs.limits import MAX_DEGREE, MAX_SPLINE_DF
from e2bstat.inputs.messages import shown
from e2bstat.rows.blocks import Array

_COLUMNS, _ARRAYS = (Column, Column | None), (Array, Array | None)  # annotations


def match_arguments(call: Node, function: Callable[..., Any]) -> list[tuple[str, Node]]:
    """Pairs of a parameter's name and its argument, in the parameters' order.

    As in R, keywords may be abbreviated, and the unnamed arguments fill the parameters that are left.
    """
    parameters = _parameters(function)
    named: dict[str, Node] = {}
    for part in (part for part in call.parts if part.kind == "keyword"):
        names = [name for name in parameters if name.startswith(part.value.lower().replace(".", "_"))]
        if len(names) != 1 or names[0] in named or is_variadic(function):
            raise _mismatch(call, function)
        named[names[0]] = part.parts[0]
    unnamed = [part for part in call.parts if part.kind != "keyword"]
    free = [name for name, p in parameters.items() if name not in named and p.kind is not p.KEYWORD_ONLY]
    if is_variadic(function):
        free += free[-1:] * len(unnamed)
    given = [*zip(free, unnamed, strict=False), *named.items()]
    required = {name for name, p in parameters.items() if p.default is p.empty and p.kind != p.VAR_POSITIONAL}
    if len(unnamed) > len(free) or not required <= dict(given).keys():
        raise _mismatch(call, function)
    return sorted(given, key=lambda pair: list(parameters).index(pair[0]))


def convert_argument(function: Callable[..., Any], name: str, value: Column, part: Node, call: Node) -> Any:
    """The value of the argument `part`, as the type that the parameter `name` has."""
    kind = _parameters(function)[name].annotation
    if kind in _COLUMNS:
        return value
    numbers = as_numbers(part.text, value)
    if kind in _ARRAYS:
        return numbers
    number = float(numbers[0]) if len(numbers) == 1 else np.nan
    convert: type
    if kind is bool:
        convert, wanted, valid = kind, "TRUE or FALSE", number in (0, 1)
    elif kind in (int, int | None):
        most = MAX_SPLINE_DF if name == "df" else MAX_DEGREE
        convert, wanted, valid = int, f"a whole number from 1 to {most}", number in range(1, most + 1)
    else:
        convert, wanted, valid = float, "one number", bool(np.isfinite(number))
    if not valid:
        raise ValueError(f"In {shown(call.text)}, {shown(part.text)} must be {wanted}.")
    return convert(number)


@functools.cache
def is_variadic(function: Callable[..., Any]) -> bool:
    """Whether the function takes any number of arguments, as `pmax` and `c` do."""
    return any(parameter.kind is parameter.VAR_POSITIONAL for parameter in _parameters(function).values())


@functools.cache
def _parameters(function: Callable[..., Any]) -> Mapping[str, inspect.Parameter]:
    return inspect.signature(function).parameters


def _mismatch(call: Node, function: Callable[..., Any]) -> ValueError:
    """The error for arguments that do not fit, with the parameters as R spells them."""
    names = [name.strip("_").replace("_", ".").replace("bound", "Bound") for name in _parameters(function)]
    if is_variadic(function):
        names[-1] = "..."
    return ValueError(f"The arguments of {shown(call.text)} do not fit {call.value}({', '.join(names)}).")
