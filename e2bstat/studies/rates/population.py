"""Changing how much each row counts in the population."""

from collections.abc import Callable
from dataclasses import replace

from e2bstat.rows.blocks import Array, Block, Rows


def reweighted(rows: Rows, factor: Callable[[Block], Array]) -> Rows:
    """With the sampling weights, and any weights that the user gave, times `factor` and again of mean one."""

    def totals(block: Block) -> tuple[Array, Array]:
        given = block.weights if len(block.weights) else block.sample_weights
        return block.sample_weights @ factor(block), given @ factor(block)

    sampling, given = (total / len(rows) for total in rows.sum(totals))
    if not given > 0:
        raise ValueError("No row has both a positive weight and some time at risk.")

    def scaled(block: Block) -> Block:
        weights = block.weights * factor(block) / given if len(block.weights) else block.weights
        return replace(block, survey_weights=block.sample_weights * factor(block) / sampling, weights=weights)

    return rows.derive(scaled)
