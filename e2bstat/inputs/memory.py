"""Studies of data that is in memory."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from e2bstat.core.rows import MemoryRows
from e2bstat.inputs.coding import Coding
from e2bstat.inputs.columns import Factor
from e2bstat.inputs.formula import Design
from e2bstat.inputs.limits import MAX_SUBGROUPS, check_constraints
from e2bstat.inputs.matrix import Matrix
from e2bstat.inputs.messages import shown
from e2bstat.inputs.reading import Reading, read
from e2bstat.inputs.survey import Survey
from e2bstat.inputs.table import tabulate
from e2bstat.inputs.text import check_spelling, level_order
from e2bstat.options import BalanceOptions
from e2bstat.study import Study


def whole_study(
    design: Design, pieces: Mapping[str, Any], missing: str, balance: BalanceOptions | None
) -> Study:
    """All the complete rows."""
    table = tabulate(design, pieces)
    reading = read(design, table)
    survey = _checked_survey(design, reading, missing)
    borrowed = table.matrix if table.matrix and table.matrix.values is reading.matrix else None
    return _study(design, reading, survey, borrowed, balance)


def subgroup_studies(
    design: Design, pieces: Mapping[str, Any], missing: str, balance: BalanceOptions | None
) -> dict[Any, Study]:
    """A study for each level of `by`. Each reports the missing values of the whole input."""
    design = _without_column(design, pieces["by"])
    reading = read(design, tabulate(design, pieces))
    counts = +_checked_survey(design, reading, missing).levels["by"]
    by = reading.roles["by"]
    assert isinstance(by, Factor)
    codes = {level: code for code, level in enumerate(by.levels.tolist())}
    studies = {}
    for level in counts if by.origin == "categorical" else sorted(counts, key=level_order):
        part = reading.take(by.codes == codes[level])
        try:
            studies[level] = _study(design, part, Survey.of(design, part), None, balance)
        except ValueError as error:
            raise ValueError(f"In the subgroup by={shown(level)}: {error}") from None
    return studies


def clusters_span_subgroups(design: Design, pieces: Mapping[str, Any]) -> bool:
    roles = read(design, tabulate(design, pieces)).roles
    by, groups = roles["by"], roles["groups"]
    assert isinstance(by, Factor) and isinstance(groups, Factor)
    one_subgroup = np.empty(len(groups.levels), dtype=by.codes.dtype)
    one_subgroup[groups.codes] = by.codes
    return bool((one_subgroup[groups.codes] != by.codes).any())


def _without_column(design: Design, by: Any) -> Design:
    """Terms made of the subgroups' own column are constant within each, and only add notes that say so."""
    if not isinstance(by, str):
        return design
    terms = tuple(term for term in design.terms if any(set(node.uses) != {by} for node in term))
    return replace(design, terms=terms or design.terms)


def _checked_survey(design: Design, reading: Reading, missing: str) -> Survey:
    survey = Survey.of(design, reading)
    survey.check(design, missing)
    if "by" in survey.levels:
        counts, name = +survey.levels["by"], reading.role_columns.get("by", "by")
        if not 2 <= len(counts) <= MAX_SUBGROUPS:
            raise ValueError(
                f"by must make 2 to {MAX_SUBGROUPS} subgroups, but {shown(name)} makes {len(counts):,}, "
                f"such as {shown(next(iter(counts)))}. Pass a column with a few categories."
            )
        if survey.origins["by"] == "text":
            check_spelling(name, counts, "If these are its categories, make it categorical.")
    return survey


def _study(
    design: Design, reading: Reading, survey: Survey, borrowed: Matrix | None, balance: BalanceOptions | None
) -> Study:
    survey.check_spread(design)
    coding = Coding.plan(design, survey)
    if balance is not None:
        check_constraints(coding.labels, balance)
    rows = MemoryRows(coding.block(reading))
    return coding.study(rows, survey, index=reading.index, positions=reading.positions, matrix=borrowed)
