"""The functions of the confounders and of the dose that balance is about, and their means and scales."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from e2bstat.balance import kernels
from e2bstat.rows.blocks import Array, Block, Rows

Columns = tuple[int, ...]
PowerSums = tuple[float, Array, Array]  # a block's weight, one of its rows, and two moments about that row


@dataclass(frozen=True)
class Standardisation:
    """The means and standard deviations of some columns."""

    center: Array
    scale: Array  # zero for a constant
    factor: Array  # 1 / scale, and zero for a constant

    @classmethod
    def of(cls, center: Array, scale: Array) -> "Standardisation":
        return cls(center, scale, 1 / np.where(scale > 0, scale, np.inf))

    @classmethod
    def from_sums(cls, blocks: Sequence[PowerSums]) -> "Standardisation":
        (total, pivot, (first, second)), *others = (part for part in blocks if part[0] > 0)
        with np.errstate(over="ignore", invalid="ignore"):  # the caller refuses a scale that is not finite
            mean = first / total
            squares = second - first * mean
            for weight, row, (first, second) in others:
                gap, share = (row - pivot) + first / weight - mean, weight / (total + weight)
                squares = squares + second - first**2 / weight + total * share * gap**2
                mean, total = mean + share * gap, total + weight
        center, scale = pivot + mean, np.sqrt(np.maximum(squares / total, 0.0))
        return cls.of(center, np.where(scale <= 2e-15 * np.abs(center), 0.0, scale))


@dataclass(frozen=True)
class MomentFunctions:
    """Features are the confounders, then `products` of them, then reference levels.

    Dose functions are the dose, then the indicator of a `point_mass`, then the dose's powers from two on.
    """

    products: tuple[Columns, ...] = ()  # a column repeats to make a power
    references: tuple[Columns, ...] = ()  # one minus the sum of these dummies
    dose_power: int = 1
    point_mass: float | None = None
    inner: Standardisation | None = None  # of the confounders and then the dose, applied before multiplying

    def features(self, block: Block) -> Array:
        """(n, P). Without products or references, the confounders themselves."""
        if not self.products and not self.references:
            return block.confounders
        width = block.confounders.shape[1]
        out = np.empty((width + len(self.products) + len(self.references), len(block)))
        out[:width] = block.confounders.T
        if self.products:
            assert self.inner is not None
            scaled = out[:width] - self.inner.center[:-1, None]
            scaled *= self.inner.factor[:-1, None]
            for row, (first, second, *others) in zip(out[width:], self.products, strict=False):
                np.multiply(scaled[first], scaled[second], out=row)
                for column in others:
                    row *= scaled[column]
        for row, dummies in zip(out[width + len(self.products) :], self.references, strict=True):
            row[:] = 1 - out[list(dummies)].sum(axis=0)
        return out.T

    def doses(self, block: Block) -> Array:
        """(K, n)."""
        rows = [block.dose] if self.point_mass is None else [block.dose, block.dose == self.point_mass]
        if self.dose_power > 1:
            assert self.inner is not None
            power = scaled = (block.dose - self.inner.center[-1]) * self.inner.factor[-1]
            for _ in range(1, self.dose_power):
                power = power * scaled
                rows.append(power)
        return np.array(rows) if len(rows) > 1 else block.dose[None]

    def standardise(self, rows: Rows) -> Standardisation:
        """Of the features and then the dose functions, under the sampling weights."""
        return Standardisation.from_sums(rows.map(self.power_sums))

    def power_sums(self, block: Block) -> PowerSums:
        # Sums about an actual row keep the digits of a column far from zero, and are zero for a constant.
        weights, parts = (
            np.ascontiguousarray(block.sample_weights),
            (self.features(block), self.doses(block).T),
        )
        row = weights.argmax()
        powers = [kernels.power_sums(part, part[row].copy(), weights) for part in parts]
        return weights.sum(), np.concatenate([part[row] for part in parts]), np.concatenate(powers, axis=1)

    def shifts(self, standard: Standardisation) -> Iterator[tuple[int, int, int, float]]:
        """Raising a column's centre by one standard deviation takes a rate times a lower term off a product.

        Gives the places of the column, the product and the lower term, and the rate.
        """
        if self.inner is None:
            return
        count = len(self.inner.center) - 1
        dose = count + len(self.products) + len(self.references)
        places: dict[Columns, int] = {(column,): column for column in [*range(count), dose]}
        places |= {product: count + index for index, product in enumerate(self.products)}
        first_power = dose + (self.point_mass is not None) - 1
        places |= {(dose,) * power: first_power + power for power in range(2, self.dose_power + 1)}
        for product, upper in places.items():
            for position, column in enumerate(product if len(product) > 1 else ()):
                rest = product[:position] + product[position + 1 :]
                if math.isclose(self.inner.scale[min(column, count)], standard.scale[column]):  # not binary
                    unit = self.inner.factor[min(rest[0], count)] if len(rest) == 1 else 1.0
                    yield (
                        column,
                        upper,
                        places[rest],
                        unit * standard.scale[places[rest]] * standard.factor[upper],
                    )


def inner_standardisation(rows: Rows) -> tuple[Standardisation, Array]:
    """Standardise the confounders and the dose, but send binary confounders to 0 and 1; and which are."""
    parts = rows.map(lambda block: (MomentFunctions().power_sums(block), _extremes(block)))
    plain = Standardisation.from_sums([sums for sums, _ in parts])
    lows, highs, binary = map(np.array, zip(*(ends for _, ends in parts if ends is not None), strict=True))
    low, high, ends = lows.min(axis=0), highs.max(axis=0), np.vstack([lows, highs])
    binary = binary.all(axis=0) & ((ends == low) | (ends == high)).all(axis=0)
    center, scale = plain.center.copy(), plain.scale.copy()
    center[:-1][binary], scale[:-1][binary] = low[binary], (high - low)[binary]
    return Standardisation.of(center, scale), binary | (plain.scale[:-1] == 0)


def weighted_rows(block: Block) -> Block:
    """The block without its rows of zero sampling weight."""
    if block.survey_weights is None or block.sample_weights.all():
        return block
    return block.take(block.sample_weights > 0)


def _extremes(block: Block) -> tuple[Array, Array, Array] | None:
    """Of the confounders over the rows that have weight, and whether they take only those values."""
    values = np.asfortranarray(weighted_rows(block).confounders)
    if not len(values):
        return None
    low, high = values.min(axis=0), values.max(axis=0)
    return low, high, ((values == low) | (values == high)).all(axis=0)
