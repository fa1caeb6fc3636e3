"""The form of every outcome model: for each row, its conditional mean as a curve in the dose."""

from dataclasses import dataclass

import numpy as np

from e2bstat.curves.basis import Basis
from e2bstat.curves.family import Family
from e2bstat.rows.blocks import Array, Block, Rows


@dataclass(frozen=True)
class OutcomeModel:
    """m(a, x), for rows that have their `row_curves`.

    Fitting a model gives each row a few coefficients, which are all that it needs of the confounders. On the
    link's scale, the row's curve is its coefficients times `mixing` times the `basis`.
    """

    basis: Basis
    mixing: Array  # (coefficients, basis.size)
    family: Family
    ceiling: float = np.inf  # on the link's scale, so that an odd row cannot overflow at an odd dose

    def linear_predictor(self, block: Block, doses: Array) -> Array:
        """(n,): each row at its own entry of `doses`, on the link's scale."""
        return np.minimum(np.einsum("ij,ij->i", block.row_curves, self._factors(doses)), self.ceiling)

    def at(self, block: Block, doses: Array) -> Array:
        """(n,): each row's mean outcome at its own entry of `doses`."""
        return self.family.mean(self.linear_predictor(block, doses))

    def linear_predictors(self, block: Block, doses: Array) -> Array:
        """(n, k): each row at each of the doses, on the link's scale."""
        eta = block.row_curves @ self._factors(doses).T
        return eta if self.ceiling == np.inf else np.minimum(eta, self.ceiling, out=eta)

    def across(self, block: Block, doses: Array) -> Array:
        """(n, k): each row's mean outcome at each of the doses."""
        return self.family.mean(self.linear_predictors(block, doses))

    def mixed_across(self, block: Block, doses: Array, matrix: Array) -> Array:
        """(n, m): `across` times `matrix`, (k, m), which is quick where the link is the identity."""
        if self.family.link_name == "identity":
            return block.row_curves @ (self._factors(doses).T @ matrix)
        return self.across(block, doses) @ matrix

    def average(self, rows: Rows) -> Array:
        """The population's mean outcome at each of `basis.sites`."""
        places = self.basis.sites
        return rows.sum(lambda block: (block.sample_weights @ self.across(block, places),))[0] / len(rows)

    def _factors(self, doses: Array) -> Array:
        return self.basis.mixed(self.mixing.T, doses)
