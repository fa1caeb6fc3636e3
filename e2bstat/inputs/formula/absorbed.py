"""The third part of a formula: fixed effects, written as in fixest."""

from e2bstat.inputs import sentences
from e2bstat.inputs.formula.syntax import Node


def split_absorbed(right: Node) -> tuple[Node, dict[str, Node]]:
    """From `dose | confounders | state + year`, the first two parts and the roles that the third gives."""
    if right.kind != "|" or right.parts[0].kind != "|":
        return right, {}
    rest, third = right.parts
    if rest.parts[0].kind == "|":
        raise ValueError(sentences.too_many_parts())
    if third.kind == "sum" and "-" in third.value:
        raise ValueError(sentences.not_a_fixed_effect(third.text))
    terms = dict.fromkeys(map(_factor, third.parts if third.kind == "sum" else (third,)))
    return rest, {f"absorb[{place}]": term for place, term in enumerate(terms, 1)}


def _factor(term: Node) -> Node:
    """`state^year` and `state:year` have a level for each pair."""
    if term.kind in ("^", ":"):
        sides = map(_factor, term.parts)
        parts = (part for side in sides for part in (side.parts if side.kind == "crossed" else (side,)))
        return Node("crossed", None, tuple(parts), term.text)
    if term.kind not in ("name", "call") or not term.uses or term.value == "offset" and term.parts:
        raise ValueError(sentences.not_a_fixed_effect(term.text))
    return term
