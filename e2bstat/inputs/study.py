"""The validated data of one analysis, with the names that messages and tables use."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import pandas as pd

from e2bstat.inputs.matrix import Matrix
from e2bstat.inputs.messages import choices, shown
from e2bstat.inputs.roles import RoleColumn
from e2bstat.rows.blocks import Array, Rows
from e2bstat.rows.design import SamplingDesign
from e2bstat.rows.outcome import FollowUp, MissingOutcomes


@dataclass(frozen=True)
class Term:
    """One confounder as the user named it, and the columns of the confounder matrix that code it."""

    name: str
    columns: tuple[int, ...]
    reference: str | None = None  # a factor's most frequent level, such as "region[east]", has no column
    uses: tuple[str, ...] = ()  # the columns of the data that it is computed from


@dataclass(frozen=True)
class Labels:
    """The names of the outcome, the dose, and the confounders' columns and terms."""

    outcome: str | None
    dose: str
    columns: tuple[str, ...]  # "age", "region[west]"
    terms: tuple[Term, ...]
    dose_transformed: bool = False  # by the formula, as in log(price)

    @property
    def factors(self) -> tuple[Term, ...]:
        """The terms that are coded as one column for each level but one."""
        return tuple(term for term in self.terms if term.reference is not None and term.columns)

    def columns_of(self, name: str) -> list[int]:
        """The positions of a term's columns, and of those of the terms that are computed from it."""
        return [column for term in self.terms if name in (term.name, *term.uses) for column in term.columns]


@dataclass(frozen=True)
class Study:
    """The rows of one analysis, with their names, their sampling design and what was dropped."""

    rows: Rows
    labels: Labels
    index: pd.Index | None = None  # labels of the rows kept; positions, if unlabelled rows were left out
    missing: Mapping[str, int] = field(default_factory=dict)  # missing values by column
    rows_dropped: int = 0
    design: SamplingDesign = SamplingDesign()
    has_base_weights: bool = False
    roles: Mapping[str, tuple[RoleColumn, ...]] = field(default_factory=dict)  # those that were given
    positions: Array | None = None  # of the rows in the input; None if they are all of it, or on Dask
    notes: tuple[str, ...] = ()  # sentences on what was dropped while reading
    matrix: Matrix | None = None  # the confounders, when they may be the user's own array
    in_memory: bool = True  # False on Dask
    follow_up: FollowUp | None = None  # once the outcome has become a rate, or been cut at a horizon
    missing_outcomes: MissingOutcomes | None = None  # if rows that lack the outcome were kept

    def require_unchanged(self) -> None:
        """Refuse to go on if the user has written to a large array that the rows share."""
        if self.matrix is not None:
            self.matrix.require_unchanged()

    def without(self, term_name: str) -> "Study":
        """The same rows without one term. Without `age`, the terms `I(age^2)` and `age:female` go too."""
        self.require_unchanged()
        names = [term.name for term in self.labels.terms]
        if term_name not in names:
            raise ValueError(f"{shown(term_name)} is not a confounder. {choices(term_name, names)}")
        kept = [term for term in self.labels.terms if term_name not in (term.name, *term.uses)]
        columns = [column for term in kept for column in term.columns]
        terms = tuple(replace(term, columns=tuple(map(columns.index, term.columns))) for term in kept)
        labels = replace(self.labels, columns=tuple(self.labels.columns[j] for j in columns), terms=terms)
        return replace(self, rows=self.rows.select(columns), labels=labels, matrix=None)
