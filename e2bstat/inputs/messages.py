"""Pieces of messages and summaries: names, lists and numbers as text."""

import difflib
import inspect
import math
import re
import warnings
from collections.abc import Iterable, Mapping, Sequence
from contextvars import ContextVar
from pathlib import Path

import numpy as np

_PACKAGE = str(Path(__file__).parents[1])
FROM_R = ContextVar("FROM_R", default=False)  # true during a call from the R package


def spelt(python: str, *, r: str) -> str:
    """A piece of code within a sentence, in the language that the user writes."""
    return r if FROM_R.get() else python


def setting(name: str, value: bool) -> str:
    """A true or false option as code, in the language that the user writes."""
    return spelt(f"{name}={value}", r=f"{name} = {str(value).upper()}")


def shown(value: object) -> str:
    """A value in quotes, cut short if it is long."""
    text = str(value)
    return repr(text if len(text) <= 60 else text[:57] + "...")


def counted(count: int, noun: str) -> str:
    """A count with its noun, such as "1 row" or "2,500 rows"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listing(names: Sequence[str], most: int = 8) -> str:
    """Names joined by commas, cut short when there are many."""
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest


def choices(wrong: str, names: Iterable[str], most: int = 30) -> str:
    """A suggestion of the name closest to `wrong`, if one is close, and then the list of names."""
    names = list(names)
    folded = {name.strip().casefold(): name for name in names}
    near = difflib.get_close_matches(wrong.casefold(), folded, n=1)
    guess = f"Did you mean {shown(folded[near[0]])}? " if near else ""
    return f"{guess}The choices are {listing([shown(name) for name in names], most)}."


def missing_counts(missing: Mapping[str, int], most: int = 10) -> str:
    """Missing values by column, the emptiest first."""
    worst = sorted(missing.items(), key=lambda item: -item[1])
    listed = ", ".join(f"{count:,} in {shown(name)}" for name, count in worst[:most])
    return listed + (f", and some in {len(worst) - most} more" if len(worst) > most else "")


def warn_user(message: str) -> None:
    """Warn at the first caller outside the package."""
    frame, level = inspect.currentframe(), 1
    while frame is not None and Path(frame.f_code.co_filename).is_relative_to(_PACKAGE):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, UserWarning, stacklevel=level)


def written(name: str) -> str:
    """A column or a call as it goes in a formula: in backticks, if it needs them."""
    return name if re.fullmatch(r"[\w.]+|[\w.]+\(.*\)", name) else f"`{name}`"


def in_words(items: list[str]) -> str:
    """A list as prose: "a, b and c"."""
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def number(value: float, digits: int = 4) -> str:
    """A number to `digits` significant digits, in scientific notation only when very large or small."""
    if not math.isfinite(value) or value == 0 or not 1e-4 <= abs(value) < 1e12:
        return f"{value:z.{digits}g}"
    decimals = max(digits - 1 - math.floor(math.log10(abs(value))), 0)
    return np.format_float_positional(value, precision=decimals, trim="-")
