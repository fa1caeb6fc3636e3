"""Checks of one option's value. Each takes the option's name and its value, and returns what to keep."""

import inspect
from collections.abc import Callable, Collection, Mapping
from numbers import Integral
from typing import Any

import numpy as np

from e2bstat.inputs import sentences
from e2bstat.inputs.messages import shown


def refuse_unknown(
    given: Mapping[str, Any], function: Callable[..., Any], also: Collection[str] = ()
) -> None:
    """Refuse a keyword that is neither the function's nor in `also`, and list the function's own."""
    if given:
        parameters = inspect.signature(function).parameters.values()
        known = [parameter.name for parameter in parameters if parameter.default is not parameter.empty]
        for name in given:
            if name not in known and name not in also:
                raise ValueError(sentences.no_option(name, known))


def one_of(name: str, value: Any, known: Collection[str]) -> str:
    """The value, which must be one of the `known` names."""
    if not isinstance(value, str) or value not in known:
        raise ValueError(sentences.not_one_of(name, value, known))
    return value


def whole(name: str, value: Any, least: int, most: int) -> int:
    """The value, which must be a whole number from `least` to `most`."""
    if isinstance(value, bool) or not isinstance(value, Integral) or not least <= int(value) <= most:
        raise ValueError(f"{name} must be a whole number from {least:,} to {most:,}, not {shown(value)}.")
    return int(value)


def flag(name: str, value: Any) -> bool:
    """The value, which must be true or false."""
    if not isinstance(value, bool | np.bool_):
        raise ValueError(sentences.not_a_flag(name, value))
    return bool(value)
