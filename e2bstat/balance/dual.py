"""The dual as sums over blocks of rows, and its minimisation from a subsample's solution."""

import math
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from e2bstat.balance.constraints import Constraints
from e2bstat.balance.dense import DenseDual, finite_minimum
from e2bstat.balance.newton import Dual, Point, Solution, covariance, minimise, objective
from e2bstat.balance.subsample import with_long_blocks
from e2bstat.rows.blocks import Array, Block, MemoryRows, Rows

ACCURACY = 1e-7  # of the weighted means of standardised constraints
DENSE_ENTRIES = 2**16  # up to this many rows times constraints, G is formed, since it stays in the cache
ONE_READ_CONSTRAINTS = 400  # up to here, a Hessian costs less than reading rows that are not in memory again


@dataclass(frozen=True, slots=True)
class _Sums:
    """The moments of order zero to two of some rows, under the weights exp(ℓ − gλ − shift)."""

    shift: float  # keeps exp from overflowing
    max_exponent: float
    total: float
    first: Array
    second: Array | float

    def __add__(self, other: "_Sums") -> "_Sums":
        low, high = (self, other) if self.shift <= other.shift else (other, self)
        scale = math.exp(low.shift - high.shift)
        return _Sums(
            high.shift,
            max(low.max_exponent, high.max_exponent),
            high.total + scale * low.total,
            high.first + scale * low.first,
            high.second + scale * low.second,
        )


@dataclass(frozen=True)
class RowsDual:
    """The `Dual` of a large problem. Each evaluation is a pass over the rows, which never forms all of G."""

    rows: Rows
    constraints: Constraints
    second_order: bool = False  # whether each evaluation also sums the Hessian

    @property
    def hessian_cost(self) -> float:
        return 0.0 if self.second_order else 1.5 + self.constraints.candidates.size / 20

    def evaluate(self, multipliers: Array) -> Point:
        candidates, coefficients = self.constraints.candidates, self.constraints.scatter(-multipliers)
        second_order = self.second_order  # so that `block_sums` does not capture the rows

        def block_sums(block: Block) -> tuple[_Sums]:
            features, doses = candidates.read(block)
            logs, least_offset = candidates.linear_predictor(features, doses, coefficients), 0.0
            if (offset := _offset(block)) is not None:
                logs += offset
                least_offset = finite_minimum(offset)
            largest = max(logs.max(), -1e300)  # a block may have no weight
            shift = largest if abs(largest) > 100 else 0.0
            weights = np.exp(logs - shift if shift else logs, out=logs)
            second: Array | float = 0.0
            if second_order:
                scaled = candidates.matrix(features, doses, np.sqrt(weights))
                second = scaled.T @ scaled
            first = candidates.sums(features, doses, weights)
            return (_Sums(shift, largest - least_offset, weights.sum(), first, second),)

        (sums,), chosen = with_long_blocks(self.rows).sum(block_sums), self.constraints.chosen
        value, gradient = sums.shift + math.log(sums.total), sums.first[chosen] / -sums.total
        second = sums.second[np.ix_(chosen, chosen)] / sums.total if second_order else None
        return Point(multipliers, value, gradient, sums.max_exponent, second_moments=second)

    def hessian(self, point: Point, precise: bool) -> Array:
        if point.second_moments is not None:
            return covariance(point.second_moments, point.gradient, precise=True)
        candidates, chosen = self.constraints.candidates, self.constraints.chosen
        coefficients = self.constraints.scatter(-point.multipliers)

        def products(block: Block) -> tuple[Array]:
            features, doses = candidates.read(block)
            logs = _add_offset(candidates.linear_predictor(features, doses, coefficients), block)
            # A floor on the weights keeps products clear of subnormal numbers, which are slow.
            roots = np.exp(np.maximum(logs - point.value, -200 if precise else -60) / 2)
            scaled = candidates.matrix(features, doses, roots, np.float64 if precise else np.float32)
            return ((scaled.T @ scaled).astype(float),)

        (second,) = self.rows.sum(products)
        second = second if len(chosen) == candidates.size else second[np.ix_(chosen, chosen)]
        return covariance(second, point.gradient, precise)


