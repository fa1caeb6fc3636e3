"""Syntax that means something of its own in survival, fixest, lme4 or mgcv, and is refused by name."""

from e2bstat.data import sentences
from e2bstat.data.formula.syntax import Node


def refuse_foreign(tree: Node) -> None:
    """Before the formula is split, so that no part of such a term is taken for something else."""
    if tree.kind == "~" and any(node.kind == "~" for part in tree.parts for node in part.walk()):
        raise ValueError(sentences.no_instruments(tree.text))
    if tree.kind == "~" and tree.parts[0].kind == "call" and tree.parts[0].value in ("c", "cbind"):
        raise ValueError(sentences.several_outcomes(tree.parts[0].text))
    _refuse_bars(tree.parts[1] if tree.kind == "~" else tree)
    for node in tree.walk():
        if node.kind == "[":
            raise ValueError(sentences.varying_slopes(node.text, *(part.text for part in node.parts[:2])))
        if node.kind == "call" and (node.value in sentences.SPECIAL_TERMS or _is_random_smooth(node)):
            raise ValueError(special(node))


def special(call: Node) -> str:
    columns = [part.text for part in call.parts if part.kind != "keyword"]
    return sentences.special_term(call.text, "ranef" if _is_random_smooth(call) else call.value, *columns[:2])


def _is_random_smooth(call: Node) -> bool:
    """mgcv's `s(id, bs="re")`."""
    bases = [part.parts[0].value for part in call.parts if (part.kind, part.value) == ("keyword", "bs")]
    return call.value == "s" and bases == ["re"]


def _refuse_bars(node: Node) -> None:
    """Among the terms, a bar in parentheses is lme4's. Within a call or a test it means "or"."""
    if node.kind == "||" or node.kind == "|" and node.enclosed and not node.parts[1].is_test:
        raise ValueError(sentences.special_term(f"({node.text})", "ranef", node.parts[1].text))
    if node.kind != "call" and not node.is_test:
        for part in node.parts:
            _refuse_bars(part)
