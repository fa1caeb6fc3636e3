"""Frozen records to and from nested dicts and lists of text, numbers and arrays."""

from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from types import NoneType, UnionType
from typing import Any, Union, get_args, get_origin, get_type_hints

import numpy as np

from e2bstat.rows.blocks import Array


def to_plain(value: Any) -> Any:
    """A frozen record as nested dicts and lists."""
    if is_dataclass(value):
        return {field.name: to_plain(getattr(value, field.name)) for field in fields(value)}
    if isinstance(value, Mapping):
        return {name: to_plain(item) for name, item in value.items()}
    if isinstance(value, tuple | list):
        return [to_plain(item) for item in value]
    if isinstance(value, np.ndarray):
        return value.copy()
    return value.item() if isinstance(value, np.generic) else value


def from_plain(kind: Any, value: Any) -> Any:
    """Build a value of the annotated `kind`. Types come from the code alone, never from the data."""
    origin, arguments = get_origin(kind), get_args(kind)
    if kind is Any:
        return value
    if origin in (Union, UnionType):
        (inner,) = (argument for argument in arguments if argument is not NoneType)
        return None if value is None else from_plain(inner, value)
    if kind == Array:
        return np.array(value, ndmin=1).astype(float, casting="same_kind", copy=False)
    # R has no scalars and no empty dict, so a record that has been there blurs both.
    if origin is tuple:
        return tuple(from_plain(arguments[0], item) for item in ([value] if np.isscalar(value) else value))
    if origin is dict:
        return {name: from_plain(arguments[1], item) for name, item in dict(value).items()}
    if isinstance(kind, type) and is_dataclass(kind):
        hints = get_type_hints(kind)
        return kind(**{name: from_plain(hints[name], item) for name, item in value.items()})
    return kind(value)
