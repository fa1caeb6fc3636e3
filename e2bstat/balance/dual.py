"""The dual as sums over blocks of rows, and its solution from a subsample's."""

import math
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from e2bstat.balance.constraints import Constraints
from e2bstat.balance.dense import DenseDual
from e2bstat.balance.newton import Dual, Point, Solution, covariance, minimise, objective
from e2bstat.balance.subsample import for_light_passes
from e2bstat.rows.blocks import Array, Block, MemoryRows, Rows

ACCURACY = 1e-7  # of the weighted means of standardised constraints
TILE_ENTRIES = 2**16  # rows times constraints that are formed once and kept in the processor's cache
ONE_READ_CONSTRAINTS = 400  # up to here, a Hessian costs less than reading rows that are not in memory again


@dataclass(frozen=True, slots=True)
class _Sums:
    """Over some rows, under the weights exp(score − shift), which cannot overflow."""

    shift: float
    peak: float
    total: float
    first: Array
    second: Array | float

    def __add__(self, other: "_Sums") -> "_Sums":
        low, high = (self, other) if self.shift <= other.shift else (other, self)
        scale = math.exp(low.shift - high.shift)
        return _Sums(
            high.shift,
            max(low.peak, high.peak),
            high.total + scale * low.total,
            high.first + scale * low.first,
            high.second + scale * low.second,
        )


@dataclass(frozen=True)
class RowsDual:
    rows: Rows
    constraints: Constraints
    second_order: bool = False  # whether each evaluation also makes the Hessian

    @property
    def hessian_cost(self) -> float:
        return 0.0 if self.second_order else 1.5 + self.constraints.candidates.size / 20

    def evaluate(self, multipliers: Array) -> Point:
        candidates, coefficients = self.constraints.candidates, self.constraints.spread(-multipliers)
        second_order = self.second_order

        def sums(block: Block) -> tuple[_Sums]:
            features, doses = candidates.read(block)
            weights, floor = candidates.scores(features, doses, coefficients), 0.0
            if (offset := _log_base(block)) is not None:
                weights += offset
                floor = _floor(offset)
            peak = max(weights.max(), -1e300)  # a block may have no weight
            shift = peak if abs(peak) > 100 else 0.0
            np.exp(weights - shift if shift else weights, weights)
            second: Array | float = 0.0
            if second_order:
                tile = candidates.tile(features, doses, np.sqrt(weights), float)
                second = tile.T @ tile
            first = candidates.sums(features, doses, weights)
            return (_Sums(shift, peak - floor, weights.sum(), first, second),)

        (found,), chosen = for_light_passes(self.rows).sum(sums), self.constraints.chosen
        gradient = found.first[chosen] / -found.total
        second = found.second[np.ix_(chosen, chosen)] / found.total if second_order else None
        return Point(multipliers, found.shift + math.log(found.total), gradient, found.peak, None, second)

    def hessian(self, point: Point, precise: bool) -> Array:
        if point.second_moments is not None:
            return covariance(point.second_moments, point.gradient, precise=True)
        candidates, chosen = self.constraints.candidates, self.constraints.chosen
        coefficients = self.constraints.spread(-point.multipliers)

        def products(block: Block) -> tuple[Array]:
            features, doses = candidates.read(block)
            log_weights = _add_base(candidates.scores(features, doses, coefficients), block) - point.value
            # The least weight keeps products clear of subnormal numbers, which are slow.
            roots = np.exp(np.maximum(log_weights, -200 if precise else -60) / 2)
            tile = candidates.tile(features, doses, roots, np.float64 if precise else np.float32)
            return ((tile.T @ tile).astype(float),)

        (second,) = self.rows.sum(products)
        return covariance(
            second if len(chosen) == candidates.size else second[np.ix_(chosen, chosen)],
            point.gradient,
            precise,
        )


