"""The standardised constraints g = (f, a, a·f), and sums over them that never form the matrix."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.linalg import block_diag

from e2bstat.balance import kernels
from e2bstat.balance.moments import MomentFunctions, Standardisation
from e2bstat.balance.step import with_ridge
from e2bstat.rows.blocks import Array, Block, Rows

RANK_TOLERANCE = 1e-11  # a column is redundant if earlier ones leave less than this share of its variance


@dataclass(frozen=True)
class Candidates:
    """Every candidate constraint, before redundant and unconstrained ones are dropped.

    The marginal columns come first: the P features, and then the K dose functions, so that the dose is column
    P. The crossed columns follow: the features times the dose, and then times any point mass's indicator.
    """

    functions: MomentFunctions
    standard: Standardisation  # of the marginal columns

    @cached_property
    def n_crossed(self) -> int:
        """How many dose functions are crossed with the features: one, or two with a point mass."""
        return 1 + (self.functions.point_mass is not None)

    @cached_property
    def n_marginal(self) -> int:
        """P + K."""
        return len(self.standard.center)

    @cached_property
    def n_features(self) -> int:
        """P, which is also the index of the dose's column."""
        return self.n_marginal - self.n_crossed - self.functions.dose_power + 1

    @cached_property
    def size(self) -> int:
        """The number of candidates."""
        return self._start(self.n_crossed)

    @property
    def first_reference(self) -> int:
        """The index of the first feature that is a reference level. They are the last features."""
        return self.n_features - len(self.functions.factors)

    @property
    def tolerance_unit(self) -> Array:
        """(n_crossed, 1): the slack that allows a correlation, or a standardised difference, of one."""
        return np.append(1.0, self.standard.scale[self.n_features + 1 :])[: self.n_crossed, None]

    def read(self, block: Block) -> tuple[Array, Array]:
        """The raw features, (n, P), which the kernels standardise; and the standardised doses, (K, n)."""
        doses = self.functions.doses(block) - self.standard.center[self.n_features :, None]
        doses *= self.standard.inverse_scale[self.n_features :, None]
        return self.functions.features(block), doses

    def linear_predictor(self, features: Array, doses: Array, coefficients: Array) -> Array:
        """(n,): the candidates times `coefficients`."""
        center, factor = self.standard.center, self.standard.inverse_scale[: self.n_features]
        on_doses = coefficients[self.n_features : self.n_marginal]
        out = on_doses[0] * doses[0] if len(doses) == 1 else on_doses.dot(doses)
        plain = coefficients[: self.n_features] * factor
        for index in range(self.n_crossed):
            crossed = coefficients[self._start(index) : self._start(index + 1)] * factor
            kernels.add_predictor(features, center, 0 * plain if index else plain, crossed, doses[index], out)
        return out

    def sums(self, features: Array, doses: Array, weights: Array) -> Array:
        """(size,): the weighted sum of each candidate."""
        center, factor = self.standard.center, self.standard.inverse_scale[: self.n_features]
        crossed = doses[: self.n_crossed]
        parts = [kernels.weighted_sums(features, center, weights, dose) * factor for dose in crossed]
        return np.concatenate([parts[0][0], doses.dot(weights), *[part[1] for part in parts]])

    def matrix(
        self, features: Array, doses: Array, row_factor: Array, dtype: Any = float, crossed: bool = True
    ) -> Array:
        """(n, size): the candidates, each row times its factor. Only the marginal ones unless `crossed`."""
        center, factor = self.standard.center, self.standard.inverse_scale
        out = kernels.empty_like(features, self.size if crossed else self.n_marginal, dtype)
        kernels.fill(features, center, factor, row_factor, out, 0)
        doses = doses * row_factor
        out[:, self.n_features : self.n_marginal] = doses.T
        for index in range(self.n_crossed * crossed):
            kernels.fill(features, center, factor, doses[index], out, self._start(index))
        return out

    def marginal_matrix(self, block: Block) -> Array:
        """(n, P + K): the standardised features and dose functions."""
        return self.matrix(*self.read(block), np.ones(len(block)), crossed=False)

    def gram(self, rows: Rows) -> Array:
        """(P + K, P + K): the correlations of the marginal columns under the sampling weights."""

        def products(block: Block) -> tuple[Array]:
            scaled = self.matrix(*self.read(block), np.sqrt(block.sample_weights), crossed=False)
            return (scaled.T @ scaled,)

        return rows.sum(products)[0] / len(rows)

    def parents(self, crossed: Array) -> tuple[Array, Array]:
        """For indices of crossed columns, those of the dose function and of the feature that each is of."""
        dose, feature = np.divmod(crossed - self.n_marginal, self.n_features)
        return self.n_features + dose, feature

    def _start(self, dose_function: int) -> int:
        """The index of the first column that is crossed with this dose function."""
        return self.n_marginal + dose_function * self.n_features


