"""An option that names its labels as fixest does: "school^class" has a label for each pair."""

from collections.abc import Collection, Mapping

import numpy as np

from e2bstat.inputs import sentences
from e2bstat.inputs.columns import read_factor
from e2bstat.inputs.containers import Vector
from e2bstat.inputs.formula.categories import check_text, crossed
from e2bstat.inputs.formula.syntax import Node, parse
from e2bstat.inputs.limits import MAX_FORMULA_LENGTH

_COMBINING = ("by", "absorb", "groups", "strata")


def columns_named(option: str, text: str, available: Collection[str]) -> tuple[str, ...]:
    """The columns behind an option's text, which may not all exist. A column's own name comes first."""
    option = option.partition("[")[0]
    if text in available or option not in _COMBINING:
        return (text,)
    try:
        tree = parse(text[:MAX_FORMULA_LENGTH].strip().removeprefix("~"), available)
    except ValueError:
        return (text,)
    if tree.kind == "sum" and set(tree.value) == {"+"} and set(tree.uses) <= set(available):
        raise ValueError(sentences.sum_of_labels(option, *(part.text for part in tree.parts)))
    if all(map(_combines, tree.walk())) and tree.uses:
        return tree.uses
    if tree.uses and set(tree.uses) <= set(available):
        raise ValueError(sentences.not_labels(option, text))
    return (text,)


def combined(option: str, names: tuple[str, ...], columns: Mapping[str, Vector]) -> Vector:
    """One column as it is; of several, a label for each combination, missing where any of them is."""
    if len(names) == 1:
        return columns[names[0]]
    factors = {name: read_factor(name, columns[name]) for name in names}
    for name in names if option == "by" else ():  # as for one column of subgroups
        check_text(name, factors[name])
    found = crossed(*factors.values())
    return np.append(found.levels, np.array([None]))[found.codes]


def _combines(node: Node) -> bool:
    return node.kind in ("name", "^", ":", "/") or (node.kind, node.value) == ("call", "interaction")
