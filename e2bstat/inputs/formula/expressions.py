"""The value of a variable such as `log(income)` or `I(age^2)`, on all the rows, as R works it out."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from e2bstat.inputs import sentences
from e2bstat.inputs.columns import Column, Factor, as_numbers, is_missing, is_tame, rounded
from e2bstat.inputs.formula import arguments, categories
from e2bstat.inputs.formula.functions import BASES, FACTORS, FUNCTIONS, OPERATORS, WHOLE_COLUMN, Function
from e2bstat.inputs.formula.syntax import Node
from e2bstat.inputs.limits import LARGEST, MAX_COLUMNS, MAX_SPLINE_DF
from e2bstat.inputs.messages import choices, shown
from e2bstat.rows.blocks import Array

# A factor's coding does not change the weights, so these arguments of C() are accepted and have no effect.
_CODINGS = {("call", name) for name in ("Treatment", "Sum", "Helmert", "contr.treatment", "contr.sum")}


def evaluate(variable: Node, columns: Mapping[str, Column], rows: int) -> Column:
    """A factor, numbers of shape (rows,), or a basis of shape (rows, k).

    A missing value is NaN. One that is undefined, as `log(-1)` is, becomes infinite, so that it is refused
    and not dropped.
    """
    if variable.kind == "name":
        return columns[variable.value]
    if variable.kind == "evaluated":
        return _evaluated(variable, columns)
    with np.errstate(all="ignore"):
        return _Evaluation(columns, rows).variable(variable)


def arguments_of(call: Node, function: Function, columns: Mapping[str, Column]) -> dict[str, Any]:
    """The values that a call passes, by the names of the function's parameters."""
    with np.errstate(all="ignore"):
        return dict(_Evaluation(columns, max(map(len, columns.values()))).arguments(call, function))


def makes_factor(variable: Node) -> bool:
    return bool(variable.parts) and any(
        node.kind == "call" and node.value in (*FACTORS, "interaction") for node in variable.walk()
    )


def width(variable: Node) -> int:
    """How many columns a variable has at the least, as far as its text tells."""
    if variable.kind == "evaluated":
        return len(variable.reads)
    if variable.kind != "call" or variable.value not in BASES:
        return 1
    given = arguments.matched(variable, BASES[variable.value])
    sizes = [node.value for name, node in given if name in ("df", "degree") and isinstance(node.value, float)]
    return int(max([size for size in sizes if size <= MAX_SPLINE_DF], default=1))


def needs_whole_column(node: Node) -> bool:
    """Whether this operation makes a row's value depend on the other rows."""
    if node.kind == "%in%":
        return bool(node.parts[1].uses)
    if node.kind != "call" or not node.uses:
        return False
    if node.value in FACTORS:
        return any(part.uses for part in node.parts[1:] if part.value != "x")
    if node.value == "cut":
        breaks = dict(arguments.matched(node, FUNCTIONS["cut"]))["breaks"]
        return bool(breaks.uses) or len(_Evaluation({}, 0).value(breaks)) == 1
    return node.value in (*WHOLE_COLUMN, "c", "seq")


def _evaluated(variable: Node, columns: Mapping[str, Column]) -> Column:
    if len(variable.reads) > 1:
        return np.column_stack([as_numbers(name, columns[name]) for name in variable.reads])
    value = columns[variable.reads[0]]
    return (
        replace(value, origin="formula") if isinstance(value, Factor) and variable.value.declared else value
    )


