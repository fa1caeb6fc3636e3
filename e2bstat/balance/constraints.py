"""The standardised constraints g, and sums over them that never form the matrix."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.linalg import block_diag

from e2bstat.balance import kernels
from e2bstat.balance.moments import MomentFunctions, Standardisation
from e2bstat.balance.step import lifted
from e2bstat.rows.blocks import Array, Block, Rows

REDUNDANT = 1e-11  # the share of a column's variance that earlier columns must leave unexplained


@dataclass(frozen=True)
class Candidates:
    """Every candidate constraint: the P features, the K dose functions, then the crossed ones.

    These are the features times the dose, and with a point mass, the features times its indicator.
    """

    functions: MomentFunctions
    standard: Standardisation

    @cached_property
    def crossings(self) -> int:
        return 1 + (self.functions.point_mass is not None)

    @cached_property
    def marginals(self) -> int:
        """P + K."""
        return len(self.standard.center)

    @cached_property
    def width(self) -> int:
        """P."""
        return self.marginals - self.crossings - self.functions.dose_power + 1

    @cached_property
    def size(self) -> int:
        return self.marginals + self.crossings * self.width

    def read(self, block: Block) -> tuple[Array, Array]:
        """The raw features, (n, P), and the standardised dose functions, (K, n)."""
        doses = self.functions.doses(block) - self.standard.center[self.width :, None]
        doses *= self.standard.factor[self.width :, None]
        return self.functions.features(block), doses

    def scores(self, features: Array, doses: Array, coefficients: Array) -> Array:
        """(n,): the candidates times `coefficients`."""
        center, factor = self.standard.center, self.standard.factor[: self.width]
        on_doses = coefficients[self.width : self.marginals]
        scores = on_doses[0] * doses[0] if len(doses) == 1 else on_doses.dot(doses)
        plain = coefficients[: self.width] * factor
        for index in range(self.crossings):
            crossed = coefficients[self._start(index) : self._start(index + 1)] * factor
            kernels.add_scores(features, center, 0 * plain if index else plain, crossed, doses[index], scores)
        return scores

    def sums(self, features: Array, doses: Array, weights: Array) -> Array:
        """(size,): the weighted sum of each column of the candidates."""
        center, factor = self.standard.center, self.standard.factor[: self.width]
        parts = [
            kernels.weighted_sums(features, center, weights, dose) * factor
            for dose in doses[: self.crossings]
        ]
        return np.concatenate([parts[0][0], doses.dot(weights), *[part[1] for part in parts]])

    def tile(
        self, features: Array, doses: Array, row_factor: Array, dtype: Any, crossed: bool = True
    ) -> Array:
        """(n, size): these rows, each times its factor. Only the first P + K columns unless `crossed`."""
        center, factor = self.standard.center, self.standard.factor
        out = kernels.empty_like(features, self.size if crossed else self.marginals, dtype)
        kernels.fill(features, center, factor, row_factor, out, 0)
        doses = doses * row_factor
        out[:, self.width : self.marginals] = doses.T
        for index in range(self.crossings * crossed):
            kernels.fill(features, center, factor, doses[index], out, self._start(index))
        return out

    def gram(self, rows: Rows) -> Array:
        """(P + K, P + K): the correlations of the features and dose functions under the sampling weights."""

        def products(block: Block) -> tuple[Array]:
            tile = self.tile(*self.read(block), np.sqrt(block.sample_weights), float, crossed=False)
            return (tile.T @ tile,)

        return rows.sum(products)[0] / len(rows)

    def factors(self, places: Array) -> tuple[Array, Array]:
        """For crossed places in the candidates, the places of the dose function and of the feature."""
        crossing, feature = np.divmod(places - self.marginals, self.width)
        return self.width + crossing, feature

    def _start(self, crossing: int) -> int:
        return self.marginals + crossing * self.width


@dataclass(frozen=True)
class Constraints:
    """The m constraints in force."""

    candidates: Candidates
    chosen: Array  # (m,): increasing places in the candidates
    slack: Array  # (m,): how far each weighted mean may be from zero

    @property
    def crossed(self) -> Array:
        return self.chosen >= self.candidates.marginals

    def matrix(self, block: Block) -> Array:
        """(n, m)."""
        tile = self.candidates.tile(*self.candidates.read(block), np.ones(len(block)), float)
        return tile if len(self.chosen) == self.candidates.size else tile[:, self.chosen]

    def independence_hessian(self, gram: Array) -> Array:
        """The constraints' covariance if the dose were independent of the features, as balance aims at."""
        width, crossed = (
            self.candidates.width,
            slice(self.candidates.width, self.candidates.width + self.candidates.crossings),
        )
        features = gram[:width, :width]
        hessian = block_diag(features, gram[width:, width:], np.kron(gram[crossed, crossed], features))
        return lifted(hessian.take(self.chosen, 0).take(self.chosen, 1))

    def convert(self, multipliers: Array, source: "Constraints") -> Array:
        """Multipliers of the same candidates, standardised on other rows, as a start for these."""
        candidates = self.candidates
        ratios = candidates.standard.scale * source.candidates.standard.factor
        dose, feature = candidates.factors(np.arange(candidates.marginals, candidates.size))
        return (source.spread(multipliers) * np.r_[ratios, ratios[dose] * ratios[feature]])[self.chosen]

    def spread(self, values: Array) -> Array:
        """One value for each constraint, laid out on the candidates with zeros between."""
        out = np.zeros(self.candidates.size)
        out[self.chosen] = values
        return out


def choose_constraints(candidates: Candidates, gram: Array, tolerances: Array) -> Constraints:
    """Hold every mean exactly, and each crossed term within its entry of `tolerances`, (crossings, P).

    An infinite tolerance leaves a term free. Exact constraints that others imply are left out.
    """
    marginal = kernels.independent(gram, REDUNDANT)
    keep = (tolerances < np.inf) & (candidates.standard.scale[: candidates.width] > 0)
    if not marginal.all():
        for kept, tolerance in zip(keep, tolerances, strict=True):
            exact = np.flatnonzero(tolerance == 0)
            kept[exact] = kernels.independent(gram[exact][:, exact], REDUNDANT)
    chosen = np.concatenate([marginal, keep.ravel()]).nonzero()[0]
    slack = np.concatenate(
        [np.zeros(candidates.marginals), (tolerances * units(candidates)[:, None]).ravel()]
    )
    return Constraints(candidates, chosen, slack[chosen])


def units(candidates: Candidates) -> Array:
    """For each crossing, the slack that a tolerance of one allows: a correlation, or a standardised gap."""
    return np.array(
        [1.0, *candidates.standard.scale[candidates.width + 1 : candidates.width + candidates.crossings]]
    )
