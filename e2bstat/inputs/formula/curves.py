"""The curves whose knots a formula chooses: `ns`, `bs` and `cut` of the dose, with R's arguments."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from e2bstat.inputs.columns import Column, Factor
from e2bstat.inputs.formula import bases, categories
from e2bstat.inputs.formula.arguments import match_arguments
from e2bstat.inputs.formula.expressions import apply, arguments_of
from e2bstat.inputs.formula.functions import FUNCTIONS
from e2bstat.inputs.formula.syntax import Node, column
from e2bstat.inputs.messages import shown
from e2bstat.inputs.text import level_name
from e2bstat.rows.blocks import Array

WITH_KNOTS = ("ns", "bs", "cut")
PARAMETRIC = ("linear", "polynomial", *WITH_KNOTS)  # unpenalised, so each parameter can be read on its own


@dataclass(frozen=True)
class CurveOptions:
    """The form of the dose-response curve that was asked for."""

    kind: str = "spline"
    degree: int = 2  # of a polynomial or of bs()
    k: int | None = None  # the most basis functions that a penalised spline may have
    knots: tuple[float, ...] = ()  # of ns, bs or cut, with the boundary at either end
    labels: tuple[str, ...] = ()  # of the intervals of cut()
    right: bool = True  # whether those hold their upper ends
    include_lowest: bool = False

    @property
    def size(self) -> int | None:
        """The size as the user gives it: `k`, the degrees of freedom, or the number of intervals."""
        pieces = len(self.knots) - 1
        return {"ns": pieces, "bs": pieces + self.degree - 1, "cut": pieces}.get(self.kind, self.k)


def dose_in_call(call: Node) -> Node | None:
    """The dose in a call of `ns`, `bs` or `cut`, or else None. With `labels=FALSE`, `cut` gives a number."""
    if not call.calls(*WITH_KNOTS):
        return None
    given = dict(match_arguments(call, FUNCTIONS[call.value]))
    return None if "labels" in given and given["labels"].value == 0 else given["x"]


def read_curve(call: Node, columns: Mapping[str, Column]) -> CurveOptions:
    """The curve of this call. As in R, knots are placed among all the doses, before any row is dropped."""
    given = arguments_of(call, FUNCTIONS[call.value], columns)
    given["x"] = given["x"][np.isfinite(given["x"])]
    return placed(call.value, call.text, given)


def read_curve_from_sample(call: Node, dose: Node, doses: Array) -> CurveOptions:
    """As `read_curve`, from a sample of the doses, since on Dask the columns are not in memory."""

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
    """The curve with its knots placed, from the values of the arguments of the call `text`."""
    return apply(text, _step_function, **given) if kind == "cut" else apply(text, _spline, kind, **given)


def _spline(
    kind: str,
    x: Array,
    df: int | None = None,
    knots: Array | None = None,
    degree: int = 3,
    intercept: bool = False,
    boundary_knots: Array | None = None,
) -> CurveOptions:
    ends = bases.boundary_of(x, boundary_knots)
    inner = bases.inner_knots(x, ends, knots, df, (degree if kind == "bs" else 1) + intercept)
    if np.isin(inner, ends).any() or np.unique(inner, return_counts=True)[1].max(initial=0) > degree:
        raise ValueError(
            "knots coincide with the boundary or with each other, as when many rows share a dose. "
            "Give knots= that lie apart."
        )
    return CurveOptions(kind, degree, knots=tuple(np.r_[ends[0], inner, ends[1]].tolist()))


def _step_function(
    x: Array, breaks: Array, labels: Column | None = None, include_lowest: bool = False, right: bool = True
) -> CurveOptions:
    edges = categories.cut_points(x, breaks)
    intervals = categories.cut((edges[1:] if right else edges[:-1]), edges, labels, include_lowest, right)
    if not isinstance(intervals, Factor) or not 2 <= len(intervals) == len(set(intervals.codes) - {-1}):
        raise ValueError("a curve needs at least two intervals, each with a label of its own.")
    names = tuple(map(level_name, intervals.levels[intervals.codes]))
    return CurveOptions("cut", 0, None, tuple(edges.tolist()), names, right, include_lowest)
