"""Evaluate a variable such as `log(income)` or `I(age^2)` on all the rows, by R's rules."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from e2bstat.inputs import sentences
from e2bstat.inputs.columns import Column, Factor, as_numbers, integers_to_floats, is_missing, surely_finite
from e2bstat.inputs.formula import categories
from e2bstat.inputs.formula.arguments import convert_argument, is_variadic, match_arguments
from e2bstat.inputs.formula.functions import BASES, FACTORS, FUNCTIONS, OPERATORS, WHOLE_COLUMN, Function
from e2bstat.inputs.formula.syntax import Node
from e2bstat.inputs.limits import LARGEST, MAX_COLUMNS, MAX_SPLINE_DF
from e2bstat.inputs.messages import choices, shown
from e2bstat.rows.blocks import Array

# A factor's coding does not change the weights, so these arguments of C() are accepted and have no effect.
_CODINGS = ("Treatment", "Sum", "Helmert", "contr.treatment", "contr.sum")


def evaluate(variable: Node, columns: Mapping[str, Column], rows: int) -> Column:
    """A factor, numbers of shape (rows,), or a basis of shape (rows, k).

    A missing value is NaN. One that is undefined, as `log(-1)` is, becomes infinite, so that it is refused
    and not dropped.
    """
    if variable.kind == "name":
        return columns[variable.value]
    if variable.kind == "evaluated":
        return _from_r(variable, columns)
    with np.errstate(all="ignore"):
        return _Evaluation(columns, rows).variable(variable)


def arguments_of(call: Node, function: Function, columns: Mapping[str, Column]) -> dict[str, Any]:
    """The values that a call passes, by the names of the function's parameters."""
    with np.errstate(all="ignore"):
        return dict(_Evaluation(columns, max(map(len, columns.values()))).arguments(call, function))


def makes_factor(variable: Node) -> bool:
    """Whether the variable calls `factor`, `C`, `interaction` or the like."""
    return bool(variable.parts) and any(node.calls(*FACTORS, "interaction") for node in variable.walk())


def least_width(variable: Node) -> int:
    """A lower bound on the variable's number of columns, from its text alone."""
    if variable.kind == "evaluated":
        return len(variable.reads)
    if not variable.calls(*BASES):
        return 1
    given = match_arguments(variable, BASES[variable.value])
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
        breaks = dict(match_arguments(node, FUNCTIONS["cut"]))["breaks"]
        return bool(breaks.uses) or len(_Evaluation({}, 0).value(breaks)) == 1
    return node.value in (*WHOLE_COLUMN, "c", "seq")


def _from_r(variable: Node, columns: Mapping[str, Column]) -> Column:
    """The values of a variable that R has evaluated."""
    if len(variable.reads) > 1:
        return np.column_stack([as_numbers(name, columns[name]) for name in variable.reads])
    value = columns[variable.reads[0]]
    declared = variable.value.declared
    return replace(value, origin="formula") if isinstance(value, Factor) and declared else value


