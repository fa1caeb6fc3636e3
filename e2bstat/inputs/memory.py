"""Read data that are in memory into a `Study`, or into one for each subgroup."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from e2bstat.inputs.coding import Coding
from e2bstat.inputs.columns import Factor
from e2bstat.inputs.formula.terms import ModelTerms
from e2bstat.inputs.limits import MAX_SUBGROUPS
from e2bstat.inputs.messages import shown
from e2bstat.inputs.model_frame import ModelFrame, model_frame
from e2bstat.inputs.study import Labels, Study
from e2bstat.inputs.table import option_columns
from e2bstat.inputs.text import check_spelling, level_order
from e2bstat.inputs.validation import InputSummary
from e2bstat.rows.blocks import MemoryRows

Check = Callable[[Labels], None]  # refuses too many constraints, before the confounder matrix is built


def read_studies(
    recipe: ModelTerms, arguments: Mapping[str, Any], check: Check | None, split: bool
) -> dict[Any, Study]:
    """The one study under the key None, or if `split`, a study for each level of `by`.

    Each subgroup reports the missing values of the whole input.
    """
    recipe = _without_by_terms(recipe, arguments) if split else recipe
    frame = model_frame(recipe, arguments)
    summary = InputSummary.of(recipe, frame)
    summary.check(recipe)
    levels = _subgroup_levels(summary) if "by" in summary.levels else []
    if not split:
        return {None: _study(recipe, frame, summary, check)}
    by, studies = frame.roles["by"], {}
    assert isinstance(by, Factor)
    for level in levels:
        subgroup = frame.take(by.codes == by.levels.tolist().index(level))
        try:
            studies[level] = _study(recipe, subgroup, InputSummary.of(recipe, subgroup), check)
        except ValueError as error:
            raise ValueError(f"In the subgroup by={shown(level)}: {error}") from None
    return studies


def clusters_overlap(recipe: ModelTerms, arguments: Mapping[str, Any]) -> bool:
    """Whether some cluster has rows in more than one subgroup."""
    roles = model_frame(recipe, arguments).roles
    by, groups = roles["by"], roles["groups"]
    assert isinstance(by, Factor) and isinstance(groups, Factor)
    last_subgroup = np.empty(len(groups.levels), dtype=by.codes.dtype)
    last_subgroup[groups.codes] = by.codes
    return bool((last_subgroup[groups.codes] != by.codes).any())


def _without_by_terms(recipe: ModelTerms, arguments: Mapping[str, Any]) -> ModelTerms:
    """The recipe without the terms that use only the columns of `by`, which are constant in a subgroup."""
    if not isinstance(arguments["by"], str):
        return recipe
    by = set(option_columns(arguments)["by"])
    terms = tuple(term for term in recipe.terms if any(set(node.reads) - by for node in term))
    return replace(recipe, terms=terms or recipe.terms)


def _subgroup_levels(summary: InputSummary) -> list[Any]:
    """The levels of `by` that have rows, checked, in a categorical's own order or else sorted."""
    counts, name, origin = +summary.levels["by"], summary.role_names["by"], summary.origins["by"]
    if not 2 <= len(counts) <= MAX_SUBGROUPS:
        raise ValueError(
            f"by must make 2 to {MAX_SUBGROUPS} subgroups, but {shown(name)} makes {len(counts):,}, "
            f"such as {shown(next(iter(counts)))}. Pass a column with a few categories."
        )
    if origin == "text":
        check_spelling(name, counts, "If these are its categories, make it categorical.")
    return list(counts) if origin == "categorical" else sorted(counts, key=level_order)


def _study(recipe: ModelTerms, frame: ModelFrame, summary: InputSummary, check: Check | None) -> Study:
    summary.check_variation(recipe)
    coding = Coding.plan(recipe, summary)
    if check is not None:
        check(coding.labels)
    rows = MemoryRows(coding.block(frame))
    return coding.study(rows, summary, index=frame.index, positions=frame.positions, matrix=frame.matrix)
