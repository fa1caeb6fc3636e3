"""The codes of an event, and checks of the options that go with one."""

import math
from numbers import Real
from typing import Any

import numpy as np

from e2bstat.inputs.messages import shown
from e2bstat.inputs.text import level_name

MEASURES = ("risk", "mean_time")
_CENSORED = ("0", "censor", "censored")


def code_of(level: Any) -> str:
    """One spelling for true, 1 and 1.0."""
    name = level_name(level.item() if isinstance(level, np.generic) else level)
    return {"false": "0", "true": "1"}.get(name.casefold(), name)


def means_censored(level: Any) -> bool:
    return code_of(level).casefold() in _CENSORED


def checked_horizon(name: str, value: Any) -> float:
    if (
        isinstance(value, bool | np.timedelta64)
        or not isinstance(value, Real)
        or not 0 < float(value) < math.inf
    ):
        raise ValueError(f"{name} must be a positive number, in the time's own units, not {shown(value)}.")
    return float(value)


def checked_cause(name: str, value: Any) -> str:
    if not isinstance(value, str | Real | np.bool_):
        raise ValueError(f"{name} must be one of the event's values, not {shown(value)}.")
    return code_of(value)