def with_weights(rows: Rows, constraints: Constraints, point: Point, *, store: bool = False) -> Rows:
    """The rows with their weights, of mean one. To `store` them on Dask takes a read."""
    if (held := point.weights) is not None:
        assert isinstance(rows, MemoryRows)
        return rows.with_columns(weights=held * len(held))
    candidates, coefficients = constraints.candidates, constraints.spread(-point.multipliers)
    shift = point.value - math.log(len(rows))

    def weights(block: Block) -> Block:
        scores = _add_base(candidates.scores(*candidates.read(block), coefficients), block)
        return replace(block, weights=np.exp(scores - shift))

    rows = for_light_passes(rows)
    return rows.assign(weights) if store else rows.derive(weights)


def solve(
    rows: Rows,
    constraints: Constraints,
    gram: Array,
    subsample: Block | None = None,
    start: Array | None = None,
) -> Solution:
    """Minimise the dual from `start` or zero, or from the subsample's solution if that is a better start."""
    slack, zero = constraints.slack, np.zeros(len(constraints.slack))
    dual, guess = make_dual(rows, constraints, gram)
    # The last step, which is never evaluated, gains a digit; a dense dual has to evaluate it.
    descend = partial(
        minimise, dual, slack=slack, accuracy=ACCURACY / (10 if isinstance(dual, DenseDual) else 1)
    )
    if subsample is not None and subsample.sample_weights.any():
        small = RowsDual(MemoryRows(subsample), constraints)
        first = small.evaluate(zero if start is None else start)
        # Digits beyond the subsample's own error are worth having only where they may save a read.
        accuracy = 0.5 / math.sqrt(len(subsample)) if isinstance(rows, MemoryRows) else ACCURACY / 10
        rough = minimise(
            small, first, slack, hessian=constraints.independence_hessian(gram), accuracy=accuracy
        )
        if rough.converged:
            point = dual.evaluate(rough.point.multipliers)
            # A row that the subsample missed can take most of the weight.
            expected = objective(rough.point, slack) + math.log(len(rows) / len(subsample))
            if objective(point, slack) < expected + 0.5:
                return descend(point, hessian=None if guess is None else _start_hessian(small, rough.point))
    if start is not None and (warm := descend(dual.evaluate(start), hessian=guess)).converged:
        return warm
    return descend(dual.evaluate(zero), hessian=guess)


def _start_hessian(small: RowsDual, point: Point) -> Array:
    hessian = small.hessian(point, precise=False)
    unseen = np.flatnonzero(hessian.diagonal() < 0.1)  # rare levels, whose variance is really one
    hessian[unseen, unseen] = 1.0
    return hessian


def make_dual(rows: Rows, constraints: Constraints, gram: Array) -> tuple[Dual, Array | None]:
    """The dual, and a first guess at its Hessian where the true one is dear."""
    if isinstance(rows, MemoryRows) and len(rows) * len(constraints.slack) <= TILE_ENTRIES:
        block = rows.sample(len(rows))
        columns = constraints.matrix(Block(block.dose, np.asfortranarray(block.confounders))).T
        offset = _log_base(block)
        base, floor = (np.zeros(len(block)), 0.0) if offset is None else (offset, _floor(offset))
        return DenseDual(np.ascontiguousarray(columns), base, floor), None
    if not isinstance(rows, MemoryRows) and constraints.candidates.size <= ONE_READ_CONSTRAINTS:
        return RowsDual(rows, constraints, second_order=True), None
    return RowsDual(rows, constraints), constraints.independence_hessian(gram)


def _floor(log_base: Array) -> float:
    return log_base.min(where=log_base > -np.inf, initial=np.inf)


def _log_base(block: Block) -> Array | None:
    """The log of the sampling weights times the base weights, if there are either."""
    offset = block.log_base_weights
    if block.survey_weights is None:
        return offset
    with np.errstate(divide="ignore"):
        return np.log(block.sample_weights) + (0.0 if offset is None else offset)


def _add_base(scores: Array, block: Block) -> Array:
    offset = _log_base(block)
    return scores if offset is None else scores + offset
