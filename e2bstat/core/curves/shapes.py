"""Prior beliefs about a curve: a polynomial trend of some degree, plus wiggles of some kind and size."""

from dataclasses import dataclass

import numpy as np

from e2bstat.core.basis import Basis
from e2bstat.core.doses import Doses
from e2bstat.core.rows import Array
from e2bstat.core.tune import T

_SIZES = 7


@dataclass(frozen=True)
class Shapes:
    """Covariances of a spline's coefficients, each scaled to give curves of variance about one."""

    basis: Basis
    trends: Array  # (degrees, k, k), from flat to cubic
    wiggles: Array  # (kinds, k, k)
    trend: Array  # (k, k): the smoothest curves

    @classmethod
    def of(cls, basis: Basis, doses: Doses) -> "Shapes":
        sample = doses.continuous[:: len(doses.continuous) // 2000 + 1]
        at_rows = basis(sample)
        at_rows -= at_rows.mean(axis=0)
        spread = at_rows.T @ at_rows / len(sample)
        interpolate = basis.through(np.eye(len(basis.centres)))

        def covariance(kernel: Array) -> Array:
            matrix = interpolate @ kernel @ interpolate.T
            return matrix / np.sum(matrix * spread)

        plain = (basis.centres - np.median(sample)) / doses.continuous.std()
        ranked = (doses.warp(basis.centres) - 0.5) * np.sqrt(12)
        powers = _orthonormal(interpolate @ plain[:, None] ** np.arange(1, 4), spread)
        trends = np.cumsum([np.zeros_like(spread), *(np.outer(power, power) for power in powers)], axis=0)

        kernels = []
        for place in (plain, ranked):
            gaps = np.abs(place[:, None] - place)
            kernels += [np.exp(-((gaps / length) ** 2) / 2) for length in (T("l1", 2.0), T("l2", 0.9))]
            kernels.append((1 + gaps / 1.5) * np.exp(-gaps / 1.5))
        kernels.append(np.exp(-gaps / 2))
        wiggles = np.array([covariance(kernel) for kernel in kernels])
        return cls(basis, trends, wiggles, wiggles[3])

    def priors(self, signal: float, resolution: float) -> tuple[Array, Array]:
        """Covariances and their log odds, for a curve of variance `signal` seen to variance `resolution`."""
        sizes = np.geomspace(min(T("low", 3.0) * resolution, signal), T("high", 4.0) * signal, _SIZES)
        wiggles = (sizes[:, None, None, None] * self.wiggles).reshape(-1, *self.trend.shape)
        trends = signal * self.trends
        mixed = (trends[:, None] + wiggles).reshape(-1, *self.trend.shape)
        degree_odds = np.array([T("d0", 0.5), 1.0, T("d2", 0.5), T("d3", 0.35)])[: len(trends)]
        odds = np.r_[T("pure", 1.0) * degree_odds, np.repeat(degree_odds, len(wiggles)) / len(wiggles)]
        return np.concatenate([trends, mixed]), np.log(odds)


def _orthonormal(columns: Array, inner: Array) -> list[Array]:
    """Gram-Schmidt, without the columns that few distinct doses make redundant."""
    done: list[Array] = []
    for column in columns.T:
        left = column - sum((earlier @ inner @ column) * earlier for earlier in done)
        if left @ inner @ left > 1e-10 * (column @ inner @ column):
            done.append(left / np.sqrt(left @ inner @ left))
    return done
