"""The codes of an event, and checks of the options that go with one."""

import math
from collections.abc import Collection, Mapping
from numbers import Real
from typing import Any

import numpy as np

from e2bstat.inputs.messages import shown
from e2bstat.inputs.text import level_name

MEASURES = ("risk", "mean_time")
MAX_HORIZONS = 50
_CENSORED = ("0", "censor", "censored")


def code_of(level: Any) -> str:
    """An event's level as text, with one spelling for true, 1 and 1.0."""
    name = level_name(level.item() if isinstance(level, np.generic) else level)
    return {"false": "0", "true": "1"}.get(name.casefold(), name)


def means_censored(level: Any) -> bool:
    """Whether this level of an event stands for censoring: 0, false, "censor" or "censored"."""
    return code_of(level).casefold() in _CENSORED


def checked_horizons(name: str, value: Any) -> float | tuple[float, ...]:
    """One horizon; or from a list, the distinct ones in rising order."""
    is_list = isinstance(value, Collection) and not isinstance(value, str | bytes | Mapping)
    if not is_list or getattr(value, "ndim", 1) != 1:
        return _checked_horizon(name, value)
    if not 1 <= len(value) <= MAX_HORIZONS:
        raise ValueError(f"{name} has {len(value):,} values. Give it from 1 to {MAX_HORIZONS}.")
    return tuple(sorted({_checked_horizon(f"Each {name}", horizon) for horizon in value}))


def _checked_horizon(name: str, value: Any) -> float:
    is_number = isinstance(value, Real) and not isinstance(value, bool | np.timedelta64)
    if not is_number or not 0 < float(value) < math.inf:
        raise ValueError(f"{name} must be a positive number, in the time's own units, not {shown(value)}.")
    return float(value)


def checked_cause(name: str, value: Any) -> str:
    """The event of interest among competing risks, as `code_of` spells it."""
    if not isinstance(value, str | Real | np.bool_):
        raise ValueError(f"{name} must be one of the event's values, not {shown(value)}.")
    return code_of(value)
