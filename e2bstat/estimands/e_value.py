"""E-values, after VanderWeele and Ding (2017)."""

import math
from dataclasses import dataclass

import numpy as np

from e2bstat.rows.blocks import Array

# A standardised mean difference d corresponds to a risk ratio of about exp(0.91 d).
LOG_RISK_RATIO_PER_SD = 0.91


@dataclass(frozen=True)
class EValue:
    """The E-value of the curve at `dose` against the curve at `reference`.

    Attributes
    ----------
    dose, reference : float
    ratio, ratio_lower, ratio_upper : float
        The risk or rate ratio and its 95% interval. For a continuous outcome it is the approximation
        exp(0.91 d), where d is the difference in standard deviations of the outcome.
    estimate : float
        The least risk ratio that an unmeasured confounder must have with both the dose and the outcome
        to explain the contrast away.
    limit : float
        The same, to bring no effect inside the interval.
    """

    dose: float
    reference: float
    ratio: float
    ratio_lower: float
    ratio_upper: float
    estimate: float
    limit: float

    def __float__(self) -> float:
        return self.estimate


def of_ratio(ratio: float) -> float:
    """The least risk ratio of a confounder with both dose and outcome that could explain `ratio` away."""
    if ratio == 0:
        return math.inf
    ratio = max(ratio, 1 / ratio)
    return ratio + math.sqrt(ratio * (ratio - 1))


def of_interval(lower: float, upper: float) -> float:
    """The E-value of the confidence limit nearer to one, or one if the interval contains one."""
    return of_ratio(min(max(lower, 1.0), upper))


def of_contrast(dose: float, reference: float, ratio: float, lower: float, upper: float) -> EValue:
    """The E-values of a risk ratio and of its confidence interval."""
    return EValue(dose, reference, ratio, lower, upper, of_ratio(ratio), of_interval(lower, upper))


def as_ratios(differences: Array, outcome_sd: float) -> Array:
    """Approximate risk ratios for differences in a continuous outcome."""
    with np.errstate(over="ignore"):
        return np.exp(LOG_RISK_RATIO_PER_SD * differences / (outcome_sd or np.inf))
