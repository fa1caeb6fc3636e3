"""Subsamples: systematic ones, which only warm-start a solve, and order-invariant ones for estimates."""

import math
from dataclasses import replace
from functools import lru_cache

import numpy as np

from e2bstat.rows.blocks import Array, Block, MemoryRows, Rows, concatenate
from e2bstat.rows.keys import draw

_GOLDEN_RATIO = (math.sqrt(5) - 1) / 2


def at_most(rows: Rows, size: int) -> Block:
    """All the rows, or a draw that does not depend on their order. Its sampling weights have mean one."""
    if len(rows) <= size:
        return rows.sample(size)
    sample = draw(rows, size)
    weights = sample.survey_weights
    return sample if weights is None else replace(sample, survey_weights=weights / weights.mean())


def sampling_fraction(rows: Rows, constraints: int) -> float:
    """The warm start's share of the rows: zero if it would save no time, and large if reads are slow."""
    most = max(65536, 2**23 // max(constraints, 1))
    if not isinstance(rows, MemoryRows):
        return min(min(most, 2**18) / len(rows), 1.0)
    size = min(max(len(rows) // 8, min(len(rows) // 6, 16384), 4096, 50 * constraints), most)
    return size / len(rows) if len(rows) >= 5 * size else 0.0


def thin(block: Block, fraction: float) -> Block:
    """A systematic sample of the block's rows, with only the columns that balancing reads."""
    survey, log_base = block.survey_weights, block.log_base_weights
    needed = Block(block.dose, block.confounders, survey_weights=survey, log_base_weights=log_base)
    return needed.take(_positions(len(block), fraction))


def draw_subsample(rows: Rows, constraints: int) -> Block | None:
    """The rows whose solution warm-starts that of all, or None if that would save no time."""
    if not isinstance(rows, MemoryRows) and (held := rows.drawn(len(rows))) is not None:
        return held
    fraction = sampling_fraction(rows, constraints)
    return concatenate(rows.map(lambda block: thin(block, fraction))) if fraction else None


def with_long_blocks(rows: Rows) -> Rows:
    """The rows, for a pass that does so little with each that short blocks would slow it."""
    return replace(rows, light=True) if isinstance(rows, MemoryRows) else rows


@lru_cache(maxsize=4)
def _positions(rows: int, fraction: float) -> Array:
    """One row from each of some equal strata. Golden-ratio offsets avoid aliasing with periodic data."""
    count = math.ceil(rows * fraction)
    starts = np.arange(count + 1) * rows // count
    return starts[:-1] + (np.arange(count) * _GOLDEN_RATIO % 1 * np.diff(starts)).astype(int)
