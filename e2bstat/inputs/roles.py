"""The options that hold a value for each row. Arrays, formulas, Dask and R all read this one table."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from e2bstat.inputs import containers, sentences
from e2bstat.inputs.limits import LARGEST, MAX_COLUMNS
from e2bstat.rows.blocks import Array

LOG_OF_ZERO = -1e4  # Finite, yet its exponential is exactly zero.
SECOND_GROUPS = "groups[2]"  # the key of the second kind of two-way clusters
_LONGEST_LIST = 5  # that is taken for columns of clusters


@dataclass(frozen=True)
class Rule:
    """Which numbers a role takes, and what to say of the others. `{}` is their count."""

    allows: Callable[[Array], Array]
    complaint: str


FINITE = Rule(lambda values: np.abs(values) < LARGEST, "is missing or infinite in {}. Mend or drop them.")
WEIGHTS = Rule(
    lambda values: (values >= 0) & (values < LARGEST),
    "is negative, missing or infinite in {}. Weights must be finite and at least zero.",
)
TIMES = Rule(WEIGHTS.allows, "is negative or infinite in {}. A time at risk must be at least zero.")


@dataclass(frozen=True)
class Role:
    """How one option is read, and where its values go."""

    field: str | None  # of `Block`
    labels: bool = False  # categories of any type, which reach the block as integer codes; otherwise numbers
    drops: bool = True  # whether a missing value drops its row; otherwise it is refused
    needs_outcome: bool = False  # whether, with this role, a row that lacks the outcome can never be kept
    several: bool = False  # whether it takes a list of columns, which reach the block as (n, k)
    cov_key: str | None = None  # its key in cov_kwds, if it is given there and not to the model
    rule: Rule = FINITE
    weighs: bool = False  # scaled to a mean of one, and a row of zero does not count
    stored: Callable[[Array], Array] | None = None  # what the block holds, if not the numbers themselves


def _logarithm(values: Array) -> Array:
    return np.log(values, out=np.full(len(values), LOG_OF_ZERO), where=values > 0)


ROLES: dict[str, Role] = {
    "sample_weights": Role("survey_weights", drops=False, rule=WEIGHTS, weighs=True),
    "base_weights": Role("log_base_weights", drops=False, rule=WEIGHTS, weighs=True, stored=_logarithm),
    "weights": Role("weights", drops=False, rule=WEIGHTS, weighs=True),  # given as `method`
    "exposure": Role("exposure", rule=TIMES),
    "event": Role("event", labels=True, needs_outcome=True),
    "by": Role(None, labels=True),
    "modifier": Role("modifier"),
    "subset": Role(None),  # `read` applies it first, and hands it no further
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
    """The columns of a role that takes several have keys such as "absorb[1]"."""
    return key.partition("[")[0]


def role_of(key: str) -> Role:
    return ROLES[role_name(key)]


def absorbs(keys: Iterable[str]) -> bool:
    """Whether fixed effects are among these options or roles."""
    return "absorb" in map(role_name, keys)


def role_keys(pieces: Mapping[str, Any]) -> list[str]:
    return [key for key in pieces if role_name(key) in ROLES]


def one_column_each(roles: Mapping[str, Any]) -> dict[str, Any]:
    """The roles that were given, by key."""
    pieces: dict[str, Any] = {}
    for name, given in roles.items():
        if given is not None and ROLES[name].several:
            pieces |= {f"{name}[{place}]": part for place, part in enumerate(_columns(name, given), 1)}
        elif name == "groups" and (ways := kinds_of_cluster(given)):
            pieces |= dict(zip(("groups", SECOND_GROUPS), ways, strict=False))
        elif given is not None:
            pieces[name] = given
    return pieces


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
    """Of a frame or a matrix, or a list of names or of vectors. Anything else is one column."""
    if isinstance(given, pd.Index):
        given = given.tolist()
    if isinstance(given, Mapping):
        columns = list(given.values())
    elif hasattr(type(given), "columns") and getattr(given, "ndim", 2) == 2:
        columns = [given[label] for label in given.columns]
    elif getattr(given, "ndim", None) == 2:
        columns = [given[:, place] for place in range(given.shape[1])]
    elif isinstance(given, list | tuple) and all(map(_is_column, given)) and not _repeats(given):
        columns = list(given)
    else:
        columns = [given]
    if not 1 <= len(columns) <= MAX_COLUMNS:
        raise ValueError(f"{name} has {len(columns):,} columns. Give it from 1 to {MAX_COLUMNS:,}.")
    return columns


def _is_column(value: Any) -> bool:
    return hasattr(value, "__len__") or containers.is_dask(value)


def _repeats(values: Any) -> bool:
    """A list of text is one column's labels if it repeats itself, and otherwise the names of columns."""
    return all(isinstance(value, str) for value in values) and len(set(values)) < len(values)
