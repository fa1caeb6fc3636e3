"""Checking the arguments of `shift`."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from e2bstat.inputs.limits import MAX_SHIFTS
from e2bstat.inputs.messages import listing, shown, spelt
from e2bstat.inputs.study import Labels
from e2bstat.rows.blocks import Array

_LOGS = {"log": np.log, "log2": np.log2, "log10": np.log10}
_LOG_OF_COLUMN = re.compile(r"(?:np\.|base::)?(log|log2|log10)\(\s*(`[^`]*`|[\w.]+)\s*\)")


def read_rule(given: Mapping[str, Any]) -> tuple[str, Array]:
    """The one rule that was given, and its values as a checked vector."""
    rules = [rule for rule, values in given.items() if values is not None]
    if len(rules) != 1:
        raise ValueError(
            f"shift takes one of {listing(list(given))}, but got {listing(rules) or 'none'}. For example, "
            f"{spelt('by=1', r='by = 1')} adds 1 to every dose."
        )
    (rule,) = rules
    try:
        values = np.atleast_1d(np.array(given[rule], dtype=float))
    except (TypeError, ValueError):
        raise ValueError(f"{rule} must be a number or a vector of them, not {shown(given[rule])}.") from None
    if values.ndim > 1 or not len(values):
        raise ValueError(f"{rule} has shape {values.shape}. Pass a number, or a vector of one or more.")
    if len(values) > MAX_SHIFTS:
        raise ValueError(
            f"{rule} has {len(values):,} values, and the limit is {MAX_SHIFTS}. Each is a shift of all the "
            "rows, with its own estimate: a list does not give each row its own. Pass a number, or a few."
        )
    if unknown := np.sum(~np.isfinite(values)):
        raise ValueError(f"{unknown} of the values of {rule} are missing or infinite. Drop them.")
    if rule == "times" and values.min() < 0:
        raise ValueError(f"times cannot be negative, but is {values.min():g}. For a fall of 10%, pass 0.9.")
    return rule, values


def require_plain_dose(labels: Labels, factor: float) -> None:
    """Refuse to multiply a transformed dose, which would give a plausible but unintended answer."""
    if not labels.dose_transformed:
        return
    advice = f"Pass by, in the units of {labels.dose}, or fit the curve to the column itself."
    if (match := _LOG_OF_COLUMN.fullmatch(labels.dose)) and factor > 0:
        log, column = match.groups()
        code = spelt(f"by=np.{log}({factor:g})", r=f"by = {log}({factor:g})")
        advice = f"To multiply {column} by {factor:g}, pass {code}, which is {_LOGS[log](factor):.6g}."
    raise ValueError(f"times would multiply {labels.dose}, which is a transformed dose. {advice}")