class _Evaluation:
    """One variable's. It notes the rows where a step made NaN out of numbers."""

    def __init__(self, columns: Mapping[str, Column], rows: int) -> None:
        self.columns, self.rows = columns, rows
        self.undefined = np.zeros(rows, dtype=bool)

    def variable(self, node: Node) -> Column:
        value = self.basis(node) if node.kind == "call" and node.value in BASES else self.value(node)
        if len(value) != self.rows or not node.uses:
            raise ValueError(f"{shown(node.text)} does not have a value for each row. Make it use a column.")
        if not self.undefined.any():
            return value
        wrong = self.undefined & is_missing(value)
        for name in node.uses:
            wrong &= ~is_missing(self.columns[name])
        if not isinstance(value, Factor):
            return np.where(wrong, np.inf, value.T).T
        if wrong.any():
            raise ValueError(sentences.undefined(node.text, wrong.sum()))
        return value

    def basis(self, node: Node) -> Array:
        """Of the values that are not missing, whichever rows are dropped later."""
        function = BASES[node.value]
        options = dict(self.arguments(node, function))
        x = options.pop("x")
        known = ~np.isnan(x)
        if not known.any():
            return x
        if not options.get("raw") and np.abs(x[known]).max() >= LARGEST:
            raise ValueError(sentences.undefined(node.text, np.sum(np.abs(x) >= LARGEST)))
        found = np.asarray(_applied(node, function, x[known], **options))
        values = np.full((len(x), found.shape[1]), np.nan)
        values[known] = np.where(np.isnan(found), np.inf, found)
        return values[:, 0] if found.shape[1] == 1 else values

    def value(self, node: Node) -> Column:
        if node.kind == "name":
            return self.columns[node.value]
        if node.kind == "constant":
            return categories.texts([node.value]) if isinstance(node.value, str) else np.array([node.value])
        return self.sum(node) if node.kind == "sum" else self.call(node)

    def sum(self, node: Node) -> Array:
        total = np.zeros(1)
        for sign, part in zip(node.value, node.parts, strict=True):
            addend = as_numbers(part.text, self.value(part))
            total = self.noted(
                _applied(node, np.add if sign == "+" else np.subtract, total, addend), total, addend
            )
        return total

    def call(self, node: Node) -> Column:
        function = _function(node)
        if node.kind == "call" and node.value in FACTORS:
            node = replace(node, parts=tuple(p for p in node.parts if (p.kind, p.value) not in _CODINGS))
        given = self.arguments(node, function)
        values = [value for _, value in given]
        if node.kind in ("==", "!=", "%in%"):
            _check_comparable(node, values)
        if arguments.takes_any_number(function):
            return self.noted(_applied(node, function, *values), *values)
        value = _applied(node, function, **dict(given))
        return value if node.value in ("cut", "NA") else self.noted(value, *values)

    def noted(self, value: Any, *operands: Any) -> Any:
        if isinstance(value, np.ndarray) and len(value) in (1, self.rows) and not is_tame(value):
            fresh = np.isnan(value)
            for operand in operands:
                if isinstance(operand, np.ndarray | Factor) and len(operand) in (1, len(value)):
                    fresh &= ~is_missing(operand)
            self.undefined = self.undefined | fresh
        return value

    def arguments(self, node: Node, function: Function) -> list[tuple[str, Any]]:
        given: list[tuple[str, Any]] = []
        for name, part in arguments.matched(node, function):
            before, value = self.undefined, self.value(part)
            if function is categories.ifelse and given and len(given[0][1]) == self.rows:
                # Only the branch that a row takes can be undefined there.
                self.undefined = before | self.undefined & ((given[0][1] != 0) == (name == "yes"))
            if len(value) > max(self.rows, MAX_COLUMNS + 1):
                raise ValueError(f"{shown(part.text)} has more values than there are rows.")
            exact = node.value in (*FACTORS, "I", "interaction") or node.kind == "crossed"
            given.append(
                (name, arguments.read(function, name, value if exact else rounded(value), part, node))
            )
        return given


def _function(node: Node) -> Function:
    if node.kind in OPERATORS:
        return OPERATORS[node.kind]
    if node.kind != "call":
        raise ValueError(f"{shown(node.text)} cannot stand where the formula needs a column or a number.")
    if node.value in BASES:
        raise ValueError(f"{shown(node.text)} has several columns, so it cannot stand inside a function.")
    if node.value not in FUNCTIONS:
        raise ValueError(
            f"The formula calls {shown(node.value)}, which is not one of its functions. "
            f"{choices(node.value, FUNCTIONS, len(FUNCTIONS))} Compute anything else as a column of the data."
        )
    return FUNCTIONS[node.value]


def _applied(node: Node, function: Any, /, *values: Any, **named: Any) -> Any:
    try:
        return function(*values, **named)
    except ValueError as error:
        reason = "the arguments differ in length." if "broadcast" in str(error) else error
        raise ValueError(f"In {shown(node.text)}, {reason}") from None


def _check_comparable(node: Node, values: list[Column]) -> None:
    """Text is never equal to a number, so comparing the two shows that a column was misread."""
    for part, value, other in zip(node.parts, values, reversed(values), strict=True):
        is_text = isinstance(value, Factor) and value.origin == "text"
        if is_text and part.uses and not isinstance(other, Factor):
            as_numbers(part.text, value)
