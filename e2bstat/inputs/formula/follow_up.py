"""The parts of a formula that give a time: `Surv(time, event)` and `offset(log(t))`."""

from dataclasses import replace

from e2bstat.inputs import sentences
from e2bstat.inputs.formula.syntax import Node
from e2bstat.inputs.messages import shown

_NOTHING = Node("constant", 1.0, text="1")


def split_surv(left: Node) -> tuple[Node, dict[str, Node]]:
    """The outcome, and the role that `Surv` gives."""
    if (left.kind, left.value) != ("call", "Surv"):
        return left, {}
    named = {part.value: part.parts[0] for part in left.parts if part.kind == "keyword"}
    unnamed = [part for part in left.parts if part.kind != "keyword"]
    kind = named.pop("type").value if "type" in named else "right"
    if kind not in ("right", "mstate", "counting"):
        raise ValueError(sentences.not_right_censored(left.text, kind))
    if kind == "counting" or (len(named) + len(unnamed) == 3 and named.keys() <= {"time", "time2", "event"}):
        raise ValueError(sentences.delayed_entry(left.text))
    free = [name for name in ("time", "event") if name not in named]
    if len(free) != len(unnamed) or len(named) + len(unnamed) != 2:
        raise ValueError(f"The arguments of {shown(left.text)} do not fit Surv(time, event).")
    named |= dict(zip(free, unnamed, strict=True))
    return named["time"], {"event": named["event"]}


def split_offset(*sides: Node) -> tuple[list[Node], dict[str, Node]]:
    """The sides of the formula without their offset, and the role that it gives."""
    offsets = [term for side in sides for sign, term in _terms(side) if sign == "+" and _is_offset(term)]
    if not offsets:
        return list(sides), {}
    inner = offsets[0].parts[0] if len(offsets) == 1 and len(offsets[0].parts) == 1 else _NOTHING
    if (inner.kind, inner.value, len(inner.parts)) != ("call", "log", 1):
        raise ValueError(sentences.not_a_log_time(" + ".join(offset.text for offset in offsets)))
    return [_without(side, offsets[0]) for side in sides], {"exposure": inner.parts[0]}


def _is_offset(node: Node) -> bool:
    return (node.kind, node.value) == ("call", "offset")


def _terms(side: Node) -> list[tuple[str, Node]]:
    return list(zip(side.value, side.parts, strict=True)) if side.kind == "sum" else [("+", side)]


def _without(side: Node, offset: Node) -> Node:
    kept = [(sign, term) for sign, term in _terms(side) if term is not offset] or [("+", _NOTHING)]
    if len(kept) == 1 and kept[0][0] == "+":
        return kept[0][1]
    return replace(side, value="".join(sign for sign, _ in kept), parts=tuple(term for _, term in kept))