@dataclass(frozen=True)
class Constraints:
    """The m constraints that are imposed: |weighted mean of a candidate| ≤ its slack."""

    candidates: Candidates
    chosen: Array  # (m,): increasing indices of candidates
    slack: Array  # (m,): zero for an equality constraint

    @property
    def is_crossed(self) -> Array:
        """(m,): whether each is a feature times a dose function."""
        return self.chosen >= self.candidates.n_marginal

    def matrix(self, block: Block) -> Array:
        """(n, m): the constraint matrix G."""
        full = self.candidates.matrix(*self.candidates.read(block), np.ones(len(block)))
        return full if len(self.chosen) == self.candidates.size else full[:, self.chosen]

    def independence_hessian(self, gram: Array) -> Array:
        """The dual's Hessian if the dose were independent of the features, as it nearly is once balanced."""
        dose, count = self.candidates.n_features, self.candidates.n_crossed
        features, doses = gram[:dose, :dose], gram[dose:, dose:]
        hessian = block_diag(features, doses, np.kron(doses[:count, :count], features))
        return with_ridge(hessian.take(self.chosen, 0).take(self.chosen, 1))

    def rescale(self, multipliers: Array, source: "Constraints") -> Array:
        """A warm start for these, from the multipliers of `source`, standardised on other rows."""
        candidates = self.candidates
        ratios = candidates.standard.scale * source.candidates.standard.inverse_scale
        dose, feature = candidates.parents(np.arange(candidates.n_marginal, candidates.size))
        return (source.scatter(multipliers) * np.r_[ratios, ratios[dose] * ratios[feature]])[self.chosen]

    def scatter(self, values: Array) -> Array:
        """(size,): one value for each constraint, and zero for the other candidates."""
        out = np.zeros(self.candidates.size)
        out[self.chosen] = values
        return out


def choose_constraints(
    candidates: Candidates, gram: Array, tolerances: Array, *, keep_implied: bool = False
) -> Constraints:
    """Constrain each marginal mean exactly, and each crossed one to within `tolerances`, (n_crossed, P).

    An infinite tolerance leaves a term unconstrained. Equality constraints that earlier ones imply are
    dropped, but for the crossed ones if `keep_implied`.
    """
    marginal = kernels.independent(gram, RANK_TOLERANCE)
    crossed = (tolerances < np.inf) & (candidates.standard.scale[: candidates.n_features] > 0)
    if not (marginal.all() or keep_implied):
        for kept, tolerance in zip(crossed, tolerances, strict=True):
            exact = np.flatnonzero(tolerance == 0)
            kept[exact] = kernels.independent(gram[exact][:, exact], RANK_TOLERANCE)
    chosen = np.append(marginal, crossed).nonzero()[0]
    slack = np.append(np.zeros(candidates.n_marginal), tolerances * candidates.tolerance_unit)
    return Constraints(candidates, chosen, slack[chosen])
