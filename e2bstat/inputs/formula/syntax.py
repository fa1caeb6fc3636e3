"""Formula text to a tree, with R's grammar. Nothing is ever handed to Python to evaluate.

Python-based formula parsers read `x^2` as exclusive or and `pm2.5` as an attribute, and run the rest as code.
"""

import math
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from e2bstat.inputs.limits import MAX_OPERATIONS
from e2bstat.inputs.messages import shown

_LETTER = r"""[^\s`'"~|&!<>=+\-*/:^%(){}\[\],;]"""
_TOKEN = re.compile(
    rf"""(?P<number>(?>[0-9]+\.?[0-9]*|\.[0-9]+)(?>[eE][+-]?[0-9]+)?L?(?!{_LETTER}))
       | (?P<name>(?:(?:base|splines|stats|survival|fixest|lme4|mgcv)::)?{_LETTER}+)
       | (?P<quoted>`[^`]*`)
       | (?P<text>"[^"]*"|'[^']*')
       | (?P<symbol>%in%|%/%|%%|\*\*|\|\||[<>=!]=|\S)""",
    re.VERBOSE,
)
TESTS = ("<", "<=", ">", ">=", "==", "!=")
# Operators from the loosest to the tightest, as in R.
_LEVELS = ["~", "| ||", "&", "!", " ".join(TESTS), "+ -", "* /", "%in% %% %/%", ":", "negate", "^"]
_PRECEDENCE = {symbol: rank for rank, symbols in enumerate(_LEVELS, 1) for symbol in symbols.split()}
_TRUTH = {"TRUE": 1.0, "True": 1.0, "FALSE": 0.0, "False": 0.0}
# Inside a call, and unless a column has the name.
_CONSTANTS = {"T": 1.0, "F": 0.0, "pi": math.pi, "Inf": math.inf, "np.inf": math.inf, "NA": math.nan}


@dataclass(frozen=True)
class Evaluated:
    """A variable that R has already evaluated."""

    columns: tuple[str, ...]  # that hold its values; a basis has several
    uses: tuple[str, ...]  # the user's columns that it was computed from
    declared: bool  # a factor that the formula made, which is taken as it stands


@dataclass(frozen=True)
class Node:
    """A node of a formula's syntax tree.

    `kind` is "name", "constant", "dot", "call", "keyword", "sum", "negate", "!", "[" or an operator. A
    variable from R has the kind "evaluated", and its value is an `Evaluated`.
    """

    kind: str
    value: Any = None  # the name of a column, function or keyword; a constant; the signs of a sum
    parts: tuple["Node", ...] = ()
    text: str = field(default="", compare=False)  # as the user wrote it
    enclosed: bool = field(default=False, compare=False)  # in parentheses

    def __hash__(self) -> int:
        return self._hash

    @cached_property
    def _hash(self) -> int:
        return hash((self.kind, self.value, self.parts))

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle without the cached hash, which differs in another process."""
        return Node, (self.kind, self.value, self.parts, self.text, self.enclosed)

    def walk(self) -> Iterator["Node"]:
        """This node and all below it, in the order of the text."""
        stack = [self]
        while stack:
            yield (node := stack.pop())
            stack += reversed(node.parts)

    @cached_property
    def uses(self) -> tuple[str, ...]:
        """The user's columns that it depends on."""
        if self.kind == "evaluated":
            return tuple(self.value.uses)
        if self.kind == "name":
            return (self.value,)
        return tuple(dict.fromkeys(name for part in self.parts for name in part.uses))

    @property
    def reads(self) -> tuple[str, ...]:
        """The columns that it needs from the table."""
        return self.value.columns if self.kind == "evaluated" else self.uses

    def calls(self, *functions: str) -> bool:
        """Whether it is a call of one of these functions."""
        return self.kind == "call" and self.value in functions

    @property
    def addends(self) -> list[tuple[str, "Node"]]:
        """The sign and the node of each part of a sum. Anything else is a sum of one."""
        return list(zip(self.value, self.parts, strict=True)) if self.kind == "sum" else [("+", self)]

    @property
    def is_test(self) -> bool:
        """Whether it is a comparison, an "and" or a "not"."""
        return self.kind in (*TESTS, "&", "!")

    @property
    def is_column(self) -> bool:
        """Whether it is the table's column of the same name."""
        return self.kind == "name" or (self.kind == "evaluated" and self.reads == (self.text,))


def column(name: str) -> Node:
    """The node for a column of the data."""
    return Node("name", name, text=name)


def parse(formula: str, columns: Collection[str] = ()) -> Node:
    """The tree of a whole formula, for data with these columns."""
    parser = _Parser(formula, columns)
    tree = parser.expression()
    parser.expect("")
    return tree


