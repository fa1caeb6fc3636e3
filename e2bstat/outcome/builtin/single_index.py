"""A single index: a curve along one weighted sum of the confounders, which a kernel is slow to find."""

from collections.abc import Sequence
from dataclasses import dataclass
from operator import itemgetter

import numpy as np
from scipy.linalg import eigh

from e2bstat.outcome.builtin.confounders import smooth
from e2bstat.outcome.builtin.settings import SETTINGS
from e2bstat.outcome.builtin.terms import Features
from e2bstat.rows.blocks import Array
from e2bstat.rows.ranks import RankTransform

_NUDGE = 0.1  # in standard deviations of the sum, for its curve's slope


@dataclass(frozen=True)
class SingleIndex:
    direction: Array  # on the leading confounders; the sum has variance one
    rank: RankTransform
    coefficients: Array  # of the curve along it

    @classmethod
    def find(
        cls, z: Array, confounding: Array, residuals: Array, of_dose: Array, weights: Array
    ) -> "SingleIndex | None":
        """From an additive fit's confounding and working residuals. None if chance explains as much.

        The dose's curve takes up some of any single index that also moves the dose, so the search adds back
        the part `of_dose` that the fit did not expect.
        """
        if len(z) < 2 or z.shape[1] < 10 * len(z) or not residuals.any():
            return None
        target, spread = confounding + residuals, (z * weights) @ z.T + np.eye(len(z))
        # By Stein's identity, an index lies along the mean gradient, or a principal Hessian direction.
        unexplained = residuals + of_dose
        bends, axes = eigh((z * weights * unexplained) @ z.T, spread)
        starts = axes.T[np.argsort(-np.abs(bends))[: SETTINGS.index_starts]]
        refined = (
            cls._gauss_newton(start, z, unexplained, weights, SETTINGS.index_steps) for start in starts
        )
        starts = np.linalg.solve(spread, z @ (weights * target)), min(refined, key=itemgetter(1))[0].direction
        tried = [cls._gauss_newton(start, z, target, weights, 1) for start in starts]
        best, _ = min(tried, key=itemgetter(1))
        index, _ = cls._gauss_newton(best.direction, z, target, weights, SETTINGS.steps)
        functions = index._functions(index.direction @ z)
        left = weights @ (residuals - _ridge_regression(functions, residuals, weights) @ functions) ** 2
        gain = weights.sum() * np.log(weights @ residuals**2 / (left + 1e-300))
        return index if gain > SETTINGS.index_cost * (len(z) + len(functions)) else None

    def curve(self, z: Array) -> Array:
        return self.coefficients @ self._functions(self.direction @ z)

    def features(self, z: Array) -> Features:
        """The curve, and terms that turn it a little, which carry the uncertainty about its direction."""
        score = self.direction @ z
        functions = self._functions(score)
        slope = self._slope(score) / (np.abs(self.coefficients[1:]).max() + 1e-300)  # without units
        return {
            "index trend": functions[None, 1:4],
            "index curve": functions[None, 4:],
            "index turn": (z * slope)[:, None],
        }

    @classmethod
    def _gauss_newton(
        cls, direction: Array, z: Array, target: Array, weights: Array, steps: int
    ) -> tuple["SingleIndex", float]:
        """After Gauss-Newton steps, beside a free slope for each confounder; and the residual squares."""
        index, left = cls._along(direction, z, target, weights)
        for _ in range(steps):
            slope = index._slope(index.direction @ z)
            turns = z * (slope - slope.mean())
            # Levenberg's damping, which keeps a step within the direction's own size.
            damping = len(z) * np.average(left**2, weights=weights) + 1e-300
            direction = index.direction + _ridge_regression(turns, left, weights, damping)
            index, left = cls._along(direction, z, target, weights)
        return index, weights @ left**2

    @classmethod
    def _along(cls, direction: Array, z: Array, target: Array, weights: Array) -> tuple["SingleIndex", Array]:
        """The best curve in this direction, and the residuals."""
        direction = direction / (np.std(direction @ z) + 1e-300)
        score = direction @ z
        index = cls(direction, RankTransform.fit(score), np.zeros(0))
        columns = np.vstack([z, index._functions(score)])
        fitted = _ridge_regression(columns, target, weights)
        return cls(direction, index.rank, fitted[len(z) :]), target - fitted @ columns

    def _functions(self, score: Array) -> Array:
        powers = [np.ones(len(score)), score, score**2 / 2, score * (score**2 - 3) / 6]
        return np.vstack([powers, smooth(self.rank(score), 6)])

    def _slope(self, score: Array) -> Array:
        differences = self._functions(score + _NUDGE) - self._functions(score - _NUDGE)
        return self.coefficients @ differences / (2 * _NUDGE)


def index_features(indices: Sequence[SingleIndex], z: Array) -> Features:
    each = [index.features(z) for index in indices]
    return {name: np.concatenate([features[name] for features in each]) for name in each[0]}


def _ridge_regression(columns: Array, target: Array, weights: Array, penalty: float = 1.0) -> Array:
    weighted = columns * weights
    return np.linalg.solve(weighted @ columns.T + penalty * np.eye(len(columns)), weighted @ target)
