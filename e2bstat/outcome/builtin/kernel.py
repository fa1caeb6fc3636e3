"""Smooth functions of all the confounders at once: the leading eigenfunctions of a kernel."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from e2bstat.outcome.builtin.loops import reciprocal_sums, reciprocals, to_single
from e2bstat.outcome.builtin.settings import SETTINGS
from e2bstat.rows.blocks import Array
from e2bstat.rows.keys import signs

_TILE_ROWS = 128  # so that a tile of the kernel stays in the processor's cache


@dataclass(frozen=True)
class JointKernel:
    """k(u, v) = 1 / (1 + |u − v|²), a mixture of Gaussian kernels of every length."""

    centre: Array
    stretch: Array  # of each confounder: the more relevant, the shorter its length
    landmarks: Array  # (p + 2, L), in the form that gives 1 + |u − v|² as one product
    mixing: Array  # (eigenfunctions, L), each scaled by the root of its eigenvalue
    known: tuple[Array, Array] | None = None  # the scores of a draw's first rows, and their eigenfunctions

    @classmethod
    def fit(cls, scores: Array, relevance: Array) -> "JointKernel":
        """From the first rows of a draw, by Nyström's method with one step of subspace iteration."""
        scores = scores[:, : SETTINGS.landmarks]
        # The random signs follow each row's rank along one direction, and so never the outcome.
        keys = np.unique(np.cos(np.arange(len(scores))) @ scores, return_inverse=True)[1].astype(np.uint64)
        stretch = np.sqrt(relevance / (2 * SETTINGS.reach * (relevance @ scores.var(axis=1)) + 1e-30))
        stretch = stretch.astype(np.float32)
        centre = scores.mean(axis=1, keepdims=True)
        points = (scores - centre) * stretch[:, None]
        landmarks = np.vstack([-2 * points, np.ones(len(keys)), 1 + np.sum(points**2, axis=0)], dtype="f4")
        kernel = reciprocals(landmarks.T @ _padded(points))
        sketch = (kernel @ signs(keys, SETTINGS.joint)).astype(float)
        sketch -= sketch.mean(axis=0)
        span = (sketch @ _inverse_root(sketch.T @ sketch, 1e-11)).astype(np.float32)
        root = _inverse_root((span.T @ (kernel @ span)).astype(float), 1e-5)
        return cls(centre, stretch, landmarks, (span @ root).T.astype(np.float32))

    def cached_at(self, scores: Array) -> "JointKernel":
        """With these rows worked out once, since each later draw starts with them."""
        return replace(self, known=(scores, self(scores)))

    def __call__(self, scores: Array) -> Array:
        """(eigenfunctions, n)."""
        out, done = np.empty((len(self.mixing), scores.shape[1]), np.float32), 0
        if self.known is not None:
            shared = min(scores.shape[1], self.known[0].shape[1])
            if np.array_equal(scores[:, :shared], self.known[0][:, :shared]):
                out[:, :shared], done = self.known[1][:, :shared], shared
        for rows, points in self._tiles(scores[:, done:]):
            np.matmul(self.mixing, reciprocals(self.landmarks.T @ points), out=out[:, done:][:, rows])
        return out

    def sums(self, scores: Array, coefficients: Array) -> Array:
        """(m, n): the eigenfunctions under `coefficients`, (m, eigenfunctions), without forming them."""
        used, out = coefficients.any(axis=1), np.zeros((len(coefficients), scores.shape[1]))
        mixing, sizes = to_single(coefficients[used] @ self.mixing)
        sums = np.empty((scores.shape[1], len(mixing)), "f4")
        for rows, points in self._tiles(scores):
            reciprocal_sums(mixing, points.T @ self.landmarks, sums[rows])
        out[used] = sizes * sums.T
        return out

    def _tiles(self, scores: Array) -> Iterator[tuple[slice, Array]]:
        points = _padded(np.clip((scores - self.centre) * self.stretch[:, None], -1e6, 1e6))
        for start in range(0, points.shape[1], _TILE_ROWS):
            yield (rows := slice(start, start + _TILE_ROWS)), points[:, rows]


def _padded(points: Array) -> Array:
    return np.vstack([points, np.sum(points**2, axis=0), np.ones(points.shape[1])], dtype=np.float32)


def _inverse_root(matrix: Array, rounding: float) -> Array:
    """Eigenvectors over the roots of their eigenvalues, the largest first, down to rounding error."""
    values, vectors = np.linalg.eigh(matrix)
    kept = np.flatnonzero(values > rounding * values.max(initial=1e-6))[::-1]
    return vectors[:, kept] / np.sqrt(values[kept])