class _Parser:
    """Precedence climbing over the tokens."""

    MAX_DEPTH = 50

    def __init__(self, formula: str, columns: Collection[str]) -> None:
        self.formula = formula
        self.constants = {name: value for name, value in _CONSTANTS.items() if name not in columns}
        self.open_calls = self.operations = 0
        self.tokens = list(_TOKEN.finditer(formula))
        self.position = 0

    def peek(self, ahead: int = 0) -> str:
        """The text of a coming token; empty at the end."""
        position = self.position + ahead
        text = self.tokens[position][0] if position < len(self.tokens) else ""
        return "^" if text == "**" else text

    def accept(self, text: str) -> bool:
        """Move past the next token if it is this text, and say whether it was."""
        matches = self.peek() == text
        self.position += matches
        return matches

    def expect(self, text: str) -> None:
        if not self.accept(text):
            raise self.error()

    def error(self) -> ValueError:
        if not self.peek():
            return ValueError(
                f"The formula {shown(self.formula)} ends too soon. Check its brackets and signs."
            )
        return ValueError(
            f"Cannot read the formula from {shown(self.formula[self.tokens[self.position].start() :])} on. "
            "Join terms with +, and put a name with spaces or symbols in backticks: `household income`."
        )

    def node(self, first: int, kind: str, value: Any, parts: list[Node]) -> Node:
        """A node whose text runs from the token `first` to the present position."""
        self.operations += 1
        if self.operations > MAX_OPERATIONS:
            raise ValueError(
                f"The formula has over {MAX_OPERATIONS:,} operations. Compute its terms as columns."
            )
        text = self.formula[self.tokens[first].start() : self.tokens[self.position - 1].end()]
        return Node(kind, value, tuple(parts), text)

    def expression(self, above: int = 0, depth: int = 0) -> Node:
        """The longest expression whose operators all have a precedence higher than `above`."""
        first = self.position
        left = self.operand(depth)
        if self.accept("["):  # Read only so that fixest's id[x] can be refused by name.
            left = self.node(first, "[", None, [left, *self.arguments("]", depth)])
        while (symbol := self.peek()) not in ("!", "negate") and _PRECEDENCE.get(symbol, 0) > above:
            depth += 1
            if symbol in "+-":  # One flat node, so that a long sum is not a deep tree.
                signs, parts = "+", [left]
                while (sign := self.peek()) in ("+", "-"):
                    self.position += 1
                    signs += sign
                    parts.append(self.expression(_PRECEDENCE["+"], depth))
                left = self.node(first, "sum", signs, parts)
            else:
                self.position += 1
                right = self.expression(_PRECEDENCE[symbol] - (symbol == "^"), depth)
                left = self.node(first, symbol, None, [left, right])
                if symbol in TESTS and self.peek() in TESTS:
                    raise ValueError(f"{shown(left.text)} is compared again. Join two tests with &.")
        return left

    def operand(self, depth: int) -> Node:
        """A constant, a name, a call, an expression in brackets, or one after a unary operator."""
        if depth > self.MAX_DEPTH:
            raise ValueError(
                f"The formula nests over {self.MAX_DEPTH} operations. Compute the term as a column."
            )
        first, text = self.position, self.peek()
        kind = self.tokens[first].lastgroup if text else None
        self.position += 1
        if kind == "number":
            return Node("constant", float(text.removesuffix("L")), text=text)
        if kind == "text":
            return Node("constant", text[1:-1], text=text)
        if kind == "quoted":
            return column(text[1:-1])
        if kind == "name":
            return self.named(first, text, depth)
        if text in ("-", "!"):
            prefix = "negate" if text == "-" else "!"
            return self.node(first, prefix, None, [self.expression(_PRECEDENCE[prefix], depth + 1)])
        if text == "+":
            return self.expression(_PRECEDENCE["negate"], depth + 1)
        if text == "(":
            inner = self.expression(0, depth + 1)
            self.expect(")")
            return replace(inner, enclosed=True)
        if text in ("{", "["):
            function, closer = ("I", "}") if text == "{" else ("c", "]")
            return self.node(first, "call", function, self.arguments(closer, depth))
        self.position = first
        raise self.error()

    def named(self, first: int, name: str, depth: int) -> Node:
        """What a name begins: a call, a named constant, the dot or a column."""
        if self.accept("("):
            arguments = self.arguments(")", depth)
            if name == "Q" and len(arguments) == 1 and arguments[0].kind in ("constant", "name"):
                return column(str(arguments[0].value))
            return self.node(first, "call", name.rpartition("::")[2].removeprefix("np."), arguments)
        if name in _TRUTH:
            return Node("constant", _TRUTH[name], text=name)
        if self.open_calls and name in self.constants:
            value = self.constants[name]
            # NaN would not equal itself, nor its node, after a journey to another process.
            return Node("call", "NA", text=name) if math.isnan(value) else Node("constant", value, text=name)
        return Node("dot", text=name) if name == "." else column(name)

    def arguments(self, closer: str, depth: int) -> list[Node]:
        """A call's arguments, up to the bracket `closer`."""
        parts: list[Node] = []
        self.open_calls += 1
        while not self.accept(closer):
            if parts:
                self.expect(",")
            first, name = self.position, self.peek()
            if self.peek(1) == "=":
                self.position += 2
                parts.append(self.node(first, "keyword", name, [self.expression(0, depth + 1)]))
            else:
                parts.append(self.expression(0, depth + 1))
        self.open_calls -= 1
        return parts
