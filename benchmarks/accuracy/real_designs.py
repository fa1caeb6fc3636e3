"""Designs on real rows: real confounders, real doses and real noise, with a mean outcome that is known.

A sample draws rows from one of real_populations.py with replacement, and its noise from other rows.
One from a large population repeats no row while the population lasts.
The contract is that of designs.py.
"""

import numpy as np
from real_populations import LARGE_SOURCES, SOURCES, population
from scipy.special import expit

# Curves in u, the dose on a scale where its 5% and 95% quantiles are 0 and 1.
CURVES = {
    "flat": lambda u: 0 * u,
    "line": lambda u: np.clip(u, -1, 3),
    "saturating": lambda u: 1.5 * (1 - np.exp(-3 * np.maximum(u, -0.2))),
    "hump": lambda u: 1.2 * np.exp(-8 * (u - 0.45) ** 2),
    "threshold": lambda u: 0.2 * np.logaddexp(0, 10 * (np.minimum(u, 2) - 0.4)),
    "falling": lambda u: 1.2 * expit(8 * (0.5 - u)),
}
MEANS = {
    "continuous": lambda score: score,
    "cost": lambda score: np.exp(0.6 * score),
    "count": lambda score: np.exp(0.6 * score),
    "binary": lambda score: expit(score - 3),
}
COUNT_SIZE = 1.5


def design(name, curve):
    kind = (SOURCES | LARGE_SOURCES)[name].kind

    def draw(coef, rng, n):
        x, dose, base, modifier, noise = population(name)
        low, high = np.quantile(dose, [0.05, 0.95])
        rows = rng.integers(len(x), size=n) if name in SOURCES else np.resize(rng.permutation(len(x)), n)
        noise = rng.choice(noise, n)
        base, size = base[rows], 1 + 0.4 * np.tanh(modifier[rows])
        mean = lambda a: MEANS[kind](base + size * CURVES[curve]((a - low) / (high - low)))
        return x[rows], dose[rows], _outcome(kind, mean(dose[rows]), noise, rng), mean

    draw.__name__, draw.kind, draw.curve = name, kind, curve
    return draw


def _outcome(kind, mean, noise, rng):
    if kind == "binary":
        return (rng.random(len(mean)) < mean).astype(float)
    if kind == "count":
        return rng.negative_binomial(COUNT_SIZE, COUNT_SIZE / (COUNT_SIZE + mean)).astype(float)
    return mean * noise if kind == "cost" else mean + noise


ALL = [
    design("wages", "line"),
    design("concrete", "hump"),
    design("land", "saturating"),
    design("cells", "flat"),
    design("colleges", "threshold"),
    design("births", "falling"),
    design("spending", "saturating"),
    design("medicines", "flat"),
    design("debts", "line"),
    design("children", "flat"),
    design("doctors", "hump"),
    design("mortgages", "threshold"),
    design("resignations", "flat"),
    design("tumours", "saturating"),
]
LARGE = [
    design("diamonds", "line"),
    design("films", "flat"),
    design("weather", "hump"),
    design("counties", "saturating"),
    design("earnings", "threshold"),
    design("pharmacies", "flat"),
    design("crashes", "falling"),
    design("voters", "flat"),
]
