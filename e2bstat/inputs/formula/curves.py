"""The curves whose knots a formula chooses: `ns`, `bs` and `cut` of the dose, with R's arguments."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from e2bstat.inputs.columns import Column, Factor
from e2bstat.inputs.formula import arguments, bases, categories
from e2bstat.inputs.formula.expressions import arguments_of
from e2bstat.inputs.formula.functions import FUNCTIONS
from e2bstat.inputs.formula.syntax import Node, column
from e2bstat.inputs.messages import shown
from e2bstat.inputs.text import level_name
from e2bstat.rows.blocks import Array

CHOSEN = ("ns", "bs", "cut")
PARAMETRIC = ("linear", "polynomial", *CHOSEN)  # unpenalised, with parameters that can be read on their own


@dataclass(frozen=True)
class CurveOptions:
    kind: str = "spline"
    degree: int = 2  # of a polynomial or of bs()
    k: int | None = None  # the most basis functions that a penalised spline may have
    knots: tuple[float, ...] = ()  # of the chosen curves, with the boundary at either end
    labels: tuple[str, ...] = ()  # of the intervals of cut()
    right: bool = True  # whether those hold their upper ends
    include_lowest: bool = False

    @property
    def size(self) -> int | None:
        """As the user counts it: `k`, the degrees of freedom, or the intervals."""
        pieces = len(self.knots) - 1
        return {"ns": pieces, "bs": pieces + self.degree - 1, "cut": pieces}.get(self.kind, self.k)


def chosen_dose(call: Node) -> Node | None:
    """The dose in a call of a chosen curve. `labels=FALSE` makes `cut` a number, like any other function."""
    if call.kind != "call" or call.value not in CHOSEN:
        return None
    given = dict(arguments.matched(call, FUNCTIONS[call.value]))
    return None if "labels" in given and given["labels"].value == 0 else given["x"]


def read_curve(call: Node, columns: Mapping[str, Column]) -> CurveOptions:
    """As in R, knots are placed among all the values that are there, whichever rows are dropped later."""
    given = arguments_of(call, FUNCTIONS[call.value], columns)
    given["x"] = given["x"][np.isfinite(given["x"])]
    return placed(call.value, call.text, given)


def read_curve_among(call: Node, dose: Node, doses: Array) -> CurveOptions:
    """From a sample of the doses, where the columns are not in memory."""

    def with_doses(node: Node) -> Node:
        if node == dose:
            return column(dose.text)
        if node.kind == "name":
            raise ValueError(
                f"On Dask, {shown(call.text)} can use no other column than the dose. Give numbers."
            )
        return replace(node, parts=tuple(map(with_doses, node.parts)))

    return read_curve(with_doses(call), {dose.text: doses})


def placed(kind: str, text: str, given: Mapping[str, Any]) -> CurveOptions:
    """From the values of the arguments of the call `text`."""
    try:
        return _steps(**given) if kind == "cut" else _spline(kind, **given)
    except ValueError as error:
        raise ValueError(f"In {shown(text)}, {error}") from None


def _spline(
    kind: str,
    x: Array,
    df: int | None = None,
    knots: Array | None = None,
    degree: int = 3,
    intercept: bool = False,
    boundary_knots: Array | None = None,
) -> CurveOptions:
    ends = bases.ends_of(x, boundary_knots)
    inner = bases.inner_knots(x, ends, knots, df, (degree if kind == "bs" else 1) + intercept)
    if np.isin(inner, ends).any() or np.unique(inner, return_counts=True)[1].max(initial=0) > degree:
        raise ValueError(
            "knots coincide with the boundary or with each other, as when many rows share a dose. "
            "Give knots= that lie apart."
        )
    return CurveOptions(kind, degree, knots=tuple(np.r_[ends[0], inner, ends[1]].tolist()))


def _steps(
    x: Array, breaks: Array, labels: Column | None = None, include_lowest: bool = False, right: bool = True
) -> CurveOptions:
    edges = categories.edges_of(x, breaks)
    named = categories.cut((edges[1:] if right else edges[:-1]), edges, labels, include_lowest, right)
    if not isinstance(named, Factor) or not 2 <= len(named) == len(set(named.codes) - {-1}):
        raise ValueError("a curve needs at least two intervals, each with a label of its own.")
    names = tuple(map(level_name, named.levels[named.codes]))
    return CurveOptions("cut", 0, None, tuple(edges.tolist()), names, right, include_lowest)
