"""The validated data of one analysis, with the names that messages and tables use."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import pandas as pd

from e2bstat.core.rows import Rows


@dataclass(frozen=True)
class Term:
    """One confounder as the user named it, and the columns of the confounder matrix that code it."""

    name: str
    columns: tuple[int, ...]
    reference: str | None = None  # a factor's most frequent level, such as "region[east]", has no column


@dataclass(frozen=True)
class Labels:
    outcome: str | None
    dose: str
    columns: tuple[str, ...]  # "age", "region[west]"
    terms: tuple[Term, ...]


@dataclass(frozen=True)
class Study:
    rows: Rows
    labels: Labels
    index: pd.Index | None = None  # the input's labels for the rows kept, when it came from a frame
    missing: Mapping[str, int] = field(default_factory=dict)  # missing values by column
    rows_dropped: int = 0
    clusters: int | None = None  # how many codes the column "groups" holds
