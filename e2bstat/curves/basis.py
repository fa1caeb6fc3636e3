"""Functions of the dose that a curve is built from. Plain data, so that a saved result can hold them."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.interpolate import BSpline

from e2bstat.curves.banded import Banded, Dense
from e2bstat.rows.blocks import ABSENT, Array, Block


class AtCurve(NamedTuple):
    """Some rows, under one value of a model's coefficients."""

    design: Banded | Dense  # the derivative of `eta` in those coefficients
    eta: Array  # the linear predictor
    splines: Banded  # of the dose alone
    baseline: Array  # the linear predictor that a row's `noise` is relative to


Predictor = Callable[[Block], AtCurve]


@dataclass(frozen=True)
class Basis:
    """B-splines on `knots`, mixed by `transform`: every curve, straight lines included, has this form.

    A `point_mass` is an extreme dose that many rows share. It gets a last column of its own, and so a point
    off the curve.
    """

    knots: Array
    degree: int
    transform: Array  # (B-splines, columns)
    point_mass: float | None = None

    @property
    def size(self) -> int:
        return self.transform.shape[1] + (self.point_mass is not None)

    @property
    def level(self) -> Array:
        """The coefficients of the curve that is one everywhere."""
        return np.ones(self.size)

    @property
    def plain(self) -> "Basis":
        """The same functions, as a result holds them."""
        return self

    def largest(self, coefficients: Array) -> float:
        """A bound on the size of a curve, at any dose."""
        return np.abs(coefficients).max()

    def predictor(self, coefficients: Array) -> Predictor:
        def at(block: Block) -> AtCurve:
            design = self.banded(block)
            return AtCurve(design, eta := design @ coefficients, design, eta)

        return at

    def __call__(self, doses: Array, derivative: int = 0) -> Array:
        """(n, size). Beyond the outer knots, the last piece goes on, but not toward a point mass."""
        spline = BSpline.construct_fast(self.knots, self.transform, self.degree)
        values = spline(self._held(doses), derivative)
        if self.point_mass is None:
            return values
        at_point_mass = doses == self.point_mass
        values[at_point_mass] = 0.0
        return np.column_stack([values, at_point_mass & (derivative == 0)])

    def at_rows(self, block: Block) -> Array:
        """(n, size). A row without weight may lie far beyond the knots, where a curve can overflow."""
        return self.banded(block).dense()

    def banded(self, block: Block) -> Banded:
        """As `at_rows`. Both are for bases without a `transform`, as curves are fitted on."""
        return self._splines_at(self.doses_of(block))

    def _splines_at(self, doses: Array) -> Banded:
        splines = Banded.splines(self.knots, self.degree, self._held(doses))
        return splines if self.point_mass is None else splines.with_indicator(doses == self.point_mass)

    def _held(self, doses: Array) -> Array:
        """Toward a point mass the curve keeps its last value: a short cubic would run wild."""
        if self.point_mass is None:
            return doses
        below = self.point_mass <= self.knots[0]
        return np.maximum(doses, self.knots[0]) if below else np.minimum(doses, self.knots[-1])

    def doses_of(self, block: Block) -> Array:
        """The rows' doses, with the first knot for those that have no weight."""
        if block.survey_weights is None:
            return block.dose
        return np.where(block.survey_weights > 0, block.dose, self.knots[0])

    @classmethod
    def splines(cls, breaks: Array, degree: int, point_mass: float | None = None) -> "Basis":
        """Plain B-splines on increasing `breaks`, which include both ends."""
        knots = np.r_[[breaks[0]] * degree, breaks, [breaks[-1]] * degree]
        return cls(knots, degree, np.eye(len(knots) - degree - 1), point_mass)

    @property
    def centres(self) -> Array:
        """The Greville abscissae: one dose for each B-spline, and the coefficients of the line f(a) = a."""
        return np.convolve(self.knots[1:-1], np.full(self.degree, 1 / self.degree), "valid")

    @property
    def sites(self) -> Array:
        """The interpolation sites, one dose for each column: the centres, and any point mass."""
        return self.centres if self.point_mass is None else np.r_[self.centres, self.point_mass]

    def through(self, values: Array) -> Array:
        """Coefficients of the curves that take the rows of `values` at `centres`; zero at a point mass."""
        collocation = BSpline.construct_fast(self.knots, self.transform, self.degree)(self.centres)
        coefficients = np.linalg.solve(collocation, values)
        return np.pad(coefficients, ((0, self.size - len(coefficients)), (0, 0)))

    def mixed(self, coefficients: Array, doses: Array) -> Array:
        """(n, ...): `self(doses) @ coefficients`, without forming the basis."""
        splines, point_mass = np.split(coefficients, [self.transform.shape[1]])
        return self._splines_at(doses) @ np.concatenate([self.transform @ splines, point_mass])

    @cached_property
    def interpolation(self) -> Array:
        """(size, size): takes a curve's values at `sites` to its coefficients."""
        return np.linalg.inv(self(self.sites))


@dataclass(frozen=True)
class Recombined(Basis):
    """A basis to fit on whose columns are steps, or mixtures of B-splines. Like those, they sum to one."""

    nodes: Array = field(default_factory=lambda: ABSENT)

    @property
    def centres(self) -> Array:
        return self.nodes

    @property
    def plain(self) -> Basis:
        return Basis(self.knots, self.degree, self.transform)

    def banded(self, block: Block) -> Banded:
        splines = super().banded(block)
        return splines if self.degree == 0 else Banded.of(splines @ self.transform)

    def doses_of(self, block: Block) -> Array:
        """A mixture may be negative beyond the doses, where the first knot lies."""
        return np.clip(super().doses_of(block), self.nodes[0], self.nodes[-1])
