"""Elasticities, d log(outcome) / d log(dose), whether or not the formula takes either's logarithm."""

import math
import re

import numpy as np

from e2bstat.estimands import targets
from e2bstat.estimands.targets import Target
from e2bstat.inference.estimate import CurveEstimate
from e2bstat.inference.links import on_link
from e2bstat.inputs.formula.functions import FUNCTIONS
from e2bstat.inputs.formula.syntax import Node, parse
from e2bstat.inputs.messages import shown
from e2bstat.records.analysis import Analysis
from e2bstat.rows.blocks import Array

_BASES = {"log": math.e, "log1p": math.e, "log2": 2.0, "log10": 10.0}
_LOGARITHM = re.compile(r"\blog\w*\(")
# Functions that preserve a variable's units and its zero.
_UNIT_PRESERVING = ("I", "pmin", "pmax", "minimum", "maximum", "round", "abs", "as.numeric", "as.integer")


def elasticities(curve: CurveEstimate, doses: Array, about: Analysis) -> Target:
    """The curve's elasticity at each dose, with the delta method's gradient."""
    slopes, dose_log = targets.slopes(curve, doses), logarithm_in(about.dose)
    is_event = about.binary or about.follow_up is not None  # a risk or rate, whatever its label says
    outcome_log = None if is_event else logarithm_in(about.outcome)
    if dose_log is None and doses.min(initial=1.0) <= 0:
        raise ValueError(f"An elasticity needs a positive dose, not {about.dose} = {doses.min():g}.")
    if outcome_log is None:
        means, gradient = on_link(curve, doses, "identity")
        if means.min(initial=1.0) <= 0:
            raise ValueError(
                f"An elasticity needs a positive curve, but it is {means.min():.4g} at {about.dose} = "
                f'{doses[means.argmin()]:.6g}. Use scale="slope".'
            )
        values = slopes.values / means
        slopes = Target(values, (slopes.gradient - values[:, None] * gradient) / means[:, None], slopes.scale)
    factors = (outcome_log or 1.0) * (doses if dose_log is None else np.full(len(doses), 1 / dose_log))
    return Target(slopes.values * factors, slopes.gradient * factors[:, None], slopes.scale)


def logarithm_in(label: str) -> float | None:
    """The natural logarithm of the base if a formula's term is a logarithm, or None if it is plain."""
    try:
        node = parse(label, ())
    except ValueError:  # a column's name, or R's own syntax
        if _LOGARITHM.search(label):
            raise _refusal(label) from None
        return None
    while (node.kind, node.value) == ("call", "I") and len(node.parts) == 1:
        node = node.parts[0]
    if (base := _base(node)) is not None:
        return math.log(base)
    if any(map(_is_nonlinear, node.walk())):
        raise _refusal(label)
    return None


def _refusal(label: str) -> ValueError:
    return ValueError(
        f"An elasticity needs each variable as it is or as its logarithm, and {shown(label)} is neither, or "
        'cannot be read. Refit with a column or log() of one, or use scale="slope".'
    )


def _base(node: Node) -> float | None:
    """The base of a call to a logarithm, or None for any other node."""
    if node.kind != "call" or node.value not in _BASES:
        return None
    if len(node.parts) == 1:
        return _BASES[node.value]
    given = (part.parts[0] if part.kind == "keyword" else part for part in node.parts)
    numbers = [part.value for part in given if isinstance(part.value, float)]
    return numbers[0] if len(numbers) == 1 and 0 < numbers[0] != 1 else None


def _is_nonlinear(node: Node) -> bool:
    """Whether the node is a power, or a call to a function that changes its argument's units."""
    is_known_call = node.kind == "call" and node.value in FUNCTIONS
    return node.kind == "^" or (is_known_call and node.value not in _UNIT_PRESERVING)
