"""Studies of data that is in memory."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from e2bstat.inputs.census import Census
from e2bstat.inputs.coding import Coding
from e2bstat.inputs.columns import Factor
from e2bstat.inputs.formula.terms import Recipe
from e2bstat.inputs.limits import MAX_SUBGROUPS
from e2bstat.inputs.matrix import Matrix
from e2bstat.inputs.messages import shown
from e2bstat.inputs.reading import Reading, read
from e2bstat.inputs.study import Labels, Study
from e2bstat.inputs.table import option_columns, tabulate
from e2bstat.inputs.text import check_spelling, level_order
from e2bstat.rows.blocks import MemoryRows

Check = Callable[[Labels], None]  # refuses too many columns, before a matrix is made of them


def whole_study(recipe: Recipe, pieces: Mapping[str, Any], missing: str, check: Check | None) -> Study:
    """All the complete rows."""
    table = tabulate(recipe, pieces)
    reading = read(recipe, table)
    census = _checked_census(recipe, reading, missing)
    borrowed = table.matrix if table.matrix and table.matrix.values is reading.matrix else None
    return _study(recipe, reading, census, borrowed, check)


def subgroup_studies(
    recipe: Recipe, pieces: Mapping[str, Any], missing: str, check: Check | None
) -> dict[Any, Study]:
    """A study for each level of `by`. Each reports the missing values of the whole input."""
    recipe = _without_columns(recipe, pieces)
    reading = read(recipe, tabulate(recipe, pieces))
    counts = +_checked_census(recipe, reading, missing).levels["by"]
    by = reading.roles["by"]
    assert isinstance(by, Factor)
    codes = {level: code for code, level in enumerate(by.levels.tolist())}
    studies = {}
    for level in counts if by.origin == "categorical" else sorted(counts, key=level_order):
        part = reading.take(by.codes == codes[level])
        try:
            studies[level] = _study(recipe, part, Census.of(recipe, part), None, check)
        except ValueError as error:
            raise ValueError(f"In the subgroup by={shown(level)}: {error}") from None
    return studies


def clusters_span_subgroups(recipe: Recipe, pieces: Mapping[str, Any]) -> bool:
    roles = read(recipe, tabulate(recipe, pieces)).roles
    by, groups = roles["by"], roles["groups"]
    assert isinstance(by, Factor) and isinstance(groups, Factor)
    one_subgroup = np.empty(len(groups.levels), dtype=by.codes.dtype)
    one_subgroup[groups.codes] = by.codes
    return bool((one_subgroup[groups.codes] != by.codes).any())


def _without_columns(recipe: Recipe, pieces: Mapping[str, Any]) -> Recipe:
    """Terms made of the subgroups' own columns are constant within each, and only add notes that say so."""
    if not isinstance(pieces["by"], str):
        return recipe
    by = set(option_columns(pieces)["by"])
    terms = tuple(term for term in recipe.terms if any(set(node.reads) - by for node in term))
    return replace(recipe, terms=terms or recipe.terms)


def _checked_census(recipe: Recipe, reading: Reading, missing: str) -> Census:
    census = Census.of(recipe, reading)
    census.check(recipe, missing)
    if "by" in census.levels:
        counts, name = +census.levels["by"], reading.role_columns.get("by", "by")
        if not 2 <= len(counts) <= MAX_SUBGROUPS:
            raise ValueError(
                f"by must make 2 to {MAX_SUBGROUPS} subgroups, but {shown(name)} makes {len(counts):,}, "
                f"such as {shown(next(iter(counts)))}. Pass a column with a few categories."
            )
        if census.origins["by"] == "text":
            check_spelling(name, counts, "If these are its categories, make it categorical.")
    return census


def _study(
    recipe: Recipe, reading: Reading, census: Census, borrowed: Matrix | None, check: Check | None
) -> Study:
    census.check_spread(recipe)
    coding = Coding.plan(recipe, census)
    if check is not None:
        check(coding.labels)
    rows = MemoryRows(coding.block(reading))
    return coding.study(rows, census, index=reading.index, positions=reading.positions, matrix=borrowed)
