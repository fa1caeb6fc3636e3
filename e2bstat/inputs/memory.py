"""Read data that are in memory into a `Study`, or into one for each subgroup."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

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
    model: ModelTerms, arguments: Mapping[str, Any], check: Check | None, split: bool
) -> dict[Any, Study]:
    """The one study under the key None, or if `split`, a study for each level of `by`.

    Each subgroup reports the missing values of the whole input.
    """
    model = _without_by_terms(model, arguments) if split else model
    frame = model_frame(model, arguments)
    summary = InputSummary.of(model, frame)
    summary.check(model)
    levels = _subgroup_levels(summary) if "by" in summary.levels else []
    if not split:
        return {None: _study(model, frame, summary, check)}
    by, studies = frame.roles["by"], {}
    assert isinstance(by, Factor)
    for level in levels:
        subgroup = frame.take(by.codes == by.levels.tolist().index(level))
        try:
            studies[level] = _study(model, subgroup, InputSummary.of(model, subgroup), check)
        except ValueError as error:
            raise ValueError(f"In the subgroup by={shown(level)}: {error}") from None
    return studies


def _without_by_terms(model: ModelTerms, arguments: Mapping[str, Any]) -> ModelTerms:
    """The model without the terms that use only the columns of `by`, which are constant in a subgroup."""
    if not isinstance(arguments["by"], str):
        return model
    by = set(option_columns(arguments)["by"])
    terms = tuple(term for term in model.terms if any(set(node.reads) - by for node in term))
    return replace(model, terms=terms or model.terms)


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


def _study(model: ModelTerms, frame: ModelFrame, summary: InputSummary, check: Check | None) -> Study:
    summary.check_variation(model)
    coding = Coding.plan(model, summary)
    if check is not None:
        check(coding.labels)
    rows = MemoryRows(coding.block(frame))
    return coding.study(rows, summary, index=frame.index, positions=frame.positions, matrix=frame.matrix)
