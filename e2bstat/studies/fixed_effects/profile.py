"""A curve's linear predictor with the fixed effects profiled out, so that the shared fit can take it.

At coefficients θ it is η = Bθ + offset + α(θ), where the effects α are fitted under the sampling weights. Its
derivative is B less its projection on the effects, as in Frisch and Waugh's theorem. The effects would take
the curve's level too, so that has the equation ᾱ(θ) = 0: the curve is the mean outcome, had every row kept
its effects. The design is the derivative of η − ᾱ.
"""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from scipy import sparse

from e2bstat.curves.banded import Dense
from e2bstat.curves.basis import AtCurve, Basis
from e2bstat.curves.family import Family
from e2bstat.curves.intercepts import Intercepts
from e2bstat.curves.projection import FixedEffects
from e2bstat.rows.blocks import Array, Block


@dataclass(frozen=True, eq=False)
class ProfiledCurve:
    """A `Predictor`. It holds no rows."""

    basis: Basis
    coefficients: Array
    effects: Intercepts  # α
    mean_effect: float  # ᾱ: under the log link, the logarithm of the mean multiplier
    projection: Intercepts  # B less the design
    information: float  # the rows' total

    def __call__(self, block: Block) -> AtCurve:
        splines, design = self.basis.banded(block), self.projection(block)
        eta = splines @ self.coefficients + block.offset + self.effects(block)
        return AtCurve(Dense(np.subtract(splines.dense(), design, out=design)), eta, splines, eta)

    def linear_predictor(self, block: Block) -> Array:
        """η alone, which is much less work."""
        return self.basis.banded(block) @ self.coefficients + block.offset + self.effects(block)

    @property
    def constant(self) -> Array:
        """The part of the design that all rows share: the derivative of −ᾱ."""
        return -self.projection.means

    @property
    def within(self) -> Array:
        """The matrix that takes the `constant` off the design. B-splines sum to one, and the rest to zero."""
        return np.eye(len(self.constant)) - self.constant[:, None]


@dataclass(eq=False)
class Profile:
    """Fits the effects beside any curve, starting from those of the last."""

    whole: Block
    effects: FixedEffects
    basis: Basis
    family: Family
    _last: ProfiledCurve | None = field(default=None, init=False)

    def at(self, coefficients: Array) -> ProfiledCurve:
        last, whole, effects, family = self._last, self.whole, self.effects, self.family
        if last is not None and np.array_equal(coefficients, last.coefficients):
            return last
        known, weights = self._splines @ coefficients + whole.offset, whole.sample_weights
        start = None if last is None else last.effects.table
        table = effects.fit_on(family.link_name, whole.outcome, known, weights, start)
        fitted = effects.indicators @ table
        mean = float(family.link(np.average(family.mean(fitted), weights=self._shares)))
        precision = weights * family.slope(known + fitted)
        if last is not None and family.link_name == "identity":
            projection = last.projection
        else:
            explained = effects.solve((effects.totals(precision) @ self._splines).toarray(), precision)
            projection = Intercepts(-self.mean_gradient(fitted - mean) @ explained, effects.levels, explained)
        alpha = Intercepts(np.zeros(()), effects.levels, table)
        self._last = ProfiledCurve(self.basis, coefficients, alpha, mean, projection, precision.sum())
        return self._last

    def mean_gradient(self, centred: Array) -> Array:
        """(levels,): the derivative of ᾱ in each effect, from the rows' α − ᾱ."""
        return self.effects.totals(self._shares) @ self.family.slope(centred)

    @cached_property
    def _shares(self) -> Array:
        """Each row's weight in ᾱ."""
        shares = self.whole.sample_weights * self.family.slope(self.whole.offset)
        return shares / shares.sum()

    @cached_property
    def _splines(self) -> sparse.csr_array:
        return self.basis.banded(self.whole).sparse()
