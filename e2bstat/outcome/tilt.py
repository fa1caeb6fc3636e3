"""A step is the curve's mean over the doses in its interval, and balancing weights tilt those doses."""

from dataclasses import replace

import numpy as np

from e2bstat.curves.basis import Basis
from e2bstat.outcome.adjustment import Adjustment
from e2bstat.rows.blocks import Array, Block, Rows


def with_tilt(rows: Rows, adjustment: Adjustment, steps: Basis, subtract: bool) -> Rows:
    """The confounding gains what the weights add to the mean of the model's own curve in each interval."""
    own, curve = adjustment.posterior.basis, adjustment.curve

    def sums(block: Block) -> tuple[Array, Array]:
        design, weights = steps.banded(block), np.array([block.weights, block.sample_weights])
        return (weights * own.mixed(curve, own.doses_of(block))) @ design, weights @ design

    tilt = np.subtract(*np.divide(*rows.sum(sums)))

    def tilted(block: Block) -> Block:
        added = steps.banded(block) @ tilt
        return replace(
            block, confounding=block.confounding + added, subtracted=block.subtracted + added * subtract
        )

    return rows.derive(tilted)
