"""A fitted curve and its uncertainty, as plain data."""

from dataclasses import dataclass

from e2bstat.core.basis import Basis
from e2bstat.core.rows import Array


@dataclass(frozen=True)
class Contrasts:
    """Unsmoothed estimates that are all zero under a hypothesis, for a Wald test. May be empty."""

    values: Array
    covariance: Array


@dataclass(frozen=True)
class CurveEstimate:
    """The curve at doses `a` is `basis(a) @ params`, on the link's scale."""

    basis: Basis
    params: Array
    covariance: Array
    df: float  # of the t and F reference distributions; infinite for the normal
    effective_df: float  # how many parameters the smoother spent
    flat: Contrasts
    linear: Contrasts  # empty when the curve can only be straight
    support: Array | None  # the observed doses, when they are so few that the curve stands only at them
