"""Turning log base weights into balancing weights during training: on all the rows, or across a split."""

from collections.abc import Callable

import numpy as np
import torch

from e2bstat.balance.errors import BalanceError
from e2bstat.learn.layer import BalancingLayer, balancing_multipliers
from e2bstat.rows.blocks import Array, Block

Weigher = Callable[[torch.Tensor], torch.Tensor]
_ACCURACY = 1e-7


def on_all_rows(sample: Block, matrix: Array, slack: Array, multipliers: Array) -> Weigher:
    """Balance all the training rows, warm-started from `multipliers`."""
    return BalancingLayer(_feasible(matrix, slack, sample.weights), slack, multipliers, _ACCURACY)


def across_split(
    sample: Block, matrix: Array, slack: Array, share: float, rng: np.random.Generator
) -> Weigher:
    """Sample splitting: solve for λ on a `share` of the rows, which get no weight, and weigh the rest."""
    first = _stratified(sample, share, rng)
    solved, scored = torch.from_numpy(np.flatnonzero(first)), torch.from_numpy(np.flatnonzero(~first))
    moments, others = torch.from_numpy(matrix[first]), torch.from_numpy(matrix[~first])
    try:
        balancing_multipliers(moments.new_zeros(len(moments)), moments, tolerance=slack)
    except BalanceError:
        moments = torch.from_numpy(_feasible(matrix[first], slack, sample.weights[first]))

    def weigh(log_base_weights: torch.Tensor) -> torch.Tensor:
        multipliers = balancing_multipliers(log_base_weights[solved], moments, tolerance=slack)
        weights = len(sample) * torch.softmax(log_base_weights[scored] - others @ multipliers, dim=0)
        return weights.new_zeros(len(sample)).index_copy(0, scored, weights)

    return weigh


def _feasible(matrix: Array, slack: Array, weights: Array) -> Array:
    """The constraints, shifted so that `weights` meet them. On a subsample they may be infeasible."""
    means = np.average(matrix, axis=0, weights=weights)
    # Of a level that these rows lack, only rounding error would be left, which no weights can balance.
    varies = np.ptp(matrix, axis=0) > _ACCURACY
    return (matrix - (means - np.clip(means, -slack, slack))) * varies


def _stratified(sample: Block, share: float, rng: np.random.Generator) -> Array:
    """Flag a systematic sample, stratified by each row's rarest level and its side of the mean dose."""
    unusual = sample.confounders != np.median(sample.confounders, axis=0)
    rarity = unusual.sum(axis=0) * unusual.shape[1] + np.arange(unusual.shape[1])  # ties broken by column
    rarest = np.where(unusual, rarity, np.inf).min(axis=1, initial=np.inf)
    order = np.lexsort((rng.random(len(sample)), sample.dose > sample.dose.mean(), rarest))
    first = np.empty(len(sample), bool)
    first[order] = np.diff(np.floor(rng.random() + share * np.arange(len(sample) + 1))) > 0
    return first