class _Evaluation:
    """The evaluation of one variable. It tells undefined values, as of `log(-1)`, from missing ones."""

    def __init__(self, columns: Mapping[str, Column], rows: int) -> None:
        self.columns, self.rows = columns, rows
        self.undefined = np.zeros(rows, dtype=bool)

    def variable(self, node: Node) -> Column:
        """The variable's value for each row, infinite where it is undefined."""
        value = self.basis(node) if node.calls(*BASES) else self.value(node)
        if len(value) != self.rows or not node.uses:
            raise ValueError(f"{shown(node.text)} does not have a value for each row. Make it use a column.")
        if not self.undefined.any():
            return value
        undefined = self.undefined & is_missing(value)
        for name in node.uses:
            undefined &= ~is_missing(self.columns[name])
        if not isinstance(value, Factor):
            return np.where(undefined, np.inf, value.T).T
        if undefined.any():
            raise ValueError(sentences.undefined(node.text, undefined.sum()))
        return value

    def basis(self, node: Node) -> Array:
        """A polynomial or spline basis, from all the observed values, whichever rows are dropped later."""
        function = BASES[node.value]
        options = dict(self.arguments(node, function))
        x = options.pop("x")
        observed = ~np.isnan(x)
        if not observed.any():
            return x
        if not options.get("raw") and np.abs(x[observed]).max() >= LARGEST:
            raise ValueError(sentences.undefined(node.text, np.sum(np.abs(x) >= LARGEST)))
        columns = np.asarray(apply(node.text, function, x[observed], **options))
        values = np.full((len(x), columns.shape[1]), np.nan)
        values[observed] = np.where(np.isnan(columns), np.inf, columns)
        return values[:, 0] if columns.shape[1] == 1 else values

    def value(self, node: Node) -> Column:
        """The value of a part of the variable. A constant has length one."""
        if node.kind == "name":
            return self.columns[node.value]
        if node.kind == "constant":
            return categories.texts([node.value]) if isinstance(node.value, str) else np.array([node.value])
        return self.sum(node) if node.kind == "sum" else self.call(node)

    def sum(self, node: Node) -> Array:
        total = np.zeros(1)
        for sign, part in node.addends:
            operands = total, as_numbers(part.text, self.value(part))
            total = self.track(apply(node.text, np.add if sign == "+" else np.subtract, *operands), *operands)
        return total

    def call(self, node: Node) -> Column:
        function = _function(node)
        if node.calls(*FACTORS):
            node = replace(node, parts=tuple(part for part in node.parts if not part.calls(*_CODINGS)))
        given = self.arguments(node, function)
        values = [value for _, value in given]
        if node.kind in ("==", "!=", "%in%"):
            _check_comparable(node, values)
        if is_variadic(function):
            return self.track(apply(node.text, function, *values), *values)
        value = apply(node.text, function, **dict(given))
        return value if node.value in ("cut", "NA") else self.track(value, *values)

    def track(self, value: Any, *operands: Any) -> Any:
        """Return the value, after marking as undefined the rows where it is NaN and no operand is missing."""
        if isinstance(value, np.ndarray) and len(value) in (1, self.rows) and not surely_finite(value):
            new_nan = np.isnan(value)
            for operand in operands:
                if isinstance(operand, np.ndarray | Factor) and len(operand) in (1, len(value)):
                    new_nan &= ~is_missing(operand)
            self.undefined = self.undefined | new_nan
        return value

    def arguments(self, node: Node, function: Function) -> list[tuple[str, Any]]:
        """Pairs of a parameter's name and its argument's value, converted to the parameter's type."""
        given: list[tuple[str, Any]] = []
        for name, part in match_arguments(node, function):
            before, value = self.undefined, self.value(part)
            if function is categories.ifelse and given and len(given[0][1]) == self.rows:
                # Only the branch that a row takes can be undefined there.
                self.undefined = before | self.undefined & ((given[0][1] != 0) == (name == "yes"))
            if len(value) > max(self.rows, MAX_COLUMNS + 1):
                raise ValueError(f"{shown(part.text)} has more values than there are rows.")
            exact = node.value in (*FACTORS, "I", "interaction") or node.kind == "crossed"
            value = value if exact else integers_to_floats(value)
            given.append((name, convert_argument(function, name, value, part, node)))
        return given


def _function(node: Node) -> Function:
    """The function for an operator or a call."""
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


def apply(text: str, function: Any, /, *values: Any, **named: Any) -> Any:
    """Call the function. An error from it is raised again with the `text` of the formula's call."""
    try:
        return function(*values, **named)
    except ValueError as error:
        reason = "the arguments differ in length." if "broadcast" in str(error) else error
        raise ValueError(f"In {shown(text)}, {reason}") from None


def _check_comparable(node: Node, values: list[Column]) -> None:
    """Refuse to compare a column of text with a number: they are never equal, so the column was misread."""
    for part, value, other in zip(node.parts, values, reversed(values), strict=True):
        is_text = isinstance(value, Factor) and value.origin == "text"
        if is_text and part.uses and not isinstance(other, Factor):
            as_numbers(part.text, value)
