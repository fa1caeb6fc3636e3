"""Covariance matrices whose directions differ widely in size."""

import numpy as np

from e2bstat.rows.blocks import Array


def whitening(noise: Array) -> Array:
    """W such that W `noise` W' is the identity. Directions without variance are left out."""
    scales = np.sqrt(np.where(noise.diagonal() > 0, noise.diagonal(), np.inf))
    variances, directions = np.linalg.eigh(noise / np.outer(scales, scales))
    kept = variances > 1e-8 * variances[-1]
    return (directions[:, kept] / np.sqrt(variances[kept])).T / scales


def orthogonal(columns: Array, others: Array, gram: Array) -> Array:
    """The columns less their least-squares fit on the others, in the inner product `gram`."""
    if not others.shape[1]:
        return columns
    units = others @ whitening(others.T @ gram @ others).T
    return columns - units @ (units.T @ gram @ columns)


def gram_schmidt(columns: Array, gram: Array, least: Array | float) -> Array:
    """Orthonormal under `gram`, without any column whose squared norm falls to its `least`."""
    units = columns[:, :0]
    for column, limit in zip(columns.T, np.broadcast_to(least, columns.shape[1]), strict=True):
        residual = column - units @ (units.T @ gram @ column)
        if (size := residual @ gram @ residual) > limit:
            units = np.column_stack([units, residual / np.sqrt(size)])
    return units


def positive_part(matrix: Array, reference: Array) -> Array:
    """Without its negative directions, in coordinates where the covariance `reference` is the identity."""
    forth = whitening(reference)
    sizes, axes = np.linalg.eigh(forth @ matrix @ forth.T)
    back = reference @ forth.T @ axes
    return back * np.maximum(sizes, 0.0) @ back.T
