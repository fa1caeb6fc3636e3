"""The functions of the confounders and of the dose whose moments are balanced, and their standardisation."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np

from e2bstat.balance import kernels
from e2bstat.balance.options import BalanceOptions, check_constraints
from e2bstat.inputs.study import Labels, Study, Term
from e2bstat.rows.blocks import Array, Block, Rows

Columns = tuple[int, ...]
# A block's total weight, a pivot row, and the weighted sums of deviations from it and of their squares.
PowerSums = tuple[float, Array, Array]


@dataclass(frozen=True)
class Standardisation:
    """The means and standard deviations of some columns."""

    center: Array
    scale: Array  # zero for a constant column

    @cached_property
    def inverse_scale(self) -> Array:
        """1 / scale, and zero for a constant column."""
        return 1 / np.where(self.scale > 0, self.scale, np.inf)

    @classmethod
    def from_sums(cls, blocks: Sequence[PowerSums]) -> "Standardisation":
        """Pool the blocks' means and sums of squares by the pairwise update, which avoids cancellation."""
        (total, pivot, (first, second)), *others = (part for part in blocks if part[0] > 0)
        with np.errstate(over="ignore", invalid="ignore"):  # the caller refuses a scale that is not finite
            mean = first / total
            squares = second - first * mean
            for weight, row, (first, second) in others:
                difference, share = (row - pivot) + first / weight - mean, weight / (total + weight)
                squares = squares + second - first**2 / weight + total * share * difference**2
                mean, total = mean + share * difference, total + weight
        center, scale = pivot + mean, np.sqrt(np.maximum(squares / total, 0.0))
        return cls(center, np.where(scale <= 2e-15 * np.abs(center), 0.0, scale))


@dataclass(frozen=True)
class MomentFunctions:
    """The P features of the confounders and the K functions of the dose.

    The features are the confounders, then `products` of them, then the reference level of each of `factors`.
    The dose functions are the dose, then the indicator of a `point_mass`, then the dose's powers from two on.
    """

    products: tuple[Columns, ...] = ()  # a column repeats to make a power
    factors: tuple[Term, ...] = ()
    dose_power: int = 1
    point_mass: float | None = None
    inner: Standardisation | None = None  # of the confounders and then the dose, applied before multiplying

    def features(self, block: Block) -> Array:
        """(n, P). Without products or reference levels, the confounders themselves and not a copy."""
        if not self.products and not self.factors:
            return block.confounders
        width = block.confounders.shape[1]
        out = np.empty((width + len(self.products) + len(self.factors), len(block)))
        out[:width] = block.confounders.T
        if self.products:
            assert self.inner is not None
            scaled = out[:width] - self.inner.center[:-1, None]
            scaled *= self.inner.inverse_scale[:-1, None]
            for row, (first, second, *others) in zip(out[width:], self.products, strict=False):
                np.multiply(scaled[first], scaled[second], out=row)
                for column in others:
                    row *= scaled[column]
        for row, term in zip(out[width + len(self.products) :], self.factors, strict=True):
            row[:] = 1 - out[list(term.columns)].sum(axis=0)
        return out.T

    def doses(self, block: Block) -> Array:
        """(K, n): the dose functions."""
        rows = [block.dose] if self.point_mass is None else [block.dose, block.dose == self.point_mass]
        if self.dose_power > 1:
            assert self.inner is not None
            power = scaled = (block.dose - self.inner.center[-1]) * self.inner.inverse_scale[-1]
            for _ in range(1, self.dose_power):
                power = power * scaled
                rows.append(power)
        return np.array(rows) if len(rows) > 1 else block.dose[None]

    def names(self, labels: Labels) -> list[str]:
        """The names of the features and then of the dose functions."""
        names = list(labels.columns)
        for product in self.products:
            parts = [labels.columns[column] for column in product]
            names.append(f"{parts[0]}^{len(parts)}" if is_power(product) else ":".join(parts))
        names += [*(str(term.reference) for term in self.factors), labels.dose]
        if self.point_mass is not None:
            names.append(f"[{labels.dose} = {self.point_mass:g}]")
        return names + [f"{labels.dose}^{power}" for power in range(2, self.dose_power + 1)]

    def standardise(self, rows: Rows) -> Standardisation:
        """The sampling-weighted means and standard deviations of the features and then the dose functions."""
        return Standardisation.from_sums(rows.map(self.power_sums))

    def power_sums(self, block: Block) -> PowerSums:
        """Sums about an actual row keep the digits of a column far from zero, and vanish for a constant."""
        weights = np.ascontiguousarray(block.sample_weights)
        parts, pivot = (self.features(block), self.doses(block).T), weights.argmax()
        powers = [kernels.power_sums(part, part[pivot].copy(), weights) for part in parts]
        return weights.sum(), np.concatenate([part[pivot] for part in parts]), np.concatenate(powers, axis=1)

    def centring_derivatives(self, standard: Standardisation) -> Iterator[tuple[int, int, int, float]]:
        """Yield (column, product, lower, rate), with indices among the features and dose functions.

        By the product rule, raising the centre of `column` by one standard deviation takes `rate` times the
        term of one degree `lower` off the standardised `product`.
        """
        if self.inner is None:
            return
        count = len(self.inner.center) - 1
        dose = count + len(self.products) + len(self.factors)
        indices: dict[Columns, int] = {(column,): column for column in [*range(count), dose]}
        indices |= {product: count + index for index, product in enumerate(self.products)}
        first_power = dose + (self.point_mass is not None) - 1
        indices |= {(dose,) * power: first_power + power for power in range(2, self.dose_power + 1)}
        for product, index in indices.items():
            for position, column in enumerate(product if len(product) > 1 else ()):
                rest = product[:position] + product[position + 1 :]
                if math.isclose(self.inner.scale[min(column, count)], standard.scale[column]):  # not binary
                    unit = self.inner.inverse_scale[min(rest[0], count)] if len(rest) == 1 else 1.0
                    lower = indices[rest]
                    yield column, index, lower, unit * standard.scale[lower] * standard.inverse_scale[index]


