"""R's algebra of terms: from `a * (b + c) - a:c` to the list of products that it stands for."""

import itertools
from collections.abc import Iterable, Sequence

from e2bstat.inputs import sentences
from e2bstat.inputs.formula.syntax import TESTS, Node, column
from e2bstat.inputs.limits import MAX_COLUMNS, MAX_DEGREE

Product = tuple[Node, ...]  # one term: a variable, or the variables of an interaction

_Term = tuple[int, ...]  # a product, by the numbers of its variables
_MAX_STEPS = 500 * MAX_COLUMNS  # bounds the work, since terms can be added and removed without end


def expand(node: Node, dot: Sequence[str]) -> tuple[Product, ...]:
    """The terms in order, each once. The intercept is always there, so 1 and 0 change nothing."""
    if node.kind in (*TESTS, "&") and any(part.kind == "sum" for part in node.parts):
        raise ValueError(sentences.sum_in_a_test(node.text))
    algebra = _Algebra(dot)
    terms = algebra.terms(node)
    variables = list(algebra.numbers)
    return tuple(tuple(variables[number] for number in term) for term in terms)


def whole_number(node: Node, call: str) -> int:
    """The value of a power or a degree."""
    value = node.value if node.kind == "constant" else None
    if not isinstance(value, float) or not value.is_integer() or not 1 <= value <= MAX_DEGREE:
        raise ValueError(sentences.not_a_degree(node.text, call))
    return int(value)


class _Algebra:
    """Expands a formula's operators. Variables are numbered as they are met."""

    def __init__(self, dot: Sequence[str]) -> None:
        self.dot = dot
        self.numbers: dict[Node, int] = {}
        self.steps = 0

    def terms(self, node: Node) -> list[_Term]:
        if node.kind in ("name", "call", "!", "&", *TESTS) or node.kind == "|" and node.enclosed:
            return [self.variable(node)]
        if node.kind == "dot":
            return self.distinct((self.variable(column(name)) for name in self.dot), node)
        if node.kind == "negate" or (node.kind == "constant" and node.value in (0.0, 1.0)):
            return []
        if node.kind == "sum":
            return self.sum(node)
        if node.kind == "^":
            return self.power(node)
        if node.kind in (":", "*", "/", "%in%"):
            return self.distinct(self.joined(node), node)
        raise ValueError(sentences.not_a_term(node.text))

    def variable(self, node: Node) -> _Term:
        return (self.numbers.setdefault(node, len(self.numbers)),)

    def operand(self, part: Node, node: Node) -> list[_Term]:
        """The terms of one side of an operator, of which there must be some."""
        if part.kind == "constant":
            raise ValueError(sentences.not_a_term(node.text))
        if not (terms := self.terms(part)):
            raise ValueError(sentences.no_term(part.text, node.text))
        return terms

    def sum(self, node: Node) -> list[_Term]:
        unique: dict[frozenset[int], _Term] = {}
        for sign, part in node.addends:
            for term in self.terms(part):
                if sign == "+":
                    self.add(unique, term, node)
                else:
                    unique.pop(frozenset(term), None)
        return list(unique.values())

    def power(self, node: Node) -> list[_Term]:
        """`(a + b + c)^2`: the terms and their interactions up to that order."""
        base = power = self.operand(node.parts[0], node)
        if len(base) == 1 and node.parts[1].uses:
            raise ValueError(sentences.power_of_labels(node.text, *node.uses))
        if len(base) == 1:
            raise ValueError(sentences.crosses_itself(node.text))
        for _ in range(min(whole_number(node.parts[1], node.text), len(base)) - 1):
            power = self.distinct(itertools.chain(power, _crossed(power, base)), node)
        return power

    def joined(self, node: Node) -> Iterable[_Term]:
        """The terms of `a:b`, `a*b`, `a/b` or `a %in% b`, perhaps with repeats."""
        left, right = (self.operand(part, node) for part in node.parts)
        if node.kind == "/":
            return itertools.chain(left, _crossed([_union(left)], right))
        if node.kind == "%in%":
            return _crossed(left, [_union(right)])
        return itertools.chain(left + right if node.kind == "*" else [], _crossed(left, right))

    def distinct(self, terms: Iterable[_Term], node: Node) -> list[_Term]:
        """The terms without repeats, where `a:b` and `b:a` are one term."""
        unique: dict[frozenset[int], _Term] = {}
        for term in terms:
            self.add(unique, term, node)
        return list(unique.values())

    def add(self, unique: dict[frozenset[int], _Term], term: _Term, node: Node) -> None:
        unique.setdefault(frozenset(term), term)
        self.steps += 2 + len(term)
        if len(unique) > MAX_COLUMNS or self.steps > _MAX_STEPS:
            raise ValueError(sentences.too_many_terms(node.text))


def _crossed(left: list[_Term], right: list[_Term]) -> Iterable[_Term]:
    return map(_union, itertools.product(left, right))


def _union(terms: Iterable[_Term]) -> _Term:
    return tuple(dict.fromkeys(itertools.chain(*terms)))
