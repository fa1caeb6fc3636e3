"""Subsamples chosen by a hash of the rows' values, and not by their positions.

Each row's hash (its key) gives it a uniform priority, and a subsample is the rows of lowest priority. The
order of the rows or of the columns then changes nothing, and neither do units or reference levels.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from e2bstat.rows.blocks import Array, Block, MemoryRows, Rows, concatenate

_OVERSAMPLING = 1.2  # so that the blocks together almost surely send enough rows
_CACHED_ROWS = 100_000  # as many as any step of a default fit draws
_UNIT_ROWS = 32  # a panel's unit with more rows is split, so that a subsample holds many units
_VALUE_STEPS = 2**22  # over the range of the dose and of the outcome: far coarser than rounding error
_SCORE_STEPS = 2**14  # likewise, in a standard deviation of the confounders' score
_MAX_TIES = 0.5  # mean number of other rows with a row's dose and outcome; beyond it, confounders count


def hold(rows: Rows) -> tuple[Rows, Rows]:
    """The rows with their `keys` and a cached subsample, so that `draw` needs no pass; and their `narrow`."""
    narrow = rows.narrow()
    key = _key_function(rows, narrow)
    rows = rows.derive(lambda block: replace(block, keys=key(block)))
    if isinstance(rows, MemoryRows):
        return (rows := replace(rows, held=_positions(rows, _CACHED_ROWS))), rows
    held = draw(rows, _CACHED_ROWS)
    return replace(rows, held=held), replace(narrow, held=held)  # type: ignore[type-var]


def _key_function(rows: Rows, narrow: Rows) -> Callable[[Block], Array]:
    """A function that hashes the dose and the outcome, each rescaled to its range.

    Where many rows share both, the hash also takes their least-squares fit on the confounders, which does
    not depend on how they are coded.
    """

    def ends(block: Block) -> Array:
        both = np.array([block.dose, block.outcome])[:, block.sample_weights > 0]
        return np.array([both.min(axis=1, initial=np.inf), -both.max(axis=1, initial=-np.inf)])

    low, high = np.min(narrow.map(ends), axis=0) * [[1], [-1]]

    def rescaled(block: Block) -> Array:
        return np.clip((np.column_stack([block.dose, block.outcome]) - low) / (high - low + 1e-300), 0, 1)

    def simple_key(block: Block) -> Array:
        dose, outcome = _quantised(rescaled(block) * _VALUE_STEPS).T
        return _hash(_hash(dose) + outcome)

    def ties(block: Block) -> tuple[Array, float, int]:
        counts = np.unique(simple_key(block)[block.sample_weights > 0], return_counts=True)[1]
        return counts @ (counts - 1.0), counts.sum() ** 2.0, counts.sum()

    tied, pairs, count = ties(narrow.whole) if isinstance(narrow, MemoryRows) else narrow.sum(ties)
    if tied * count <= _MAX_TIES * pairs:
        return simple_key
    score = _linear_score(rows, lambda block: rescaled(block) @ [1, np.e])
    return lambda block: _hash(simple_key(block) + _quantised(score(block) * _SCORE_STEPS))


def _linear_score(rows: Rows, target: Callable[[Block], Array]) -> Callable[[Block], Array]:
    """A function that gives the standardised least-squares fit of the target on the confounders."""

    def moments(block: Block) -> tuple[int, Array, Array]:
        values = np.column_stack([block.confounders, target(block)])[block.sample_weights > 0]
        mean = values[0] + (values - values[0]).mean(axis=0) if len(values) else np.zeros(values.shape[1])
        return len(values), mean, (values - mean).T @ (values - mean)

    counts, means, squares = map(np.array, zip(*rows.map(moments), strict=True))
    centre = means[counts.argmax()] + counts @ (means - means[counts.argmax()]) / counts.sum()
    covariance = (squares.sum(axis=0) + (means - centre).T * counts @ (means - centre)) / counts.sum()
    scales = np.sqrt(np.where(covariance.diagonal() > 0, covariance.diagonal(), np.inf))[:-1]
    correlations, cross = covariance[:-1, :-1] / np.outer(scales, scales), covariance[-1, :-1] / scales
    slopes = np.linalg.pinv(correlations, 1e-9, hermitian=True) @ cross
    slopes /= scales * np.sqrt(slopes @ cross + 1e-300)
    return lambda block: np.clip((block.confounders - centre[:-1]) @ slopes, -1e9, 1e9)


def _quantised(values: Array) -> Array:
    """The values rounded down to integers. The irrational offset keeps round values off the edges."""
    return np.floor(values + 1 / np.pi).astype(np.int64).view(np.uint64)


def draw(rows: Rows, size: int) -> Block:
    """A subsample of at most `size` rows of positive weight, in an order that their values decide.

    Draws are nested: the first rows of one are a smaller draw.
    """
    if size <= _CACHED_ROWS and (cached := rows.drawn(size)) is not None:
        return cached
    if isinstance(rows, MemoryRows):
        chosen = rows.whole.take(_positions(rows, size))
    else:
        whole, priorities = _candidates(rows, size, len(rows))
        chosen = whole.take(_lowest(priorities, size))
    return MemoryRows(chosen).sample(size)


def _positions(rows: MemoryRows, size: int) -> Array:
    """The positions of the rows that `draw` takes, in its order."""
    whole, keys = rows.whole, np.hstack(rows.map(keys_of))
    priorities = _priorities(keys, whole)
    if whole.absorbed is not None:
        priorities = _unit_priorities(keys, whole) + priorities / 2.0**32
    return _lowest(priorities, size)


def _candidates(rows: Rows, size: int, count: int) -> tuple[Block, Array]:
    """The rows of low priority, and their priorities, from a pass over rows that are not in memory.

    `count` guesses how many rows have weight. If far fewer do, the pass is repeated.
    """
    limit = _OVERSAMPLING * (size + 100) / count

    def below(block: Block) -> tuple[Block, Array, int]:
        priorities = _priorities(keys_of(block), block, limit)
        chosen = np.flatnonzero(priorities < limit)
        return block.take(chosen), priorities[chosen], int(np.sum(block.sample_weights > 0))

    parts, priorities, counts = zip(*rows.map(below), strict=True)
    if sum(map(len, parts)) < min(size, sum(counts)) and sum(counts) < count:
        return _candidates(rows, size, sum(counts))
    return concatenate(parts), np.hstack(priorities)


def keys_of(block: Block) -> Array:
    """The rows' `keys` if `hold` has set them, and otherwise their `row_keys`."""
    return block.keys if len(block.keys) else row_keys(block)


