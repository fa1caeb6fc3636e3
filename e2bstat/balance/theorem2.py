"""The estimating equations of balancing, and the sandwich covariance of the multipliers and the weights.

This is Theorem 2 of Bahadori, Tchetgen Tchetgen and Heckerman (2022), extended to estimated centring and
scaling. docs/solver.md has the scores.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from e2bstat.balance import kernels
from e2bstat.balance.constraints import Constraints
from e2bstat.rows.blocks import Array, Block, Rows
from e2bstat.rows.design import SamplingDesign


@dataclass(frozen=True)
class BalanceEquations:
    """The `WeightEquations` of log w = ℓ − ν − gλ, whose parameters are the normaliser ν and then λ.

    g is fixed at the sample's centring, which moves the constraints' targets and not their span, and so
    enters through the scores alone.
    """

    constraints: Constraints  # the active set, less any that are linearly dependent
    active: Array  # their indices among all the constraints
    bounds: Array  # the weighted mean that each is held at: zero, or plus or minus its slack
    jacobian: Array

    @classmethod
    def at(cls, rows: Rows, constraints: Constraints, multipliers: Array) -> "BalanceEquations":
        """The equations at a solution, from rows that carry its weights."""
        candidates = constraints.candidates

        def products(block: Block) -> tuple[Array, Array]:
            roots = np.sqrt(block.weights)
            scaled = candidates.matrix(*candidates.read(block), roots)
            return scaled.T @ scaled, roots @ scaled

        second, first = rows.sum(products)
        moments = np.block([[np.array([[len(rows)]]), first[None]], [first[:, None], second]])
        active = np.flatnonzero((constraints.slack == 0) | (multipliers != 0))
        columns = np.r_[0, 1 + constraints.chosen[active]]
        keep = kernels.independent(moments[np.ix_(columns, columns)], 1e-13)
        active, columns = active[keep[1:]], columns[keep]
        binding = Constraints(candidates, constraints.chosen[active], constraints.slack[active])
        bounds = binding.slack * np.sign(multipliers[active])
        return cls(binding, active, bounds, -moments[np.ix_(columns, columns)])

    def log_weight_gradient(self, block: Block) -> Array:
        matrix = self.constraints.matrix(block)
        out = kernels.empty_like(matrix, 1 + matrix.shape[1], float)
        out[:, 0] = -1.0
        np.negative(matrix, out=out[:, 1:])
        return out

    def scores(self, block: Block) -> Array:
        candidates, chosen = self.constraints.candidates, self.constraints.chosen
        weights, sampling = block.weights[:, None], block.sample_weights[:, None]
        scores = self.log_weight_gradient(block)
        # The normaliser and the marginal means are held at their sampling-weighted values.
        marginal = 1 + np.count_nonzero(chosen < candidates.n_marginal)
        scores[:, :marginal] *= sampling - weights
        scores[:, marginal:] *= -weights
        if (at_bound := np.flatnonzero(self.bounds)).size:
            # A correlation at its bound also moves with the two standard deviations that scale it.
            squares = candidates.marginal_matrix(block) ** 2
            dose, feature = candidates.parents(chosen[at_bound])
            # For a point mass, the bound itself is in proportion to the indicator's standard deviation.
            of_dose = np.where(dose == candidates.n_features, squares[:, dose], 2 * squares[:, dose] - 1)
            scores[:, 1 + at_bound] -= self.bounds[at_bound] * sampling * (of_dose + squares[:, feature]) / 2
        return scores


def weight_errors(rows: Rows, equations: BalanceEquations, design: SamplingDesign) -> Any:
    """The standard error of each row's weight, by the delta method from the sandwich for ν and λ."""
    bread = np.linalg.inv(equations.jacobian)
    covariance = bread @ design.covariance(rows, equations.scores) @ bread

    def errors(block: Block) -> Array:
        gradient = equations.log_weight_gradient(block)
        variance = np.einsum("ij,ij->i", gradient @ covariance, gradient)
        return block.weights * np.sqrt(np.maximum(variance, 0.0))

    return rows.collect(errors, "weights_se")


def multiplier_covariance(
    rows: Rows, equations: BalanceEquations, multipliers: Array, design: SamplingDesign
) -> Array:
    """(m, m): the covariance of λ as reported, which is on each sample's own standardised scale."""
    by_score, count = -np.linalg.inv(equations.jacobian)[:, 1:], len(rows)
    by_mean, by_scale = _scaling_jacobians(rows, equations.constraints, multipliers[equations.active])

    def influence(block: Block) -> Array:
        values = equations.constraints.candidates.marginal_matrix(block)
        standardising = values @ by_mean + (values * values - 1) @ (by_scale / 2)
        return equations.scores(block) @ by_score + standardising * (block.sample_weights / count)[:, None]

    covariance = np.zeros((len(multipliers), len(multipliers)))
    covariance[np.ix_(equations.active, equations.active)] = design.covariance(rows, influence)
    return covariance


def _scaling_jacobians(rows: Rows, constraints: Constraints, multipliers: Array) -> tuple[Array, Array]:
    """(P + K, m) each: the derivatives of λ, at fixed weights, in each standardised mean and log scale."""
    candidates, values = constraints.candidates, constraints.scatter(multipliers)
    means, scales = np.zeros((2, candidates.n_marginal, candidates.size))
    marginal, crossed = np.split(np.arange(candidates.size), [candidates.n_marginal])
    dose, feature = candidates.parents(crossed)
    scales[marginal, marginal] = values[marginal]
    scales[dose, crossed] = scales[feature, crossed] = values[crossed]
    means[dose, feature] = means[feature, dose] = values[crossed]
    # A power or product is made from centred columns, so it moves with their means too.
    derivatives = list(candidates.functions.centring_derivatives(candidates.standard))
    gram = candidates.gram(rows) if derivatives else np.empty((0, 0))
    for column, product, lower, rate in derivatives:
        means[column] -= rate * gram[product, lower] * scales[product]
        means[column, lower] += rate * values[product]
        means[column, crossed[feature == lower]] += rate * values[crossed[feature == product]]
    return means[:, constraints.chosen], scales[:, constraints.chosen]
