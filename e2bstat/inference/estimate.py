"""A fitted curve and its uncertainty, as plain data."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from e2bstat.curves.basis import Basis
from e2bstat.curves.family import FAMILIES, Family
from e2bstat.rows.blocks import Array

LINKS = {family.link_name: family for family in FAMILIES.values()}


@dataclass(frozen=True)
class Contrasts:
    """Unsmoothed estimates that are all zero under a hypothesis, for a Wald test. May be empty."""

    values: Array
    covariance: Array
    df: float | None = None  # of the covariance, where clusters of high leverage lower it
    trend_first: bool = False  # whether the first is the trend, which is also tested alone

    @classmethod
    def of(cls, values: Array, matrix: Array, parts: Sequence["VariancePart"]) -> "Contrasts":
        """The contrasts `values`, which are `matrix` times estimates whose covariance has these `parts`."""
        covariance = matrix @ total_covariance(parts) @ matrix.T
        if parts[0].shares is None or not len(values):
            return cls(values, covariance)
        return cls(values, covariance, float(satterthwaite_df(parts, matrix[None])[0]))

    def first(self, count: int | None) -> "Contrasts":
        """The first `count` contrasts, or with None all of them."""
        return replace(self, values=self.values[:count], covariance=self.covariance[:count, :count])


@dataclass(frozen=True)
class VariancePart:
    """One additive component of a curve's covariance."""

    name: str  # a column of `variance_parts`
    wording: str  # the first part's names the estimator, and the others follow "plus"
    covariance: Array
    detail: str = ""  # what the methods paragraph adds after the wording
    # (1 + j, k, k), for Satterthwaite's degrees of freedom where some clusters have high leverage. Cluster
    # j's share of the variance of a combination c enters as c' shares[j] c / c' shares[0] c.
    shares: Array | None = None

    def mapped(self, matrix: Array) -> "VariancePart":
        """The same component for `matrix` times the estimates."""
        shares = None if self.shares is None else matrix @ self.shares @ matrix.T
        return replace(self, covariance=matrix @ self.covariance @ matrix.T, shares=shares)


@dataclass(frozen=True)
class CurveEstimate:
    """The curve at doses `a` is `basis(a) @ params`, on the link's scale."""

    basis: Basis
    params: Array
    parts: tuple[VariancePart, ...]  # of the covariance
    df: float  # of the t and F reference distributions; infinite for the normal
    effective_df: float  # the trace of the smoother
    flat: Contrasts
    linear: Contrasts  # empty when the curve can only be straight
    support: Array | None  # the observed doses, when they are so few that the curve is estimated only there
    link: str  # a key of LINKS. It need not be that of the family that the user asked for.
    small_sample_tests: bool = True  # False in files of format 1, whose tests stay as they were reported

    @property
    def scale(self) -> Family:
        """The family whose link the curve is on."""
        return LINKS[self.link]

    @property
    def covariance(self) -> Array:
        """The covariance of `params`."""
        return total_covariance(self.parts)

    @property
    def model_assisted(self) -> bool:
        """Whether the covariance goes beyond the plain sandwich, and so is corrected for leverage."""
        return any(part.name in ("unseen_noise", "smoothing") for part in self.parts)

    def df_of(self, gradient: Array) -> float | Array:
        """The degrees of freedom of each linear combination in the rows of `gradient`."""
        if self.parts[0].shares is None:
            return self.df
        return np.minimum(satterthwaite_df(self.parts, gradient[:, None]), self.df)


def total_covariance(parts: Sequence[VariancePart]) -> Array:
    """The sum of the components."""
    return np.sum([part.covariance for part in parts], axis=0)


def satterthwaite_df(parts: Sequence[VariancePart], contrasts: Array) -> Array:
    """(n,): the degrees of freedom of each set of `contrasts`, (n, q, k), under clusters of high leverage.

    They match the variance of the estimated covariance to a Wishart's, and are Satterthwaite's when q is one.
    """
    sampling, q, transposed = parts[0], contrasts.shape[1], contrasts.transpose(0, 2, 1)
    assert sampling.shares is not None
    forms = contrasts @ sampling.shares[:, None] @ transposed
    shares = np.linalg.pinv(forms[0], hermitian=True) @ forms[1:]
    squares = np.einsum("jnaa->jn", shares) ** 2 + np.einsum("jnab,jnba->jn", shares, shares)
    # The other parts stabilise the total. They use the same residuals, so the sampling share is not squared.
    precision = np.linalg.pinv(contrasts @ total_covariance(parts) @ transposed, hermitian=True)
    sampling_share = np.einsum("nab,nba->n", precision, contrasts @ sampling.covariance @ transposed) / q
    return 1 / np.clip(squares.sum(axis=0) * np.clip(sampling_share, 0, 1) / (q * (q + 1)), 1e-12, 1)
