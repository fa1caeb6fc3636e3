"""What an outcome model's error does to a curve's moment, given that both come from the same noise."""

from dataclasses import dataclass

import numpy as np

from e2bstat.curves.matrices import positive_part, whitening
from e2bstat.rows.blocks import Array


@dataclass(frozen=True)
class ModelError:
    """Each is (r, k): loadings on the r independent standard normals behind the model's error.

    All are its posterior's but the last, which is its product bias.
    """

    confounding: Array  # of the confounding's moment, which the curve's moment loses
    noise: Array  # of the residuals' moment: the part of it that the model fitted

    @property
    def net(self) -> Array:
        """Of the curve's moment. The rest of its error is independent of the model's."""
        return self.noise - self.confounding

    def mapped(self, matrix: Array) -> "ModelError":
        """Of the moment times `matrix`."""
        return ModelError(self.confounding @ matrix, self.noise @ matrix)

    def given(self, noise: Array) -> tuple[Array, Array]:
        """T and V, where the moment's error is T times the noise's, plus an independent one of covariance V.

        They come from regressing the confounding's error on the noise's moment, whose covariance is `noise`.
        """
        fitted = self.noise.T @ self.noise
        root = whitening(fitted + positive_part(noise - fitted, noise))
        shared = self.confounding.T @ self.noise @ root.T
        return np.eye(len(noise)) - shared @ root, self.confounding.T @ self.confounding - shared @ shared.T
