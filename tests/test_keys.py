"""Subsamples follow the rows' values."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from e2bstat.rows.blocks import Block, MemoryRows
from e2bstat.rows.keys import draw


def rows(count, seed=0, distinct=None):
    rng = np.random.default_rng(seed)
    values = (
        rng.normal(size=(count, 4)) if distinct is None else rng.integers(distinct, size=(count, 4)) * 1.0
    )
    return Block(values[:, 0].copy(), values[:, 2:].copy(), values[:, 1].copy())


def table(block):
    return np.column_stack([block.dose, block.outcome, block.confounders])


@given(st.integers(1, 300), st.integers(1, 400), st.sampled_from([None, 2, 5]), st.integers(0, 99))
def test_the_order_of_the_rows_changes_nothing(count, size, distinct, seed):
    block = rows(count, seed, distinct)
    shuffled = block.take(np.random.default_rng(seed).permutation(count))
    drawn = draw(MemoryRows(block), size)
    assert len(drawn) == min(size, count)
    np.testing.assert_array_equal(table(drawn), table(draw(MemoryRows(shuffled), size)))


def test_leaving_out_a_row_changes_a_draw_by_one_row():
    block = rows(2000)
    drawn = draw(MemoryRows(block), 200).dose
    rest = draw(MemoryRows(block.take(block.dose != drawn[17])), 200).dose
    np.testing.assert_array_equal(rest[:-1], np.delete(drawn, 17))


def test_few_distinct_rows_are_drawn_in_proportion():
    block = rows(20_000, distinct=2)
    (_, whole), (_, drawn) = (
        np.unique(table(each), axis=0, return_counts=True) for each in (block, draw(MemoryRows(block), 1000))
    )
    np.testing.assert_allclose(drawn, whole / 20, atol=1.5)


def test_a_draw_is_fair_and_skips_rows_without_weight():
    block = rows(40_000)
    drawn = draw(MemoryRows(replace(block, survey_weights=2.0 * (block.dose > 0))), 4000)
    assert drawn.dose.min() > 0
    assert drawn.dose.mean() == pytest.approx(np.sqrt(2 / np.pi), abs=0.04)
    assert drawn.outcome.mean() == pytest.approx(0, abs=0.06)
