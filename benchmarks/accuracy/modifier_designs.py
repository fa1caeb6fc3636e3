"""Designs in which one real column modifies the effect, on the real rows of real_populations.py."""

from functools import cache
from typing import NamedTuple

import numpy as np
from real_designs import CURVES, MEANS, _outcome
from real_populations import LARGE_SOURCES, SOURCES, population
from scipy.stats import rankdata

# The size of the effect, by the modifier's rank from 0 to 1.
PATTERNS = {
    "none": lambda rank: np.ones_like(rank),
    "smooth": lambda rank: 0.5 + np.sin(2.2 * rank),
    "sign": lambda rank: 1.2 * np.tanh(4 * (rank - 0.45)),
}
# The curve, and the modifier's place among the confounders.
POPULATIONS = {
    "wages": ("line", 5),
    "concrete": ("hump", 0),
    "land": ("saturating", 2),
    "colleges": ("threshold", 1),
    "births": ("falling", 0),
    "spending": ("saturating", 1),
    "children": ("line", 0),
    "doctors": ("hump", 1),
    "tumours": ("saturating", 1),
    "diamonds": ("line", 0),
    "weather": ("hump", 4),
    "counties": ("saturating", 6),
    "earnings": ("threshold", 2),
    "pharmacies": ("saturating", 0),
}
QUARTILES, MEDIANS = [0.25, 0.5, 0.75], [0.125, 0.375, 0.625, 0.875]
# Quantiles of the dose, and of the dose that each is compared with.
CONTRASTS = [0.1, 0.25, 0.75, 0.9, 0.75], [0.5, 0.5, 0.5, 0.5, 0.25]
REACH = 0.12  # in the modifier's rank: the rows that stand for one value of it


class Design(NamedTuple):
    population: str
    pattern: str

    @property
    def kind(self):
        return (SOURCES | LARGE_SOURCES)[self.population].kind

    @property
    def column(self):
        return POPULATIONS[self.population][1]

    @property
    def null_scale(self):
        """On which nothing is modified, if there is one. Odds ratios do not survive averaging."""
        scales = {"continuous": "difference", "cost": "ratio", "count": "ratio"}
        return scales.get(self.kind) if self.pattern == "none" else None

    def values(self, quantiles):
        return np.quantile(population(self.population).x[:, self.column], quantiles, method="nearest")

    def contrasts(self):
        doses = np.quantile(population(self.population).dose, CONTRASTS, method="nearest")
        return doses[:, doses[0] != doses[1]]

    def mean(self, base, rank, a):
        low, high = np.quantile(population(self.population).dose, [0.05, 0.95])
        curve = CURVES[POPULATIONS[self.population][0]]((a - low) / (high - low))
        return MEANS[self.kind](base + PATTERNS[self.pattern](rank) * curve)

    def draw(self, rng, n):
        x, dose, base, _, noise = population(self.population)
        rows = rng.integers(len(x), size=n) if self.population in SOURCES else rng.permutation(len(x))[:n]
        mean = self.mean(base[rows], ranks(self)[rows], dose[rows])
        return x[rows], dose[rows], _outcome(self.kind, mean, rng.choice(noise, n), rng)

    def truth(self, value, doses):
        """The confounders of rows with this value are those of a local line through its neighbours."""
        x, _, base, _, _ = population(self.population)
        rank = ranks(self)[np.flatnonzero(x[:, self.column] == value)[0]]
        return local_line(ranks(self) - rank) @ self.mean(base[:, None], rank, doses)


@cache
def ranks(design):
    values = population(design.population).x[:, design.column]
    return (rankdata(values) - 0.5) / len(values)


def local_line(distances):
    """The weights that give a local linear regression's value at distance zero."""
    weights = np.maximum(1 - (distances / REACH) ** 2, 0)
    powers = distances ** np.arange(2)[:, None]
    return (np.linalg.pinv(powers * weights @ powers.T) @ (powers * weights))[0]


ALL = [Design(name, pattern) for name in POPULATIONS for pattern in PATTERNS]
