"""Options such as `groups` that combine columns as fixest does: "school^class" has a label for each pair."""

from collections.abc import Collection, Mapping

import numpy as np

from e2bstat.inputs.columns import read_factor
from e2bstat.inputs.containers import Vector
from e2bstat.inputs.formula.categories import check_text, crossed
from e2bstat.inputs.formula.syntax import Node, parse
from e2bstat.inputs.limits import MAX_FORMULA_LENGTH
from e2bstat.inputs.messages import shown

_COMBINING = ("by", "absorb", "groups", "strata")


def columns_named(option: str, text: str, available: Collection[str]) -> tuple[str, ...]:
    """The columns that an option's text names, which may not all exist. A column of that very name wins."""
    option = option.partition("[")[0]
    if text in available or option not in _COMBINING:
        return (text,)
    try:
        tree = parse(text[:MAX_FORMULA_LENGTH].strip().removeprefix("~"), available)
    except ValueError:
        return (text,)
    if tree.kind == "sum" and set(tree.value) == {"+"} and set(tree.uses) <= set(available):
        raise ValueError(_sum_message(option, [part.text for part in tree.parts]))
    if all(map(_combines, tree.walk())) and tree.uses:
        return tree.uses
    if tree.uses and set(tree.uses) <= set(available):
        raise ValueError(
            f"{option} cannot be {shown(text)}. Name a column, or join columns with ^ for a label to each "
            "combination. Compute anything else as a column of the data."
        )
    return (text,)


def combined_labels(option: str, names: tuple[str, ...], columns: Mapping[str, Vector]) -> Vector:
    """One column as it is; of several, a label for each combination, missing where any of them is."""
    if len(names) == 1:
        return columns[names[0]]
    factors = {name: read_factor(name, columns[name]) for name in names}
    for name in names if option == "by" else ():  # as for one column of subgroups
        check_text(name, factors[name])
    combinations = crossed(*factors.values())
    return np.append(combinations.levels, np.array([None]))[combinations.codes]


def _combines(node: Node) -> bool:
    return node.kind in ("name", "^", ":", "/") or node.calls("interaction")


def _sum_message(option: str, columns: list[str]) -> str:
    """The refusal of `a + b` as an option, with what the user may have meant."""
    way = f"For a label to each combination, write {shown('^'.join(columns))}."
    if option == "absorb":
        return f"absorb is no formula. For each factor's own effects, pass {columns}. {way}"
    clustering = f" To cluster in two ways, pass {columns[:2]}." * (option == "groups")
    return f"{option} takes one set of labels, not {shown(' + '.join(columns))}.{clustering} {way}"
