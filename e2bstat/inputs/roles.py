"""The options that hold a value for each row. Arrays, formulas, Dask and R all read this one table."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from e2bstat.inputs import containers, sentences
from e2bstat.inputs.limits import MAX_COLUMNS

SECOND_GROUPS = "groups[2]"  # the key of the second kind of two-way clusters
_LONGEST_LIST = 5  # a longer list given as `groups` is read as labels, not as columns
# Errors for a role's invalid numbers. `{}` is the count of rows.
_NOT_FINITE = "is missing or infinite in {}. Mend or drop them."
_BAD_WEIGHT = "is negative, missing or infinite in {}. Weights must be finite and at least zero."
_BAD_TIME = "is negative or infinite in {}. A time at risk must be at least zero."


@dataclass(frozen=True)
class Role:
    """How one option is read, and where its values go."""

    field: str | None  # of `Block`
    labels: bool = False  # categories of any type, which reach the block as integer codes; otherwise numbers
    drops: bool = True  # whether a missing value drops its row; otherwise it is refused
    needs_outcome: bool = False  # whether, with this role, a row that lacks the outcome can never be kept
    several: bool = False  # whether it takes a list of columns, which reach the block as (n, k)
    cov_key: str | None = None  # its key in cov_kwds, if it is given there and not to the model
    least: float = -np.inf  # the smallest number that it takes
    error: str = _NOT_FINITE
    is_weight: bool = False  # scaled to a mean of one, and a row of zero does not count
    logged: bool = False  # whether the block holds the logarithms


_weight = partial(Role, drops=False, least=0.0, error=_BAD_WEIGHT, is_weight=True)
ROLES: dict[str, Role] = {
    "sample_weights": _weight("survey_weights"),
    "base_weights": _weight("log_base_weights", logged=True),
    "weights": _weight("weights"),  # given as `method`
    "exposure": Role("exposure", least=0.0, error=_BAD_TIME),
    "event": Role("event", labels=True, needs_outcome=True),
    "by": Role(None, labels=True),
    "modifier": Role("modifier"),
    "subset": Role(None),  # `model_frame` applies it, and hands it no further
    "absorb": Role("absorbed", labels=True, needs_outcome=True, several=True),
    "groups": Role("clusters", labels=True, cov_key="groups"),
}


@dataclass(frozen=True)
class RoleColumn:
    """What a study keeps of one column of a role."""

    name: str  # the data's column, or else the option
    levels: pd.Index | None = None  # of labels, in the order of their codes
    expression: str | None = None  # if a formula computes it: as it can stand inside another


def role_name(key: str) -> str:
    """The role that a key belongs to. The columns of a role with several have keys such as "absorb[1]"."""
    return key.partition("[")[0]


def role_of(key: str) -> Role:
    return ROLES[role_name(key)]


def absorbs(keys: Iterable[str]) -> bool:
    """Whether fixed effects are among these options or roles."""
    return "absorb" in map(role_name, keys)


def roles_among(arguments: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in arguments.items() if role_name(key) in ROLES}


def split_roles(roles: Mapping[str, Any]) -> dict[str, Any]:
    """The roles that were given, with a key for each column: "absorb[1]", "absorb[2]" and so on."""
    arguments: dict[str, Any] = {}
    for name, given in roles.items():
        if given is not None and ROLES[name].several:
            arguments |= {f"{name}[{k}]": column for k, column in enumerate(_columns(name, given), 1)}
        elif name == "groups" and (ways := kinds_of_cluster(given)):
            arguments |= dict(zip(("groups", SECOND_GROUPS), ways, strict=False))
        elif given is not None:
            arguments[name] = given
    return arguments


def kinds_of_cluster(given: Any) -> list[Any]:
    """The one or two columns in `groups`. A long list of text is one column's labels."""
    if given is None:
        return []
    labels = isinstance(given, list | tuple | pd.Index) and len(given) > _LONGEST_LIST
    ways = [given] if labels else _columns("groups", given)
    if len(ways) > 2:
        raise ValueError(sentences.too_many_ways("groups", len(ways)))
    return ways


def _columns(name: str, given: Any) -> list[Any]:
    """The columns of a frame, a matrix, or a list of names or vectors. Anything else is one column."""
    if isinstance(given, pd.Index):
        given = given.tolist()
    if isinstance(given, Mapping):
        columns = list(given.values())
    elif hasattr(type(given), "columns") and getattr(given, "ndim", 2) == 2:
        columns = [given[label] for label in given.columns]
    elif getattr(given, "ndim", None) == 2:
        columns = [given[:, place] for place in range(given.shape[1])]
    elif isinstance(given, list | tuple) and _lists_columns(given):
        columns = list(given)
    else:
        columns = [given]
    if not 1 <= len(columns) <= MAX_COLUMNS:
        raise ValueError(f"{name} has {len(columns):,} columns. Give it from 1 to {MAX_COLUMNS:,}.")
    return columns


def _lists_columns(items: Sequence[Any]) -> bool:
    """Whether the items are vectors or columns' names. Text that repeats itself is one column's labels."""
    if all(isinstance(item, str) for item in items):
        return len(set(items)) == len(items)
    return all(hasattr(item, "__len__") or containers.is_dask(item) for item in items)
