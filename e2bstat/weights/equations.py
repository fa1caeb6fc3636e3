"""The estimating equations that a weighting method hands over, and weights from their logarithms."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np
from scipy.special import logsumexp

from e2bstat.rows.blocks import Array, Block, Rows


class WeightEquations(Protocol):
    """The q estimating equations that a weighting method solved, centring included."""

    @property
    def jacobian(self) -> Array:
        """(q, q): the derivative of the summed scores with respect to the method's parameters."""

    def scores(self, block: Block) -> Array:
        """(n, q): each row's estimating functions. They sum to zero over all rows."""

    def log_weight_gradient(self, block: Block) -> Array:
        """(n, q): the derivative of each row's log weight with respect to the method's parameters."""


def tilt(rows: Rows, log_ratios: Callable[[Block], Array]) -> Rows:
    """The rows with "weights" of mean one, in proportion to the sample weights times exp(log_ratios)."""

    def logs(block: Block) -> Array:
        with np.errstate(divide="ignore"):
            return log_ratios(block) + np.log(block.sample_weights)

    log_mean = logsumexp(rows.map(lambda block: logsumexp(logs(block)))) - np.log(len(rows))
    return rows.assign(lambda block: replace(block, weights=np.exp(logs(block) - log_mean)))


@dataclass(frozen=True)
class Normalisation:
    """The estimating equation of `tilt`'s normalising constant, which is subtracted from each log weight."""

    total: int  # the sum of the weights

    @property
    def jacobian(self) -> Array:
        return np.array([[-float(self.total)]])

    def scores(self, block: Block) -> Array:
        return (block.weights - block.sample_weights)[:, None]

    def log_weight_gradient(self, block: Block) -> Array:
        return np.full((len(block), 1), -1.0)


@dataclass(frozen=True)
class Stacked:
    """Stacked estimating equations for two steps: a model of the log weights, and then their adjustment."""

    first: WeightEquations
    second: WeightEquations
    jacobian: Array

    @classmethod
    def at(cls, rows: Rows, first: WeightEquations, second: WeightEquations) -> "Stacked":
        """Stack them at the final weights of `rows`, in which the scores of `second` must be affine."""

        def cross_derivative(block: Block) -> tuple[Array]:
            weightless = replace(block, weights=np.zeros(len(block)))
            return ((second.scores(block) - second.scores(weightless)).T @ first.log_weight_gradient(block),)

        (lower,) = rows.sum(cross_derivative)
        jacobian = np.block([[first.jacobian, np.zeros(lower.T.shape)], [lower, second.jacobian]])
        return cls(first, second, jacobian)

    def scores(self, block: Block) -> Array:
        return np.hstack([self.first.scores(block), self.second.scores(block)])

    def log_weight_gradient(self, block: Block) -> Array:
        return np.hstack([self.first.log_weight_gradient(block), self.second.log_weight_gradient(block)])
