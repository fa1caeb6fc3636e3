"""Local linear regression with a Gaussian kernel, worked out from a rich spline's normal equations.

A kernel is a smooth function of the dose, so the spline basis can stand for it. Every local fit is then a
small combination of B'WB and B'Wy, and the cost does not grow with the number of fits times the rows.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from e2bstat.curves.interface import Curve, NormalEquations, spline_parameters
from e2bstat.curves.knots import cubic_splines
from e2bstat.curves.priors import CurvePriors
from e2bstat.curves.spline import average
from e2bstat.rows.blocks import Array
from e2bstat.rows.dose import Dose

_BANDWIDTHS = np.geomspace(0.02, 1.0, 14)  # on the warped dose, which runs from zero to one


def local(dose: Dose, degree: int) -> Curve:
    basis = cubic_splines(dose)
    centres = basis.centres
    interpolate = basis.through(np.eye(len(centres)))
    offsets = (centres - centres[:, None]) / dose.continuous.std()
    padding = ((0, 0), (0, basis.size - len(centres)), (0, 0))
    lines = np.pad(np.stack([np.ones_like(offsets), offsets], axis=-1), padding)
    warped = dose.rank(centres)
    gaps = np.abs(warped - warped[:, None])
    neighbour = np.sort(gaps, axis=1)[:, [min(2, len(centres) - 1)]]
    on_grid = basis(dose.grid)

    def tune(equations: NormalEquations) -> LocalLinear:
        """Take the bandwidth with the least expected error, for curves like those that the spline finds."""
        curves = average(CurvePriors.of(dose), equations).curves

        def smoother(bandwidth: float) -> LocalLinear:
            kernel = np.exp(-((gaps / np.maximum(bandwidth, neighbour / 2 + 1e-9)) ** 2) / 2)
            return LocalLinear(lines, lines * np.pad(kernel[..., None], padding), interpolate, curves)

        def risk(candidate: LocalLinear) -> float:
            bread = candidate.bread(equations.gram)
            error = bread @ equations.noise @ bread.T + candidate.bias(equations.gram)
            return np.sum(on_grid @ error * on_grid)

        return min(map(smoother, _BANDWIDTHS), key=risk)

    return Curve(basis, spline_parameters(basis, f"local({dose.name})"), tune)


@dataclass(frozen=True)
class LocalLinear:
    lines: Array  # (fits, k, 2): coefficients of 1 and of the distance from the fit's own dose
    kernels: Array  # the same, times the kernel
    interpolate: Array  # (k, fits)
    curves: Array  # (k, k): the second moment of the true coefficients

    def bread(self, gram: Any, xp: Any = np) -> Any:
        kernels = xp.asarray(self.kernels).mT
        heights = (xp.linalg.pinv(kernels @ gram @ xp.asarray(self.lines)) @ kernels)[:, 0]
        bread = xp.asarray(self.interpolate) @ heights
        if len(gram) == len(self.lines):
            return bread
        return bread + xp.asarray(np.diag(np.eye(len(gram))[-1])) / gram[-1, -1]  # the point mass's own mean

    def bias(self, gram: Array) -> Array:
        missed = self.bread(gram) @ gram - np.eye(len(gram))
        return missed @ self.curves @ missed.T
