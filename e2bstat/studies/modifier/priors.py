"""The surface's basis, and Gaussian process priors for the interaction of the dose and the modifier."""

from dataclasses import dataclass, replace

import numpy as np

from e2bstat.curves.averaging import Penalised, likeliest, log_likelihoods, model_average, posterior_breads
from e2bstat.curves.basis import Basis
from e2bstat.curves.interface import Curve, NormalEquations
from e2bstat.curves.matrices import whitening
from e2bstat.curves.spline import spline
from e2bstat.curves.surface import SurfaceBasis
from e2bstat.rows.blocks import Array
from e2bstat.rows.dose import Dose
from e2bstat.rows.ranks import cosine_basis
from e2bstat.studies.modifier.settings import SETTINGS

_FAR = 3.0  # standard deviations: a few far values must not decide a trend
_TESTED_WAVES = {"dose": [1, 2], "modifier": [1]}  # the first cosine is all but the line


@dataclass(frozen=True)
class Factors:
    """Smooth functions of one variable. All but `whole` and `span` are columns of coordinates in `span`."""

    whole: Array  # coefficients of centred, orthonormal functions that span the basis
    span: Array  # and of those that span the rest
    line: Array
    cosines: Array  # of the rank
    mass: Array  # the point mass, if there is one
    shapes: Array

    @classmethod
    def of(cls, variable: Dose, basis: Basis, shapes: Array, richness: float) -> "Factors":
        """`shapes` are further columns of coefficients."""
        sample, places = variable.sample, basis.sites
        at_rows = basis(np.sort(sample)[:: len(sample) // 5000 + 1])
        centring = np.eye(basis.size) - at_rows.mean(axis=0)
        # A little more, for values that those rows miss.
        spread = centring.T @ (at_rows.T @ at_rows / len(at_rows) + 1e-8 * np.eye(basis.size)) @ centring
        count = int(min(richness * variable.count**0.2, SETTINGS.most_waves))
        line = np.clip((places - sample.mean()) / sample.std(), -_FAR, _FAR)
        smooth = basis.interpolation @ np.vstack([line, cosine_basis(variable.rank(places), max(count, 3))]).T
        mass = np.eye(basis.size)[:, basis.size - (basis.point_mass is not None) :]
        given = centring @ np.hstack([smooth, mass, shapes])
        given /= np.sqrt(np.sum(given * (spread @ given), axis=0) + 1e-12)
        sizes, axes = np.linalg.eigh(given.T @ spread @ given)
        span = given @ (axes[:, sizes > 1e-3] / np.sqrt(sizes[sizes > 1e-3]))
        parts = np.hsplit(span.T @ spread @ given, np.cumsum([1, smooth.shape[1] - 1, mass.shape[1]]))
        return cls(centring @ whitening(spread).T, span, *parts)

    def kernels(self) -> tuple[list[Array], list[Array]]:
        """Covariances of functions of variance one: the line and each shape; and smooth and wiggly ones."""

        def kernel(*columns: Array) -> Array:
            root = np.hstack(columns)
            return root @ root.T / (np.sum(root**2) + 1e-300)

        orders = np.arange(1, self.cosines.shape[1] + 1)
        smooth = kernel(self.line, self.cosines / orders, self.mass / 2)
        wiggly = kernel(self.cosines / np.maximum(orders / 2, 1) ** 2, self.mass)
        return [kernel(each) for each in (self.line, *self.shapes.T[:, :, None])], [smooth, wiggly]

    def tested(self, variable: str) -> Array:
        """The directions that tests look along, the simplest first. None depends on the outcome."""
        return np.hstack([self.line, self.mass, self.cosines[:, _TESTED_WAVES[variable]]])


@dataclass(frozen=True)
class SurfaceModel:
    basis: SurfaceBasis
    curves: tuple[Curve, Curve]  # in the dose and in the modifier
    factors: tuple[Factors, Factors]

    @classmethod
    def of(cls, dose: Dose, curve: Curve, shape: Array, modifier: Dose) -> "SurfaceModel":
        """`shape` holds the coefficients of the population's curve, which the modifier may scale."""
        along = spline(replace(modifier, count=int(modifier.count * SETTINGS.resolving_share)), 3)
        shape = (shape - shape.mean()) / (np.ptp(shape) + 1e-300)
        first = Factors.of(dose, curve.basis, shape[:, None], SETTINGS.waves[0])
        second = Factors.of(modifier, along.basis, np.empty((along.basis.size, 0)), SETTINGS.waves[1])
        basis = SurfaceBasis(curve.basis, along.basis, second.whole, first.span, second.span)
        return cls(basis, (curve, along), (first, second))

    def shrink(self, equations: NormalEquations) -> Penalised:
        """The products' fit under each prior, averaged with the weights of its marginal likelihood."""
        gram, moment, noise = equations.gram, equations.moment, equations.noise
        priors, shares = self._likely(equations.unweighted or equations)
        # As for a curve, generalised least squares would undo a balance that no outcome model backs.
        metric = noise if equations.unconfounded else gram * noise.trace() / gram.trace()
        breads = posterior_breads(priors, gram, whitening(metric))
        bread, bias_covariance = model_average(priors, shares, breads, gram, moment, noise)
        return Penalised(gram, bread, np.tensordot(shares, priors, 1), bias_covariance)

    def _likely(self, equations: NormalEquations) -> tuple[Array, Array]:
        whitened = whitening(equations.noise)
        design, observed = whitened @ equations.gram, whitened @ equations.moment
        (simple, flexible), (lines, bent) = (each.kernels() for each in self.factors)
        kernels = np.array([np.kron(first, second) for first in simple + flexible for second in lines + bent])
        trends = [np.kron(first, lines[0]) for first in simple]
        resolution = 1 / np.sum(kernels.mean(axis=0) * (design.T @ design))
        signal = resolution * max(observed @ observed - len(observed), 4.0)
        sizes = np.geomspace(SETTINGS.least_size * resolution, 4 * signal, SETTINGS.sizes)
        alone = (sizes[:, None, None, None] * kernels).reshape(-1, *kernels.shape[1:])
        priors = np.concatenate([alone, *(alone + signal * trend for trend in trends)])
        priors += SETTINGS.unseen * resolution * np.kron(flexible[1], bent[1])
        log_odds = log_likelihoods(priors, design, observed)
        log_odds[len(alone) :] += np.log(SETTINGS.trending / len(trends))
        return likeliest(priors, log_odds)
