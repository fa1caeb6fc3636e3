"""What a curve is: a basis, and a linear map from its weighted normal equations to coefficients."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol

import numpy as np

from e2bstat.curves.basis import Basis, Predictor
from e2bstat.curves.family import Family
from e2bstat.curves.noise import MomentNoise
from e2bstat.rows.blocks import Array


@dataclass(frozen=True)
class NormalEquations:
    """For basis B, weights W and response y. `moment` has mean `gram` @ coefficients, covariance `noise`."""

    gram: Array  # B'WB
    moment: Array  # B'Wy
    noise: Array
    unconfounded: bool = False  # whether the outcome model's confounding has been taken off the response
    free_slope: bool = False  # whether the slope goes unpenalised, and every prior allows some curvature
    dose_share: float = 1.0  # of the dose's variance, that informs the curve's shape
    unweighted: "NormalEquations | None" = None  # for the same curve, from which to judge its shape


class Smoother(Protocol):
    """A linear smoother: the coefficients are `bread(gram) @ moment`, and the bread is the sandwich's."""

    def bread(self, gram: Any, xp: Any = np) -> Any:
        """(k, k), computed with `xp`: NumPy, or torch so that training can differentiate it."""

    def bias(self, gram: Array) -> Array:
        """(k, k): the expected outer product of the smoothing bias."""


@dataclass(frozen=True)
class Parameters:
    """How a curve's coefficients are shown: `params = matrix @ coefficients`, which multiply `basis`."""

    basis: Basis
    matrix: Array
    names: tuple[str, ...]


@dataclass(frozen=True)
class Curve:
    basis: Basis  # plain B-splines
    parameters: Parameters
    tune: Callable[[NormalEquations], Smoother] | None = None  # None for plain least squares
    is_spline: bool = False
    parametric: bool = False  # whether its parameters can be read on their own, and so keep their scale


@dataclass(frozen=True)
class Regression:
    """A fitted curve. Its `coefficients` is `smoother.bread(gram) @ moment`."""

    family: Family
    coefficients: Array
    predictor: Predictor
    smoother: Smoother
    gram: Array  # the Fisher information
    moment: Array  # of the working response
    noise: MomentNoise | None  # None for plain least squares without an outcome model

    @cached_property
    def bread(self) -> Array:
        return self.smoother.bread(self.gram)

    @property
    def edf(self) -> float:
        """The effective number of parameters."""
        return float(np.trace(self.bread @ self.gram))


class LeastSquares:
    """No smoothing beyond the choice of basis."""

    def bread(self, gram: Any, xp: Any = np) -> Any:
        return xp.linalg.pinv(gram, rtol=1e-14, hermitian=True)

    def bias(self, gram: Array) -> Array:
        return np.zeros_like(gram)


def spline_parameters(basis: Basis, label: str) -> Parameters:
    """B-spline coefficients as they are. At degree one, each is the curve's height at its knot."""
    places = [f"{knot:.6g}" for knot in basis.centres] if basis.degree == 1 else []
    if len(set(places)) < len(basis.centres):
        places = [str(number + 1) for number in range(len(basis.centres))]
    if basis.point_mass is not None:
        places.append(f"={basis.point_mass:.6g}")
    return Parameters(basis, np.eye(basis.size), tuple(f"{label}[{place}]" for place in places))
