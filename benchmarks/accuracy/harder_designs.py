"""Designs that the published ones lack: steps, ridges, awkward doses, counts, and dense or no confounding.

Each has the form that `designs.draw` takes.
"""

import numpy as np
from scipy.special import expit


def _unit(coef, size):
    direction = coef.normal(size=size)
    return direction / np.linalg.norm(direction)


def steps(coef, rng, n):
    """Thresholds, alone and crossed, drive both the dose and the outcome."""
    x = rng.normal(size=(n, 6))
    cut = coef.uniform(-0.6, 0.6, 4)
    one, both, low = x[:, 0] > cut[0], (x[:, 1] > cut[1]) & (x[:, 2] < cut[2]), x[:, 3] < cut[3]
    a = 1.0 * one + 1.2 * both - 0.5 * low + rng.normal(size=n)
    base = 2.0 * one + 3.0 * both + low + 0.3 * x[:, 4]
    mean = lambda a: base + np.sin(a) + 0.4 * a * one
    return x, a, mean(a) + rng.normal(size=n), mean


def ridge(coef, rng, n):
    """A wave along one direction through eight confounders."""
    x = rng.normal(size=(n, 8))
    wave = np.sin(2 * x @ _unit(coef, 8) + coef.uniform(0, np.pi))
    a = wave + 0.3 * x[:, 0] + rng.normal(size=n)
    mean = lambda a: 2 * wave + 0.5 * x[:, 0] + np.tanh(a)
    return x, a, mean(a) + 0.7 * rng.normal(size=n), mean


def two_ridges(coef, rng, n):
    """A fold and a bump in different directions; the fold also changes the slope."""
    x = rng.uniform(-1.7, 1.7, size=(n, 10))
    fold, bump = np.abs(x @ _unit(coef, 10)), np.exp(-((x @ _unit(coef, 10)) ** 2))
    a = 0.8 * fold - bump + rng.normal(size=n)
    mean = lambda a: 2 * fold - 2.5 * bump + 0.5 * a * fold - 0.15 * a**2
    return x, a, mean(a) + rng.normal(size=n), mean


def skewed(coef, rng, n):
    """A lognormal dose with diminishing returns, and skewed confounders."""
    u = rng.normal(size=(n, 5))
    x = np.c_[np.exp(0.8 * u[:, :2]), u[:, 2:4], u[:, 4] > 0.5]
    a = np.exp(0.4 * u[:, 0] + 0.3 * u[:, 2] + 0.3 * x[:, 4] + 0.7 * rng.normal(size=n))
    base = u[:, 0] + 0.5 * u[:, 1] + 0.7 * u[:, 2] + x[:, 4]
    mean = lambda a: base + np.log1p(a) * (1.5 + 0.3 * u[:, 2])
    return x, a, mean(a) + rng.standard_t(5, n), mean


def zero_inflated(coef, rng, n):
    """Four rows in ten have no dose, and any dose at all makes a jump."""
    x = rng.normal(size=(n, 5))
    takes = rng.random(n) < expit(0.5 + x[:, 0] - 0.5 * x[:, 1] ** 2 + 0.5)
    a = takes * rng.gamma(2, np.exp(0.3 * x[:, 1] + 0.2 * x[:, 2]))
    base = x[:, 0] + 0.6 * x[:, 1] ** 2 + 0.5 * x[:, 1] + 0.5 * x[:, 2]
    mean = lambda a: base + 0.6 * (a > 0) + np.sqrt(a)
    return x, a, mean(a) + rng.normal(size=n), mean


def counts(coef, rng, n):
    """A Poisson outcome, so effects multiply and the noise grows with the mean."""
    x = rng.normal(size=(n, 6))
    a = 0.5 * x[:, 0] + 0.4 * x[:, 1] + 0.3 * x[:, 2] * x[:, 3] + rng.normal(size=n)
    base = 0.5 + 0.4 * x[:, 0] + 0.3 * x[:, 1] + 0.2 * x[:, 2] * x[:, 3] - 0.2 * x[:, 4]
    mean = lambda a: np.exp(base + 0.35 * a - 0.08 * a**2)
    return x, a, rng.poisson(mean(a)).astype(float), mean


def costs(coef, rng, n):
    """Lognormal noise that multiplies the mean, as medical spending has."""
    x = rng.normal(size=(n, 5))
    a = 0.5 * x[:, 0] + rng.normal(size=n)
    mean = lambda a: np.exp(0.5 * x[:, 0] + 0.3 * x[:, 1] + 0.2 * a)
    return x, a, mean(a) * np.exp(rng.normal(size=n) - 0.5), mean


def few_doses(coef, rng, n):
    """Five doses, whose effects follow no formula."""
    x = rng.normal(size=(n, 5))
    a = np.digitize(0.6 * x[:, 0] + 0.4 * np.abs(x[:, 1]) + rng.normal(size=n), [-0.7, 0, 0.7, 1.4]) * 1.0
    effects = np.cumsum(coef.uniform(-0.2, 0.8, 5))
    base = x[:, 0] + 1.5 * np.abs(x[:, 1]) + 0.5 * x[:, 2]
    mean = lambda a: base + np.interp(a, np.arange(5), effects)
    return x, a, mean(a) + rng.normal(size=n), mean


def dense(coef, rng, n):
    """Forty confounders that each matter a little, and bend a little."""
    x = rng.normal(size=(n, 40))
    shared = _unit(coef, 40)
    curved = (x**2 - 1).sum(axis=1) / np.sqrt(80)
    a = 0.7 * x @ shared + 0.3 * curved + rng.normal(size=n)
    base = x @ (shared + 0.7 * _unit(coef, 40)) + 0.5 * curved
    mean = lambda a: base + 0.5 * a + 0.4 * np.cos(1.5 * a)
    return x, a, mean(a) + rng.normal(size=n), mean


def randomised(coef, rng, n):
    """No confounding, and a threshold in the curve."""
    x = rng.normal(size=(n, 8))
    a = rng.uniform(0, 10, n)
    base = 0.5 * x[:, 0] + 0.3 * x[:, 1]
    mean = lambda a: base + 0.3 * np.maximum(a - 5, 0)
    return x, a, mean(a) + rng.normal(size=n), mean


def tangled(coef, rng, n):
    """A random two-layer network of the confounders, which no short formula expresses."""
    x = rng.normal(size=(n, 6))
    hidden = np.tanh(
        np.tanh(x @ coef.normal(0, 0.8, (6, 12)) + coef.normal(size=12)) @ coef.normal(0, 0.6, (12, 8))
    )
    score = hidden @ _unit(coef, 8)
    a = score + rng.normal(size=n)
    mean = lambda a: 2 * score + a * (0.5 + 0.3 * hidden[:, 0]) + 0.5 * (a > 0.5)
    return x, a, mean(a) + 0.7 * rng.normal(size=n), mean


def wave_and_fold(coef, rng, n):
    """A wave along three confounders and a fold along two, neither of which has a slope or a bend overall."""
    x = rng.uniform(-1, 1, size=(n, 9))
    base = np.cos(2.4 * (x[:, 0] - x[:, 1] + x[:, 2]) + 1) + np.abs(x[:, 3] - x[:, 4])
    a = 0.7 * base + 0.8 * rng.normal(size=n)
    mean = lambda a: 1.5 * base + a / 2
    return x, a, mean(a) + rng.normal(size=n) / 2, mean


ALL = [
    steps, ridge, two_ridges, skewed, zero_inflated, counts, costs,
    few_doses, dense, randomised, tangled, wave_and_fold,
]  # fmt: skip