def row_keys(block: Block, *, with_outcome: bool = True) -> Array:
    """A 64-bit hash of each row's values, equal for duplicate rows. It ignores rounding error."""
    keys = _hash(_bits(block.dose) + np.uint64(1))
    if with_outcome and len(block.outcome):
        keys = _hash(keys + _bits(block.outcome))
    # A column's own multiplier tells 0, 1 from 1, 0.
    multipliers = _hash(np.arange(1, block.confounders.shape[1] + 1, dtype=np.uint64)) | np.uint64(1)
    return _hash(keys + _bits(block.confounders) @ multipliers)


def signs(keys: Array, count: int) -> Array:
    """(n, count): random signs (Rademacher variables) that each row's key determines."""
    hashes = _hash(_hash(keys)[:, None] + np.arange(1, count // 64 + 2, dtype=np.uint64))
    return 2 * np.unpackbits(hashes.view(np.uint8), axis=1, count=count).astype(np.float32) - 1


def _priorities(keys: Array, block: Block, limit: float = 0.0) -> Array:
    """Each row's priority: uniform on [0, 1], and infinite without weight.

    Duplicate rows get stratified priorities, so that a subsample takes its share of them. Ties are also
    broken below `limit`, since those rows will be pooled with other blocks' and may share a key with one.
    """
    weighted = block.sample_weights > 0
    priorities = np.where(weighted, (keys >> np.uint64(11)) / 2.0**53, np.inf)
    ordered = np.sort(keys)
    repeated = np.isin(keys, ordered[1:][np.diff(ordered) == 0])
    indices = np.flatnonzero(weighted & repeated | (priorities < limit))
    if not len(indices):
        return priorities
    tied = block.take(indices)
    values = row_keys(tied)
    order = np.lexsort((tied.sample_weights, values))
    indices, values = indices[order], values[order]
    _, starts, copies = np.unique(values, return_index=True, return_counts=True)
    rank = np.arange(len(indices)) - np.repeat(starts, copies)
    copies = np.repeat(copies, copies)
    # The copies are in order of their weights, so the strata are dealt from a random start.
    stratum = (rank + (keys[indices] % copies.astype(np.uint64)).astype(int)) % copies
    # Rows that only share a key stay side by side, in the order of their values.
    priorities[indices] = (stratum + priorities[indices]) / copies + values / 2.0**104
    return priorities


def _unit_priorities(keys: Array, block: Block) -> Array:
    """Priorities that a unit's rows share, since under fixed effects a lone row has no information."""
    assert block.absorbed is not None
    units, weighted = block.absorbed[:, block.absorbed.max(axis=0).argmax()], block.sample_weights > 0
    totals = np.zeros(units.max() + 1, np.uint64)
    np.add.at(totals, units, keys * weighted)
    parts = (np.bincount(units, weighted) // _UNIT_ROWS + 1).astype(np.uint64)
    return (_hash(totals[units] + keys % parts[units]) >> np.uint64(11)) / 2.0**53


def _lowest(priorities: Array, size: int) -> Array:
    """The positions of the `size` lowest finite priorities, in increasing order of priority."""
    chosen = np.flatnonzero(priorities < np.inf)
    if len(chosen) > size:
        chosen = np.argpartition(priorities, size)[:size]
    return chosen[np.argsort(priorities[chosen])]


def _bits(values: Array) -> Array:
    """The leading 36 bits of each number. Adding zero makes −0 the same as 0."""
    return ((values + 0.0).view(np.uint64) + np.uint64(2**27)) >> np.uint64(28)


def _hash(keys: Array) -> Array:
    """A 64-bit hash: multiplying by odd numbers and xor-shifting spreads each bit over all the others."""
    for multiplier in (0x9E3779B97F4A7C15, 0xD1342543DE82EF95):
        keys = keys * np.uint64(multiplier)
        keys ^= keys >> np.uint64(32)
    return keys
