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
    df: float | None = None  # of the covariance, where heavy clusters leave it fewer than the curve's
    trend_first: bool = False  # whether the first is the simplest departure, and is also tested alone

    @classmethod
    def of(cls, values: Array, matrix: Array, parts: Sequence["VariancePart"]) -> "Contrasts":
        """`values` are `matrix` times estimates whose covariance has these parts."""
        covariance = matrix @ np.sum([part.covariance for part in parts], axis=0) @ matrix.T
        if parts[0].shares is None or not len(values):
            return cls(values, covariance)
        return cls(values, covariance, float(heavy_df(parts, matrix[None])[0]))

    def first(self, count: int | None) -> "Contrasts":
        return replace(self, values=self.values[:count], covariance=self.covariance[:count, :count])


@dataclass(frozen=True)
class VariancePart:
    """One source of a curve's error."""

    name: str  # a column of `variance_parts`
    wording: str  # the first part's names the estimator, and the others follow "plus"
    covariance: Array
    detail: str = ""  # what the methods paragraph adds after the wording
    # (1 + j, k, k), with heavy clusters. For a combination c, the sum of the squares of the clusters' shares
    # of its variance is that of c' shares[1:] c / c' shares[0] c.
    shares: Array | None = None

    def mapped(self, matrix: Array) -> "VariancePart":
        """Of `matrix` times the estimates."""
        shares = None if self.shares is None else matrix @ self.shares @ matrix.T
        return replace(self, covariance=matrix @ self.covariance @ matrix.T, shares=shares)


@dataclass(frozen=True)
class CurveEstimate:
    """The curve at doses `a` is `basis(a) @ params`, on the link's scale."""

    basis: Basis
    params: Array
    parts: tuple[VariancePart, ...]  # of the covariance
    df: float  # of the t and F reference distributions; infinite for the normal
    effective_df: float  # how many parameters the smoother spent
    flat: Contrasts
    linear: Contrasts  # empty when the curve can only be straight
    support: Array | None  # the observed doses, when they are so few that the curve stands only at them
    link: str  # a key of LINKS. It need not be that of the family that the user asked for.
    small_sample_tests: bool = True  # False in files of format 1, whose tests stay as they were reported

    @property
    def scale(self) -> Family:
        return LINKS[self.link]

    @property
    def covariance(self) -> Array:
        return np.sum([part.covariance for part in self.parts], axis=0)

    @property
    def model_assisted(self) -> bool:
        """Whether the covariance goes beyond the plain sandwich, and so is corrected for leverage."""
        return len(self.parts) > 1

    def df_of(self, gradient: Array) -> float | Array:
        """The degrees of freedom of each linear combination in the rows of `gradient`."""
        if self.parts[0].shares is None:
            return self.df
        return np.minimum(heavy_df(self.parts, gradient[:, None]), self.df)


def heavy_df(parts: Sequence[VariancePart], contrasts: Array) -> Array:
    """(n,): the degrees of freedom that heavy clusters leave the covariance of each set, (n, q, k).

    They are those of the Wishart distribution that varies as much, and so Satterthwaite's when q is one.
    """
    sampling, count = parts[0], contrasts.shape[1]
    assert sampling.shares is not None
    turned = contrasts.transpose(0, 2, 1)
    forms = contrasts @ sampling.shares[:, None] @ turned
    shares = np.linalg.pinv(forms[0], hermitian=True) @ forms[1:]
    squares = np.einsum("jnaa->jn", shares) ** 2 + np.einsum("jnab,jnba->jn", shares, shares)
    # The other parts stabilise the sum. They rest on the same residuals, so they count once, unsquared.
    whole = contrasts @ np.sum([part.covariance for part in parts], axis=0) @ turned
    own = np.einsum(
        "nab,nba->n", np.linalg.pinv(whole, hermitian=True), contrasts @ sampling.covariance @ turned
    )
    unsteadiness = squares.sum(axis=0) * np.clip(own / count, 0, 1) / (count * (count + 1))
    return 1 / np.clip(unsteadiness, 1e-12, 1)
