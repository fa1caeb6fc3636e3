"""The scale that a curve and an outcome model are fitted on, when the user names no family."""

import numpy as np

from e2bstat.curves.family import FAMILIES, Family
from e2bstat.curves.interface import Curve, Regression
from e2bstat.curves.regression import regress
from e2bstat.curves.weighted_rows import WeightedRows
from e2bstat.rows.blocks import Array
from e2bstat.rows.outcome import Outcome

_CLEAR = 8.0  # standard errors from zero, beyond which a symmetric interval is in range and shows no skew


def model_family(outcome: Outcome, family: str | None) -> Family | None:
    """None where the outcome model is to choose between the log and the identity."""
    if family not in (None, "gaussian"):
        return FAMILIES[str(family)]
    if outcome.binary:
        return FAMILIES["binomial"]
    return None if outcome.low >= 0 else FAMILIES["gaussian"]


def regress_in_range(data: WeightedRows, curve: Curve, outcome: Outcome, family: str | None) -> Regression:
    """Without a family, a flexible curve takes a link wherever the outcome's range could bind."""
    if family is not None or curve.parametric or outcome.low < 0:
        return regress(data, curve, FAMILIES[family or "gaussian"])
    if outcome.binary:
        return regress(data, curve, FAMILIES["binomial"])
    plain = regress(data, curve, FAMILIES["gaussian"])
    # A curve lies between its B-splines' coefficients, so these stand for every dose.
    bread = plain.bread
    noise = data.covariance(plain.noise or data.noise(plain.family, plain.coefficients, len(bread)))
    errors = np.sqrt(np.abs(np.diag(bread @ noise @ bread.T + plain.smoother.bias(plain.gram))))
    clear_of_zero = np.all(plain.coefficients > _CLEAR * errors)
    return plain if clear_of_zero else regress(data, curve, FAMILIES["poisson"])


def below_ceiling(fitted: Regression, curve: Curve, outcome: Outcome) -> Array:
    """The coefficients. Those of a flexible curve stop at any ceiling, and so then does the curve."""
    if curve.parametric or outcome.ceiling is None:
        return fitted.coefficients
    return np.minimum(fitted.coefficients, fitted.family.link(np.array(outcome.ceiling)))