def moment_functions(
    study: Study, options: BalanceOptions, point_mass: float | None, factors: tuple[Term, ...], limited: bool
) -> MomentFunctions:
    """The features and dose functions that the options ask for. If `limited`, too many are refused."""
    count, highest = len(study.labels.columns), max(options.moments, options.marginal_moments)
    if limited:
        check_constraints(study.labels, options)
    if highest == 1 and not options.interactions:
        return MomentFunctions(factors=factors, point_mass=point_mass)
    inner, binary = _inner_standardisation(study.rows)
    continuous = np.flatnonzero(~binary).tolist()
    if limited:
        check_constraints(study.labels, options, len(continuous))
    products: list[Columns] = [(column,) * k for k in range(2, options.moments + 1) for column in continuous]
    if options.interactions:
        exclusive = {pair for term in study.labels.factors for pair in combinations(sorted(term.columns), 2)}
        products += [pair for pair in combinations(range(count), 2) if pair not in exclusive]
    products += [(column,) * k for k in range(options.moments + 1, highest + 1) for column in continuous]
    return MomentFunctions(tuple(products), factors, options.marginal_moments, point_mass, inner)


def is_power(product: Columns) -> bool:
    """Whether the product is a power of one column, and not an interaction."""
    return len(set(product)) == 1


def weighted_rows(block: Block) -> Block:
    """The block without its rows of zero sampling weight."""
    if block.survey_weights is None or block.sample_weights.all():
        return block
    return block.take(block.sample_weights > 0)


def two_valued(values: Array) -> tuple[Array, Array, Array]:
    """Each column's minimum and maximum, and whether it takes no other value."""
    low, high = values.min(axis=0, initial=np.inf), values.max(axis=0, initial=-np.inf)
    return low, high, ((values == low) | (values == high)).all(axis=0)


def _inner_standardisation(rows: Rows) -> tuple[Standardisation, Array]:
    """Standardise the confounders and dose, but map binary confounders to 0 and 1. Also flag those."""

    def summarise(block: Block) -> tuple[PowerSums, tuple[Array, Array, Array]]:
        values = np.asfortranarray(weighted_rows(block).confounders)
        return MomentFunctions().power_sums(block), two_valued(values)

    sums, ranges = zip(*(part for part in rows.map(summarise) if part[0][0] > 0), strict=True)
    lows, highs, binary_in_block = map(np.array, zip(*ranges, strict=True))
    low, high, same_values = two_valued(np.vstack([lows, highs]))
    binary, plain = binary_in_block.all(axis=0) & same_values, Standardisation.from_sums(sums)
    center, scale = plain.center.copy(), plain.scale.copy()
    center[:-1][binary], scale[:-1][binary] = low[binary], (high - low)[binary]
    return Standardisation(center, scale), binary | (plain.scale[:-1] == 0)
