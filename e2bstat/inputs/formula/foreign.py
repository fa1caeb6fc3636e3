"""Syntax that means something of its own in survival, fixest, lme4 or mgcv, and is refused by name."""

from e2bstat.inputs import sentences
from e2bstat.inputs.formula.functions import FACTORS
from e2bstat.inputs.formula.syntax import Node
from e2bstat.inputs.messages import shown, spelt, written

# Advice on what to write. {x} and {z} are a term's first two arguments, and {joined} has all of them.
_CLUSTERS = "For clustered errors, use {clusters}."
_RANDOM = (
    "Random effects are not supported. For a fixed effect to each level, add | {joined} after the "
    f"confounders. {_CLUSTERS}"
)
_MACRO = "Formulas have no macros: write the columns out, or build the formula as text."
_SLOPES = "For a slope at each level, write factor({x}):{z} among the confounders."
SPECIAL_TERMS = {
    "cluster": _CLUSTERS,
    "strata": "To adjust for the strata, write {factor}. For a curve in each, pass {by}.",
    **dict.fromkeys(["frailty", "frailty.gamma", "frailty.gaussian", "frailty.t"], _RANDOM),
    "tt": "Write {x} alone: its effect may already change with time.",
    "ridge": "Write its columns as terms of their own, such as {x}.",
    "i": "For a factor write factor({x}), and for a slope at each of its levels, factor({x}):{z}.",
    **dict.fromkeys(["ref", "dummy"], "Write factor({x}): the reference level does not change the fit."),
    "bin": "For intervals write cut({x}, 4), and otherwise merge the levels in the data.",
    **dict.fromkeys(
        ["l", "f", "d", "lag", "lead", "diff"],
        "Compute lags, leads and differences of {x} as columns of the data, within each unit.",
    ),
    **dict.fromkeys(
        ["sw", "sw0", "csw", "csw0", "mvsw"],
        "A formula is one model: fit each in turn, or call sensitivity() to leave out each confounder.",
    ),
    **dict.fromkeys(["sunab", "sunab_att"], "For a panel's effects, add | {x} + {z} after the confounders."),
    **dict.fromkeys(["regex", ".."], _MACRO),
    **dict.fromkeys(
        ["te", "ti", "t2"],
        "For a smooth surface of two confounders, write ns({x}, 3) * ns({z}, 3). For a curve in each "
        "subgroup, pass by.",
    ),
}
# Terms that are right in one place only, or that get other advice there.
PLACED_TERMS = {
    **dict.fromkeys(["s", "nsk", "pspline"], "For a spline of a confounder, write ns({x}, 4)."),
    "offset": "A curve takes one, added as + offset(log(t)), where t is the time at risk.",
    "Surv": "It must be the whole outcome of a curve, as in Surv(time, event) ~ s(dose) | x.",
}
_STRUCTURES = ("us", "cs", "diag", "ar1")  # lme4's, of a random effect's covariance


def refuse_foreign(tree: Node) -> None:
    """Refuse other packages' syntax, before the formula is split and such a term can be misread."""
    if tree.kind == "~":
        left = tree.parts[0]
        if any(node.kind == "~" for part in tree.parts for node in part.walk()):
            raise ValueError(sentences.no_instruments(tree.text))
        if left.calls("c", "cbind"):
            raise ValueError(sentences.several_outcomes(left.text))
    _refuse_bars(tree.parts[1] if tree.kind == "~" else tree)
    for node in tree.walk():
        if node.kind == "[":
            is_macro = node.parts[0].text.endswith(".")
            raise _refusal(node.text, _MACRO if is_macro else _SLOPES, node.parts)
        if node.kind == "||":
            raise _refusal(node.text, 'For "or", write one |.', ())
        if node.kind == "call":
            _refuse_call(node)


def refuse_misplaced(*parts: Node) -> None:
    """Refuse a call such as `Surv` or `s` that is left once the formula has been split into its parts."""
    for node in (node for part in parts for node in part.walk()):
        if node.calls(*PLACED_TERMS):
            raise _refusal(node.text, PLACED_TERMS[node.value], node.parts, "there")


def special_term(text: str, name: str, given: list[str]) -> str:
    """The message for a term that R has found: a call of the function `name`, or of "|", "[" or "."."""
    advice = (SPECIAL_TERMS | PLACED_TERMS | {"|": _RANDOM, "[": _SLOPES, ".": _MACRO})[name]
    return _message(text, advice, given, "there" if name in PLACED_TERMS else "in a formula")


def _refuse_call(call: Node) -> None:
    if call.value in SPECIAL_TERMS:
        raise _refusal(call.text, SPECIAL_TERMS[call.value], call.parts)
    bases = [part.parts[0].value for part in call.parts if (part.kind, part.value) == ("keyword", "bs")]
    if call.value == "s" and bases == ["re"]:
        raise _refusal(call.text, _RANDOM, call.parts)
    for inner in call.parts[:1]:
        if call.value in _STRUCTURES and inner.kind in ("|", "||"):
            raise _random_effect(call.text, inner.parts[1])
        joins = inner.kind in ("^", "/", ":") and all(side.kind == "name" for side in inner.parts)
        if call.value in FACTORS and joins:
            raise ValueError(sentences.power_of_labels(inner.text, *inner.uses))


def _refuse_bars(node: Node) -> None:
    """Refuse lme4's random effects: a bar in parentheses among the terms. In a call or a test it is "or"."""
    if node.kind == "||" or node.kind == "|" and node.enclosed and not node.parts[1].is_test:
        raise _random_effect(f"({node.text})" if node.enclosed else node.text, node.parts[1])
    if node.kind != "call" and not node.is_test:
        for part in node.parts:
            _refuse_bars(part)


def _random_effect(text: str, groups: Node) -> ValueError:
    while groups.kind == "/":  # rows depend on each other within the outer groups
        groups = groups.parts[0]
    return _refusal(text, _RANDOM, (groups,))


def _refusal(text: str, advice: str, parts: tuple[Node, ...], where: str = "in a formula") -> ValueError:
    # id[[x]] reads as a list within the brackets.
    nodes = [part.parts[0] if part.text.startswith("[") and part.parts else part for part in parts]
    unnamed = (node for node in nodes if node.kind != "keyword")
    given = [written(node.text) if node.kind == "name" else node.text for node in unnamed]
    return ValueError(_message(text, advice, given, where))


def _message(text: str, advice: str, given: list[str], where: str) -> str:
    """The refusal of `text`, with the term's arguments filled into the advice."""
    given = given or ["x"]
    joined = "^".join(given)
    factor = f"{'interaction' if len(given) > 1 else 'factor'}({', '.join(given)})"
    clusters = spelt(f"fit(cov_type='cluster', cov_kwds={{'groups': {joined!r}}})", r=f"cluster = ~{joined}")
    options = {"clusters": clusters, "by": spelt(f"by={joined!r}", r=f"by = ~{joined}")}
    advice = advice.format(x=given[0], z=[*given, "z"][1], joined=joined, factor=factor, **options)
    return f"{shown(text)} cannot stand {where}. {advice}"
