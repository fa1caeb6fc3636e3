"""The estimating equations of balancing, and the sampling error of the multipliers and the weights."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from e2bstat.balance import kernels
from e2bstat.balance.constraints import Constraints
from e2bstat.rows.blocks import Array, Block, Rows
from e2bstat.rows.design import SamplingDesign


@dataclass(frozen=True)
class BalanceEquations:
    """For log w = ℓ − ν − gλ, with g fixed at the sample's centring; the parameters are ν and then λ.

    Centring moves the constraints' targets and not their span, so it enters through the scores alone.
    """

    constraints: Constraints  # those that bind and are independent
    active: Array  # their places among the constraints in force
    bounds: Array  # the weighted mean that each is held at
    jacobian: Array

    @classmethod
    def at(cls, rows: Rows, constraints: Constraints, multipliers: Array) -> "BalanceEquations":
        """From rows that carry the solution's "weights"."""
        candidates = constraints.candidates

        def products(block: Block) -> tuple[Array, Array]:
            roots = np.sqrt(block.weights)
            tile = candidates.tile(*candidates.read(block), roots, float)
            return tile.T @ tile, roots @ tile

        second, first = rows.sum(products)
        moments = np.block([[np.array([[len(rows)]]), first[None]], [first[:, None], second]])
        active = np.flatnonzero((constraints.slack == 0) | (multipliers != 0))
        places = np.r_[0, 1 + constraints.chosen[active]]
        keep = kernels.independent(moments[np.ix_(places, places)], 1e-13)
        active, places = active[keep[1:]], places[keep]
        binding = Constraints(candidates, constraints.chosen[active], constraints.slack[active])
        bounds = binding.slack * np.sign(multipliers[active])
        return cls(binding, active, bounds, -moments[np.ix_(places, places)])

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
        means = 1 + np.count_nonzero(chosen < candidates.marginals)  # held at their sampling-weighted values
        scores[:, :means] *= sampling - weights
        scores[:, means:] *= -weights
        if (bound := np.flatnonzero(self.bounds)).size:
            # A correlation at its bound also moves with the two standard deviations that scale it.
            squares = _standardised(self.constraints, block) ** 2
            dose, feature = candidates.factors(chosen[bound])
            spread = (
                np.where(dose == candidates.width, squares[:, dose], 2 * squares[:, dose] - 1)
                + squares[:, feature]
            )
            scores[:, 1 + bound] -= self.bounds[bound] * sampling * spread / 2
        return scores


def parameter_covariance(rows: Rows, equations: BalanceEquations, design: SamplingDesign) -> Array:
    """Of ν and λ at fixed centring."""
    inverse = np.linalg.inv(equations.jacobian)
    return inverse @ design.covariance(rows, equations.scores) @ inverse


def weight_errors(rows: Rows, equations: BalanceEquations, design: SamplingDesign) -> Any:
    """The standard error of each row's weight."""
    covariance = parameter_covariance(rows, equations, design)

    def errors(block: Block) -> Array:
        gradient = equations.log_weight_gradient(block)
        variance = np.einsum("ij,ij->i", gradient @ covariance, gradient)
        return block.weights * np.sqrt(np.maximum(variance, 0.0))

    return rows.collect(errors, "weights_se")


def multiplier_covariance(
    rows: Rows, equations: BalanceEquations, multipliers: Array, design: SamplingDesign
) -> Array:
    """(m, m): of λ as reported, which is relative to each sample's own means and standard deviations."""
    through_solve = -np.linalg.inv(equations.jacobian)[:, 1:]
    through_means, through_scales = _restandardising(
        rows, equations.constraints, multipliers[equations.active]
    )
    count = len(rows)

    def influence(block: Block) -> Array:
        values = _standardised(equations.constraints, block)
        moved = values @ through_means + (values * values - 1) @ (through_scales / 2)
        return equations.scores(block) @ through_solve + moved * (block.sample_weights / count)[:, None]

    covariance = np.zeros((len(multipliers), len(multipliers)))
    covariance[np.ix_(equations.active, equations.active)] = design.covariance(rows, influence)
    return covariance


def _standardised(constraints: Constraints, block: Block) -> Array:
    return constraints.candidates.tile(
        *constraints.candidates.read(block), np.ones(len(block)), float, crossed=False
    )


def _restandardising(rows: Rows, constraints: Constraints, multipliers: Array) -> tuple[Array, Array]:
    """How λ moves, for the same weights, with each standardised mean and log scale: (P + K, m) each."""
    candidates, values = constraints.candidates, constraints.spread(multipliers)
    means, scales = np.zeros((2, candidates.marginals, candidates.size))
    marginal, crossed = np.arange(candidates.marginals), np.arange(candidates.marginals, candidates.size)
    dose, feature = candidates.factors(crossed)
    scales[marginal, marginal] = values[marginal]
    scales[dose, crossed] = scales[feature, crossed] = values[crossed]
    means[dose, feature] = means[feature, dose] = values[crossed]
    shifts = list(candidates.functions.shifts(candidates.standard))
    gram = candidates.gram(rows) if shifts else np.empty((0, 0))
    for column, upper, lower, rate in shifts:
        means[column] -= rate * gram[upper, lower] * scales[upper]
        for start in (
            [0, *range(candidates.marginals, candidates.size, candidates.width)]
            if upper < candidates.width
            else [0]
        ):
            means[column, start + lower] += rate * values[start + upper]
    return means[:, constraints.chosen], scales[:, constraints.chosen]
