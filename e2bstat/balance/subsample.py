"""Subsamples: by position where they only start a solve, and by value where they can move an answer."""

import math
from dataclasses import replace
from functools import lru_cache

import numpy as np

from e2bstat.rows.blocks import Array, Block, MemoryRows, Rows, concatenate
from e2bstat.rows.keys import draw

_GOLDEN = (math.sqrt(5) - 1) / 2


def at_most(rows: Rows, size: int) -> Block:
    """All the rows, or a draw that their order does not change. Its sampling weights have mean one."""
    if len(rows) <= size:
        return rows.sample(size)
    sample = draw(rows, size)
    weights = sample.survey_weights
    return sample if weights is None else replace(sample, survey_weights=weights / weights.mean())


def subsample_share(rows: Rows, constraints: int) -> float:
    """Zero when the rows are too few to repay it. Rows that are dear to read get a large subsample."""
    most = max(65536, 2**23 // max(constraints, 1))
    if not isinstance(rows, MemoryRows):
        return min(min(most, 2**18) / len(rows), 1.0)
    size = min(max(len(rows) // 8, min(len(rows) // 6, 16384), 4096, 50 * constraints), most)
    return size / len(rows) if len(rows) >= 5 * size else 0.0


def thin(block: Block, share: float) -> Block:
    """That share of the block's rows, with the columns that balancing reads."""
    needed = Block(
        block.dose,
        block.confounders,
        survey_weights=block.survey_weights,
        log_base_weights=block.log_base_weights,
    )
    return needed.take(_positions(len(block), share))


def for_light_passes(rows: Rows) -> Rows:
    return replace(rows, light=True) if isinstance(rows, MemoryRows) else rows


def draw_subsample(rows: Rows, constraints: int) -> Block | None:
    if not isinstance(rows, MemoryRows) and (held := rows.drawn(len(rows))) is not None:
        return held
    share = subsample_share(rows, constraints)
    return concatenate(rows.map(lambda block: thin(block, share))) if share else None


@lru_cache(maxsize=4)
def _positions(rows: int, share: float) -> Array:
    """One from each of some equal stretches, at a place that no period of the data can fall in step with."""
    count = math.ceil(rows * share)
    starts = np.arange(count + 1) * rows // count
    return starts[:-1] + (np.arange(count) * _GOLDEN % 1 * np.diff(starts)).astype(int)