def make_dual(rows: Rows, constraints: Constraints, gram: Array) -> tuple[Dual, Array | None]:
    """The fastest form of the dual for these rows, and a starting Hessian if the true one is expensive."""
    if isinstance(rows, MemoryRows) and len(rows) * len(constraints.slack) <= DENSE_ENTRIES:
        block = rows.sample(len(rows))
        columns = constraints.matrix(Block(block.dose, np.asfortranarray(block.confounders))).T
        offset = _offset(block)
        base, least = (np.zeros(len(block)), 0.0) if offset is None else (offset, finite_minimum(offset))
        return DenseDual(np.ascontiguousarray(columns), base, least), None
    if not isinstance(rows, MemoryRows) and constraints.candidates.size <= ONE_READ_CONSTRAINTS:
        return RowsDual(rows, constraints, second_order=True), None
    return RowsDual(rows, constraints), constraints.independence_hessian(gram)


def solve_dual(
    rows: Rows, constraints: Constraints, gram: Array, subsample: Block | None, start: Array | None = None
) -> Solution:
    """Minimise the dual from the subsample's solution if that is a good start; else from `start`, or zero."""
    slack, zero = constraints.slack, np.zeros(len(constraints.slack))
    dual, hessian = make_dual(rows, constraints, gram)
    # A `RowsDual` gains a digit from a last step that it never evaluates, so a dense one is asked for it.
    accuracy = ACCURACY / (10 if isinstance(dual, DenseDual) else 1)
    descend = partial(minimise, dual, slack=slack, accuracy=accuracy)
    if subsample is not None and subsample.sample_weights.any():
        small = RowsDual(MemoryRows(subsample), constraints)
        first = small.evaluate(zero if start is None else start)
        # Digits beyond the subsample's own error are worth having only where they may save a read.
        coarse = 0.5 / math.sqrt(len(subsample)) if isinstance(rows, MemoryRows) else ACCURACY / 10
        rough = minimise(small, first, slack, hessian=constraints.independence_hessian(gram), accuracy=coarse)
        if rough.converged:
            point = dual.evaluate(rough.point.multipliers)
            # A row outside the subsample can take most of the weight, which makes this a bad start.
            expected = objective(rough.point, slack) + math.log(len(rows) / len(subsample))
            if objective(point, slack) < expected + 0.5:
                return descend(point, hessian=None if hessian is None else _start_hessian(small, rough.point))
    if start is not None and (warm := descend(dual.evaluate(start), hessian=hessian)).converged:
        return warm
    return descend(dual.evaluate(zero), hessian=hessian)


def with_weights(rows: Rows, constraints: Constraints, point: Point, *, store: bool = False) -> Rows:
    """The rows with the weights at this point, of mean one. To `store` them on Dask takes a read."""
    if point.weights is not None:
        assert isinstance(rows, MemoryRows)
        return rows.with_columns(weights=point.weights * len(rows))
    candidates, coefficients = constraints.candidates, constraints.scatter(-point.multipliers)
    log_mean = point.value - math.log(len(rows))

    def weights(block: Block) -> Block:
        logs = _add_offset(candidates.linear_predictor(*candidates.read(block), coefficients), block)
        return replace(block, weights=np.exp(logs - log_mean))

    rows = with_long_blocks(rows)
    return rows.assign(weights) if store else rows.derive(weights)


def _start_hessian(small: RowsDual, point: Point) -> Array:
    """The subsample's Hessian, with a variance of one for the rare levels that it holds too few rows of."""
    hessian = small.hessian(point, precise=False)
    rare = np.flatnonzero(hessian.diagonal() < 0.1)
    hessian[rare, rare] = 1.0
    return hessian


def _offset(block: Block) -> Array | None:
    """The log of the sampling weights times the base weights; None if there are neither."""
    if block.survey_weights is None:
        return block.log_base_weights
    with np.errstate(divide="ignore"):
        return np.log(block.survey_weights) + block.log_base


def _add_offset(linear_predictor: Array, block: Block) -> Array:
    """The log weights, up to their normalising constant."""
    offset = _offset(block)
    return linear_predictor if offset is None else linear_predictor + offset
