"""Covariance matrices whose directions differ widely in size."""

import numpy as np

from e2bstat.rows.blocks import Array


def whitening(noise: Array) -> Array:
    """Rows that turn the noise into independent unit normals, leaving out directions without data."""
    scales = np.sqrt(np.where(noise.diagonal() > 0, noise.diagonal(), np.inf))
    variances, directions = np.linalg.eigh(noise / np.outer(scales, scales))
    kept = variances > 1e-8 * variances[-1]
    return (directions[:, kept] / np.sqrt(variances[kept])).T / scales


def positive_part(matrix: Array, reference: Array) -> Array:
    """Without its negative directions, in coordinates where the covariance `reference` is the identity."""
    forth = whitening(reference)
    sizes, axes = np.linalg.eigh(forth @ matrix @ forth.T)
    back = reference @ forth.T @ axes
    return back * np.maximum(sizes, 0.0) @ back.T
