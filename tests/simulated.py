"""Small data sets with a known curve."""

from typing import NamedTuple

import numpy as np
from scipy.stats import norm

GRID = np.linspace(-1.4, 1.4, 9)


class Data(NamedTuple):
    y: np.ndarray
    a: np.ndarray
    x: np.ndarray


def curved_score(x):
    return 0.6 * x[:, 0] + 0.5 * (x[:, 1] ** 2 - 1)


def confounded(rows=600, seed=0, curve=np.sin, score=curved_score, columns=3, strength=0.6, noise=1.0):
    """The score, of mean zero, drives both the dose and the outcome."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows, columns))
    a = strength * score(x) + rng.normal(size=rows)
    return Data(curve(a) + 2 * score(x) + noise * rng.normal(size=rows), a, x)


def stabilised_weights(a, expected):
    """The true weights for a dose that is `expected` plus standard normal noise."""
    points = np.linspace(a.min(), a.max(), 200)
    marginal = norm.pdf(points[:, None] - expected[:5000]).mean(axis=1)
    return np.interp(a, points, marginal) / norm.pdf(a - expected)


def error(fit, curve=np.sin):
    return np.sqrt(np.mean((fit.predict(GRID) - curve(GRID)) ** 2))
