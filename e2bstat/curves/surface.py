"""Functions of the dose and a modifier: a curve in each, and a few products of smooth functions of both."""

from dataclasses import dataclass

import numpy as np

from e2bstat.curves.banded import Dense
from e2bstat.curves.basis import AtCurve, Basis, Predictor
from e2bstat.rows.blocks import Array, Block


@dataclass(frozen=True)
class SurfaceBasis:
    """The coefficients are those of the dose's basis, of `main`, and of each product, in that order.

    It stands in for a `Basis` wherever rows are summed.
    """

    dose: Basis
    modifier: Basis
    # Functions that are centred and orthonormal over the rows, as columns of coefficients on those bases.
    main: Array  # all of the modifier's
    of_dose: Array  # the factors of the products
    of_modifier: Array

    @property
    def size(self) -> int:
        return self.additive + self.of_dose.shape[1] * self.of_modifier.shape[1]

    @property
    def additive(self) -> int:
        """How many coefficients come before the products'."""
        return self.dose.size + self.main.shape[1]

    @property
    def level(self) -> Array:
        """The coefficients of the surface that is one everywhere."""
        return (np.arange(self.size) < self.dose.size).astype(float)

    def at(self, value: float) -> Array:
        """(dose.size, size): takes the surface to its curve at this value of the modifier."""
        (along,) = self.modifier(np.array([value], float))
        levels = np.tile(along @ self.main, (self.dose.size, 1))
        return np.hstack([np.eye(self.dose.size), levels, np.kron(self.of_dose, along @ self.of_modifier)])

    def largest(self, coefficients: Array) -> float:
        """A bound on the size of a surface, anywhere."""
        curve, main, products = np.split(coefficients, [self.dose.size, self.additive])
        products = self.of_dose @ products.reshape(self.of_dose.shape[1], -1) @ self.of_modifier.T
        return float(np.abs(curve[:, None] + self.main @ main + products).max())

    def along(self, block: Block) -> Array:
        """(n, modifier.size). A row without weight may lie beyond the knots."""
        assert block.modifier is not None
        return self.modifier(np.clip(block.modifier, *self.modifier.knots[[0, -1]]))

    def at_rows(self, block: Block) -> Array:
        """(n, size)."""
        doses, along = self.dose.at_rows(block).T, self.along(block).T
        out = np.empty((self.size, len(block)))
        out[: len(doses)], out[len(doses) : self.additive] = doses, self.main.T @ along
        products = out[self.additive :].reshape(self.of_dose.shape[1], self.of_modifier.shape[1], -1)
        np.multiply((self.of_dose.T @ doses)[:, None], self.of_modifier.T @ along, out=products)
        return out.T

    def banded(self, block: Block) -> Dense:
        return Dense(self.at_rows(block))

    def predictor(self, coefficients: Array) -> Predictor:
        def at(block: Block) -> AtCurve:
            design, splines = self.banded(block), self.dose.banded(block)
            eta = design @ coefficients
            # An outcome model's `noise` is relative to the dose's curve, and has the modifier in it already.
            baseline = splines @ coefficients[: self.dose.size] if len(block.noise) else eta
            return AtCurve(design, eta, splines, baseline)

        return at
