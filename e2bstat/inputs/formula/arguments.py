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


def matched(call: Node, function: Callable[..., Any]) -> list[tuple[str, Node]]:
    """The arguments in the parameters' order. Keywords may be cut short, and the rest fill the gaps."""
    parameters = _parameters(function)
    named: dict[str, Node] = {}
    for part in (part for part in call.parts if part.kind == "keyword"):
        start = part.value.lower().replace(".", "_")
        names = [name for name in parameters if name.startswith(start)]
        if len(names) != 1 or names[0] in named or takes_any_number(function):
            raise _misuse(call, parameters)
        named[names[0]] = part.parts[0]
    unnamed = [part for part in call.parts if part.kind != "keyword"]
    free = [
        name for name, each in parameters.items() if name not in named and each.kind is not each.KEYWORD_ONLY
    ]
    if takes_any_number(function):
        free += free[-1:] * len(unnamed)
    given = [*zip(free, unnamed, strict=False), *named.items()]
    needed = {
        name
        for name, each in parameters.items()
        if each.default is each.empty and each.kind is not each.VAR_POSITIONAL
    }
    if len(unnamed) > len(free) or not needed <= dict(given).keys():
        raise _misuse(call, parameters)
    return sorted(given, key=lambda pair: list(parameters).index(pair[0]))


def read(function: Callable[..., Any], name: str, value: Column, part: Node, call: Node) -> Any:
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
def takes_any_number(function: Callable[..., Any]) -> bool:
    return any(each.kind is each.VAR_POSITIONAL for each in _parameters(function).values())


_COLUMNS, _ARRAYS = (Column, Column | None), (Array, Array | None)


@functools.cache
def _parameters(function: Callable[..., Any]) -> Mapping[str, inspect.Parameter]:
    return inspect.signature(function).parameters


def _misuse(call: Node, parameters: Mapping[str, inspect.Parameter]) -> ValueError:
    names = [
        "..."
        if each.kind is each.VAR_POSITIONAL
        else name.strip("_").replace("_", ".").replace("bound", "Bound")
        for name, each in parameters.items()
    ]
    return ValueError(f"The arguments of {shown(call.text)} do not fit {call.value}({', '.join(names)}).")
