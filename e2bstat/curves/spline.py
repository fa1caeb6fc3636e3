"""A penalised cubic spline, averaged over many penalties by how well each explains the data."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from e2bstat.curves.interface import Curve, NormalEquations, spline_parameters
from e2bstat.curves.knots import cubic_splines, natural_splines
from e2bstat.curves.matrices import whitening
from e2bstat.curves.priors import CurvePriors
from e2bstat.curves.settings import SETTINGS
from e2bstat.rows.blocks import Array
from e2bstat.rows.dose import Dose

_LEVEL_PRIOR = 100.0  # times the curve's variance: next to no belief about the level
_FINEST = 1e-9  # the least noise, over the signal, that double precision can work with
_NEGLIGIBLE = 1e-3  # odds against the likeliest prior
_BATCH = 32  # priors at a time, which stay in the processor's cache


def spline(dose: Dose, degree: int) -> Curve:
    basis = cubic_splines(dose)
    return Curve(
        basis,
        spline_parameters(basis, f"s({dose.name})"),
        partial(average, CurvePriors.of(dose)),
        is_spline=True,
    )


def limited_spline(dose: Dose, k: int) -> Curve:
    """On at most `k` natural cubic splines, whose knots are spread evenly through the distinct doses."""
    dose = replace(dose, point_mass=None)
    distinct = np.unique(dose.sample)
    if k >= cubic_splines(dose).size:
        return spline(dose, 3)
    knots = np.quantile(distinct, np.linspace(0, 1, min(k, len(distinct))))
    basis = natural_splines(knots, knots[0], knots[-1])
    shown = replace(spline_parameters(basis, f"s({dose.name})"), basis=basis.plain)
    return Curve(basis, shown, partial(average, CurvePriors.of(dose, basis)), is_spline=True)


@dataclass(frozen=True)
class Penalised:
    """Solves (gram + penalty) coefficients = moment. Holding the inverse lets the penalty be infinite."""

    tuned_gram: Array
    tuned_bread: Array
    curves: Array  # (k, k): the mean outer product of the true coefficients, less the unpenalised part
    missed: Array  # (k, k): the posterior covariance of the coefficients, beyond what the noise gives them

    def bread(self, gram: Any, xp: Any = np) -> Any:
        start = xp.asarray(self.tuned_bread)
        change = start @ (gram - xp.asarray(self.tuned_gram))
        return xp.linalg.solve(xp.asarray(np.eye(len(start))) + change, start)

    def bias(self, gram: Array) -> Array:
        return self.missed


@dataclass(frozen=True)
class _Penalisable:
    """Normal equations less the part that has no penalty, which is the level and at times the slope."""

    gram: Array
    moment: Array
    free: Array  # (k, 1 or 2): that part's directions
    free_bread: Array
    rest: Array  # takes it off a curve
    signal: float  # the variance of the rest of the curve
    unit: float  # the variance of one unit of weight, as the smoothest directions have it
    total: float  # of the weights, as far as they inform the shape
    whitening: Array  # of the noise

    @classmethod
    def of(cls, shapes: CurvePriors, equations: NormalEquations) -> "_Penalisable":
        gram, free = equations.gram, np.ones((shapes.basis.size, 1))
        if equations.free_slope:
            places = shapes.basis.sites
            free = np.column_stack([free, (places - places.mean()) / places.std()])
        free_bread = free @ np.linalg.pinv(free.T @ gram @ free, hermitian=True) @ free.T
        rest = np.eye(len(free)) - free_bread @ gram
        moment, total = rest.T @ equations.moment, gram.sum() * equations.dose_share
        smoothest = rest @ shapes.wiggles[0] @ rest.T
        unit = np.sum(smoothest * equations.noise) / np.sum(smoothest * gram)
        explained = np.sum((whitening(gram) @ moment) ** 2)
        signal = max(explained - unit * (len(gram) - 1), 4 * unit) / total
        least = _FINEST * signal * total
        whitened = whitening(equations.noise + least * gram)
        return cls(gram, moment, free, free_bread, rest, signal, unit + least, total, whitened)


def _likely(shapes: CurvePriors, seen: _Penalisable) -> tuple[Array, Array]:
    """The priors that the data leave likely, and their posterior chances."""
    resolution = seen.unit / seen.total
    priors, log_odds = shapes.priors(seen.signal, resolution)
    if seen.free.shape[1] > 1:
        bends = 4 * (shapes.trends[-1] - shapes.trends[1]) + shapes.wiggles[1]
        priors += SETTINGS.unseen_bends * resolution * bends
    priors += _LEVEL_PRIOR * seen.signal * seen.free @ seen.free.T
    design, observed = seen.whitening @ seen.gram, seen.whitening @ seen.moment
    batches = (priors[start : start + _BATCH] for start in range(0, len(priors), _BATCH))
    log_odds += np.hstack([_log_likelihoods(batch, design, observed) for batch in batches])
    return likeliest(priors, log_odds)


def likeliest(priors: Array, log_odds: Array) -> tuple[Array, Array]:
    """Those whose posterior odds are not negligible, and their chances."""
    odds = np.exp(log_odds - log_odds.max())
    kept = odds > _NEGLIGIBLE
    return priors[kept], odds[kept] / odds[kept].sum()


def average(shapes: CurvePriors, equations: NormalEquations) -> Penalised:
    """Average the fits under each prior for the curve, weighted by the prior's marginal likelihood."""
    own, unweighted = _Penalisable.of(shapes, equations), equations.unweighted
    priors, shares = _likely(shapes, own if unweighted is None else _Penalisable.of(shapes, unweighted))
    gram, moment, rest = own.gram, own.moment, own.rest

    breads = _posterior_breads(priors, gram, own.whitening)
    means = breads @ moment
    curves = (
        np.tensordot(shares, priors - np.tensordot(breads, gram, 1) @ priors, 1) + (shares * means.T) @ means
    )
    if not equations.unconfounded:
        # Generalised least squares would reweight the doses, and so undo the balance.
        breads = _posterior_breads(priors, gram, whitening(own.unit * gram))
    bread, missed = model_average(priors, shares, breads, gram, moment, equations.noise)
    missed = rest @ missed @ rest.T
    missed += SETTINGS.unseen_hole**2 * (own.signal + own.unit) * shapes.holes
    # The unpenalised part keeps its least-squares equation. Generalised least squares would favour the rows
    # of low risk, where the outcome model's shrinkage is largest, and bias the level.
    return Penalised(gram, own.free_bread + rest @ bread @ rest.T, rest @ curves @ rest.T, missed)


