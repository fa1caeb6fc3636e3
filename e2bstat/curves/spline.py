"""A penalised cubic spline, by Bayesian model averaging over many Gaussian priors for its coefficients."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from e2bstat.curves.averaging import Penalised, likeliest, log_likelihoods, model_average, posterior_breads
from e2bstat.curves.interface import Curve, NormalEquations, spline_parameters
from e2bstat.curves.knots import cubic_splines, natural_splines
from e2bstat.curves.matrices import whitening
from e2bstat.curves.priors import CurvePriors
from e2bstat.curves.settings import SETTINGS
from e2bstat.rows.blocks import Array
from e2bstat.rows.dose import Dose

_LEVEL_PRIOR = 100.0  # times the curve's variance: a diffuse prior for the level
_FINEST = 1e-9  # the least noise, over the signal, that double precision can work with
_BATCH = 32  # priors at a time, which stay in the processor's cache


def spline(dose: Dose, degree: int) -> Curve:
    basis = cubic_splines(dose)
    parameters = spline_parameters(basis, f"s({dose.name})")
    return Curve(basis, parameters, partial(average, CurvePriors.of(dose)), is_spline=True)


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
class _Reduced:
    """Normal equations with the penalty's null space taken out: the level, and at times the slope."""

    gram: Array
    moment: Array
    free: Array  # (k, 1 or 2): a basis of that null space
    free_bread: Array
    rest: Array  # the projection off it
    signal: float  # the variance of the rest of the curve, by the method of moments
    unit: float  # the residual variance for a unit of weight, as measured along the smoothest directions
    total: float  # of the weights, as far as they inform the shape
    whitening: Array  # of the noise

    @classmethod
    def of(cls, shapes: CurvePriors, equations: NormalEquations) -> "_Reduced":
        gram, free = equations.gram, np.ones((shapes.basis.size, 1))
        if equations.free_slope:
            places = shapes.basis.sites
            free = np.column_stack([free, (places - places.mean()) / places.std()])
        free_bread = free @ np.linalg.pinv(free.T @ gram @ free, hermitian=True) @ free.T
        rest = np.eye(len(free)) - free_bread @ gram
        moment, total = rest.T @ equations.moment, gram.sum() * equations.dose_share
        smoothest = rest @ shapes.processes[0] @ rest.T
        unit = np.sum(smoothest * equations.noise) / np.sum(smoothest * gram)
        explained = np.sum((whitening(gram) @ moment) ** 2)
        signal = max(explained - unit * (len(gram) - 1), 4 * unit) / total
        least = _FINEST * signal * total
        whitened = whitening(equations.noise + least * gram)
        return cls(gram, moment, free, free_bread, rest, signal, unit + least, total, whitened)


def _likely(shapes: CurvePriors, equations: _Reduced) -> tuple[Array, Array]:
    """The priors whose posterior probability is not negligible, and those probabilities."""
    resolution = equations.unit / equations.total  # the sampling variance of the mean outcome
    priors, log_odds = shapes.priors(equations.signal, resolution)
    if equations.free.shape[1] > 1:
        bends = 4 * (shapes.trends[-1] - shapes.trends[1]) + shapes.processes[1]
        priors += SETTINGS.unseen_bends * resolution * bends
    priors += _LEVEL_PRIOR * equations.signal * equations.free @ equations.free.T
    design, observed = equations.whitening @ equations.gram, equations.whitening @ equations.moment
    batches = (priors[start : start + _BATCH] for start in range(0, len(priors), _BATCH))
    log_odds += np.hstack([log_likelihoods(batch, design, observed) for batch in batches])
    return likeliest(priors, log_odds)


def average(shapes: CurvePriors, equations: NormalEquations) -> Penalised:
    """Average the fits under each prior for the curve, weighted by the prior's marginal likelihood."""
    own, unweighted = _Reduced.of(shapes, equations), equations.unweighted
    priors, probabilities = _likely(shapes, own if unweighted is None else _Reduced.of(shapes, unweighted))
    gram, moment, rest = own.gram, own.moment, own.rest

    breads = posterior_breads(priors, gram, own.whitening)
    means = breads @ moment
    curves = np.tensordot(probabilities, priors - np.tensordot(breads, gram, 1) @ priors, 1)
    curves += (probabilities * means.T) @ means
    if not equations.unconfounded:
        # Generalised least squares would reweight the doses, and so undo the balance.
        breads = posterior_breads(priors, gram, whitening(own.unit * gram))
    bread, bias_covariance = model_average(priors, probabilities, breads, gram, moment, equations.noise)
    bias_covariance = rest @ bias_covariance @ rest.T
    bias_covariance += SETTINGS.unseen_hole**2 * (own.signal + own.unit) * shapes.holes
    # The unpenalised part keeps its least-squares equation. Generalised least squares would favour the rows
    # of low risk, where the outcome model's shrinkage is largest, and bias the level.
    return Penalised(gram, own.free_bread + rest @ bread @ rest.T, rest @ curves @ rest.T, bias_covariance)
