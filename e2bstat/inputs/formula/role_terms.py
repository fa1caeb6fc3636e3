"""The parts of a formula that give a role: `Surv(time, event)`, `offset(log(t))` and fixed effects."""

from dataclasses import replace

from e2bstat.inputs import sentences
from e2bstat.inputs.formula.syntax import Node
from e2bstat.inputs.messages import shown

_INTERCEPT = Node("constant", 1.0, text="1")


def split_surv(left: Node) -> tuple[Node, dict[str, Node]]:
    """The outcome, and the role "event" if the left side is `Surv(time, event)`."""
    if not left.calls("Surv"):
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
    """The sides without their `offset(log(t))`, and the role "exposure" if there was one."""
    offsets = [term for side in sides for sign, term in side.addends if sign == "+" and term.calls("offset")]
    if not offsets:
        return list(sides), {}
    inner = offsets[0].parts[0] if len(offsets) == 1 and len(offsets[0].parts) == 1 else _INTERCEPT
    if not inner.calls("log") or len(inner.parts) != 1:
        raise ValueError(sentences.not_a_log_time(" + ".join(offset.text for offset in offsets)))
    return [_without(side, offsets[0]) for side in sides], {"exposure": inner.parts[0]}


def _without(side: Node, offset: Node) -> Node:
    kept = [(sign, term) for sign, term in side.addends if term is not offset] or [("+", _INTERCEPT)]
    if len(kept) == 1 and kept[0][0] == "+":
        return kept[0][1]
    return replace(side, value="".join(sign for sign, _ in kept), parts=tuple(term for _, term in kept))


def split_absorbed(right: Node) -> tuple[Node, dict[str, Node]]:
    """From fixest's `dose | confounders | state + year`, the first two parts and the fixed effects."""
    if right.kind != "|" or right.parts[0].kind != "|":
        return right, {}
    rest, third = right.parts
    if rest.parts[0].kind == "|":
        raise ValueError(sentences.too_many_parts())
    if any(sign == "-" for sign, _ in third.addends):
        raise ValueError(sentences.not_a_fixed_effect(third.text))
    terms = dict.fromkeys(_factor(term) for _, term in third.addends)
    return rest, {f"absorb[{k}]": term for k, term in enumerate(terms, 1)}


def _factor(term: Node) -> Node:
    """One fixed effect. `state^year` and `state:year` have a level for each pair."""
    if term.kind in ("^", ":"):
        sides = map(_factor, term.parts)
        parts = (part for side in sides for part in (side.parts if side.kind == "crossed" else (side,)))
        return Node("crossed", None, tuple(parts), term.text)
    if term.kind not in ("name", "call") or not term.uses or term.calls("offset"):
        raise ValueError(sentences.not_a_fixed_effect(term.text))
    return term