def model_average(
    priors: Array, shares: Array, breads: Array, gram: Array, moment: Array, noise: Array
) -> tuple[Array, Array]:
    """The mean of the priors' `breads`, and the posterior covariance beyond what the noise gives its fit."""
    bread = np.tensordot(shares, breads, 1)
    # The law of total variance: each prior's own squared bias and noise, and the spread of their fits.
    short, apart = breads @ gram - np.eye(len(gram)), breads - bread
    each = short @ priors @ short.mT + apart @ (noise + np.outer(moment, moment)) @ apart.mT
    return bread, np.tensordot(shares, each, 1)


def _posterior_breads(priors: Array, gram: Array, whitened: Array) -> Array:
    """For each prior, the map from the moment to the coefficients' posterior mean."""
    design = whitened @ gram
    reach = np.tensordot(priors, design.T, 1)
    return reach @ np.linalg.solve(_with_noise(design @ reach), whitened)


def _with_noise(covariances: Array) -> Array:
    """Plus the identity, in place, which a far outlier among the doses must not reduce to rounding error."""
    diagonals = np.einsum("kii->ki", covariances)
    diagonals += 1 + 1e-13 * diagonals.sum(axis=1, keepdims=True)
    return covariances


def _log_likelihoods(priors: Array, design: Array, observed: Array) -> Array:
    """Of `design` times a curve from each prior, plus unit noise. A border gets the quadratic form too."""
    padded = np.vstack([design, np.zeros(design.shape[1])])
    bordered = _with_noise(padded @ np.tensordot(priors, padded.T, 1))
    bordered[:, -1] = np.r_[observed, 2 * observed @ observed + 1]
    lower = np.linalg.cholesky(bordered)
    return -np.sum(lower[:, -1, :-1] ** 2, axis=1) / 2 - np.log(np.diagonal(lower, 0, 1, 2)[:, :-1]).sum(
        axis=1
    )
