"""Unequal and clustered noise, and the linear map that makes it even and independent."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from e2bstat.core.rows import Array, Block


@dataclass(frozen=True)
class Whitener:
    """For rows of given `precision`, whose `groups` share a shock of `shared` times the noise's variance."""

    precision: Array
    groups: Array | None = None  # codes from zero
    shared: float = 0.0

    @cached_property
    def _root(self) -> Array:
        return np.sqrt(self.precision)

    @cached_property
    def _even(self) -> bool:
        return not self.shared and bool(np.allclose(self.precision, 1.0, rtol=1e-12, atol=0))

    @cached_property
    def _members(self) -> sparse.csr_array:
        return sparse.csr_array((self._root, (self.groups, np.arange(len(self._root)))))

    def _mixed(self, rows: Array, power: float) -> Array:
        """Times the within-group covariance to some power."""
        if not self.shared:
            return rows
        assert self.groups is not None
        sizes = np.maximum(self._members @ self._root, 1e-300)
        pull = ((1 + self.shared * sizes) ** power - 1) / sizes
        return rows + ((self._members @ rows.T).T * pull)[..., self.groups] * self._root

    def __call__(self, rows: Array) -> Array:
        return rows if self._even else self._mixed(rows * self._root, -0.5)

    def transposed(self, vector: Array) -> Array:
        return self._mixed(vector, -0.5) * self._root

    def inverse(self, vector: Array) -> Array:
        return self._mixed(vector, 0.5) / self._root


def group_codes(block: Block) -> Array | None:
    """The block's clusters, numbered from zero."""
    return np.unique(block["groups"], return_inverse=True)[1] if "groups" in block.columns else None


def shared_variance(residuals: Array, weights: Array, groups: Array) -> float:
    """The covariance of two residuals from one group, by the method of moments."""
    weighted = weights * residuals
    products = np.sum(np.bincount(groups, weighted) ** 2) - weighted @ weighted
    pairs = np.sum(np.bincount(groups, weights) ** 2) - weights @ weights
    return max(products / pairs, 0.0) if pairs > 1e-9 * (weights @ weights) else 0.0
