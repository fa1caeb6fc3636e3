"""The kinds of study. Shared code calls the steps of `interface`, and never asks which kind it has."""

from collections.abc import Collection
from functools import cache
from typing import Any

from e2bstat.inputs.roles import ROLES, Role
from e2bstat.records.analysis import CurveFacts
from e2bstat.records.options import FitOptions
from e2bstat.studies.censoring.missing.steps import Nonresponse
from e2bstat.studies.censoring.steps import Censoring
from e2bstat.studies.fixed_effects.steps import Panels
from e2bstat.studies.interface import StudyKind, Words
from e2bstat.studies.modifier.steps import Modification
from e2bstat.studies.rates.steps import Rates

# By the role that makes a study of that kind. Where a study is of several, earlier kinds wrap later ones.
KINDS: dict[str, type[StudyKind]] = {
    "absorb": Panels,
    "event": Censoring,
    "exposure": Rates,
    "missing": Nonresponse,
    "modifier": Modification,
}


def register(role: str, kind: type[StudyKind]) -> None:
    """Add a kind of study. A role that is new holds a number for each row, as `Block.auxiliary`."""
    KINDS[role] = kind
    ROLES.setdefault(role, Role("auxiliary"))


def kind_of(roles: Collection[str]) -> StudyKind:
    """The steps of a study that has these roles."""
    return _combined((*(kind for role, kind in KINDS.items() if role in roles), StudyKind))()


def checked_options(options: FitOptions, given: Collection[str]) -> FitOptions:
    """As `StudyKind.check`, once no option is seen to belong to another kind of study."""
    for role, kind in KINDS.items():
        if role not in given:
            kind.refuse_own_options(options)
    return kind_of(given).check(options, given)


def words_for(facts: CurveFacts) -> Words:
    """What the kinds of a fitted study say of it."""
    found = (kind.words for kind in KINDS.values() if kind.words.describes(facts.analysis))
    return _combined((*found, Words))(facts)


@cache
def _combined(classes: tuple[type, ...]) -> Any:
    """One class in which each reaches the next through `super()`."""
    return type("Combined", classes, {})
