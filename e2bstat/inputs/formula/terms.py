"""What a formula asks for: the outcome, the dose, the curve, the confounder terms and any roles."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace

from e2bstat.inputs import sentences
from e2bstat.inputs.checks import whole
from e2bstat.inputs.formula.algebra import Product, expand, whole_number
from e2bstat.inputs.formula.curves import CurveOptions, dose_in_call
from e2bstat.inputs.formula.foreign import refuse_foreign, refuse_misplaced
from e2bstat.inputs.formula.syntax import TESTS, Node, parse
from e2bstat.inputs.limits import MAX_FORMULA_LENGTH, MAX_SPLINE_DF
from e2bstat.inputs.messages import shown
from e2bstat.inputs.roles import absorbs

_INTERCEPT = Node("constant", 1.0, text="1")
_SHORT_NAMES = {"s": "spline", "poly": "polynomial"}  # any other curve goes by its own name


@dataclass(frozen=True)
class ModelTerms:
    """The variables to compute from the columns of the data: R's `terms`.

    A Python formula's confounders stay `unexpanded` until `expand` is told what `.` stands for.
    """

    outcome: Node | None
    dose: Node
    terms: tuple[Product, ...]
    curve: CurveOptions | None = None
    roles: Mapping[str, Node] = field(default_factory=dict)  # those that the formula gives, by key
    unexpanded: Node | None = None
    written: tuple[str, ...] = ()  # the columns that the formula names
    knots_call: Node | None = None  # of ns, bs or cut, whose knots the data will place
    missing: str = "raise"  # or "drop"; or "keep" for rows that lack only the outcome or a confounder

    @property
    def others(self) -> tuple[Node, ...]:
        """All the variables that are not confounders."""
        return tuple(filter(None, (self.outcome, self.dose, *self.roles.values())))

    @property
    def variables(self) -> tuple[Node, ...]:
        """Those of the confounder terms, each once."""
        return tuple(dict.fromkeys(variable for term in self.terms for variable in term))

    @property
    def has_dot(self) -> bool:
        return self.unexpanded is not None and any(node.kind == "dot" for node in self.unexpanded.walk())

    def expand(self, columns: Sequence[str], options: Collection[str]) -> "ModelTerms":
        """With the confounders as terms. `.` stands for those of `columns` that have no other role."""
        assert self.unexpanded is not None
        taken = {name for node in self.others for name in node.uses}
        terms = expand(self.unexpanded, [name for name in columns if name not in taken])
        model = replace(self, terms=terms, unexpanded=None)
        model.check()
        if self.has_dot and not terms and not absorbs([*self.roles, *options]):
            raise ValueError(sentences.empty_dot())
        return model

    def check(self) -> None:
        """Refuse a column that stands in two places of the formula."""
        if not self.terms and self.outcome is None:
            raise ValueError("The formula leaves no confounder. Name at least one.")
        if self.outcome is not None and set(self.outcome.uses) == set(self.dose.uses):
            raise ValueError(f"{shown(self.dose.text)} is both the outcome and the dose. Name two columns.")
        confounder_columns = {name for variable in self.variables for name in variable.uses}
        responses = {"dose": self.dose, "outcome": self.outcome, "event": self.roles.get("event")}
        for role, node in responses.items():
            # A change score I(after - before) may be adjusted for `before`, though not for both.
            if node is not None and set(node.uses) <= confounder_columns:
                raise ValueError(
                    f"The {role} {shown(node.text)} is among the confounders, or is not a column. "
                    "Remove the confounder terms that use it."
                )


def read_formula(text: str, has_outcome: bool, curves: Collection[str], names: Collection[str]) -> ModelTerms:
    """Parse and split a formula. `curves` may wrap the dose, and `names` are the data's columns."""
    example = sentences.formula_example(has_outcome)
    if not isinstance(text, str):
        raise ValueError(f"The formula must be text such as {example!r}, not {type(text).__name__}.")
    if len(text) > MAX_FORMULA_LENGTH:
        raise ValueError(
            f"The formula has {len(text):,} characters, and the limit is {MAX_FORMULA_LENGTH:,}. "
            "Write . for all the other columns."
        )
    tree = parse(text, names)
    refuse_foreign(tree)
    if tree.kind != "~" or (tree.parts[1].kind == "|") != has_outcome:
        raise ValueError(sentences.wrong_form(text, has_outcome))
    left, right = tree.parts
    if not has_outcome:
        refuse_misplaced(left, right)
        return ModelTerms(None, left, (), unexpanded=right, written=tree.uses)
    right, absorbed = _split_absorbed(right)
    (dose, confounders), exposure = _split_offset(*right.parts)
    outcome, event = _split_surv(left)
    inner = dose_in_call(dose)
    knots_call = None if inner is None else dose
    dose, curve = _dose_and_curve(dose, curves) if inner is None else (inner, None)
    roles = exposure | event | absorbed
    refuse_misplaced(outcome, dose, confounders, *roles.values())
    return ModelTerms(outcome, dose, (), curve, roles, confounders, tree.uses, knots_call)


def checked_k(k: object) -> int:
    """The `k` of `s(dose, k=)`: the most basis functions."""
    return whole("In s(), k", k, 3, MAX_SPLINE_DF)


def _split_surv(left: Node) -> tuple[Node, dict[str, Node]]:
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


def _split_offset(*sides: Node) -> tuple[list[Node], dict[str, Node]]:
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


def _split_absorbed(right: Node) -> tuple[Node, dict[str, Node]]:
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


def _dose_and_curve(node: Node, curves: Collection[str]) -> tuple[Node, CurveOptions]:
    """From `a`, `s(a)`, `poly(a, 2)` and the like, the dose and the curve that is asked for."""
    kind = _SHORT_NAMES.get(node.value, node.value) if node.kind == "call" else None
    if node.calls("cr", "nsk", "pspline"):
        raise ValueError(sentences.not_one_dose(node.text))
    if kind == "spline" and len(node.parts) > 1:
        dose, size, *others = node.parts
        if others or (size.kind, size.value) != ("keyword", "k"):
            raise ValueError(sentences.smooth_with_options(node.text, dose.text))
        k = size.parts[0].value if size.parts[0].kind == "constant" else size.parts[0].text
        return dose, CurveOptions(k=checked_k(int(k) if isinstance(k, float) and k.is_integer() else k))
    if node.kind in ("name", *TESTS) or (kind is not None and kind not in curves):
        return node, CurveOptions("linear")
    if kind is not None and kind != "polynomial" and len(node.parts) == 1:
        return node.parts[0], CurveOptions(kind)
    parts = [part for part in node.parts if (part.kind, part.value) != ("keyword", "raw")]  # the same curve
    if kind == "polynomial" and len(parts) == 2:
        dose, degree = parts
        if degree.kind == "keyword" and degree.value == "degree":
            degree = degree.parts[0]
        return dose, CurveOptions("polynomial", whole_number(degree, node.text))
    raise ValueError(sentences.not_one_dose(node.text))
