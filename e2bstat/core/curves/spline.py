"""A penalised cubic spline, averaged over many penalties by how well each explains the data."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from e2bstat.core.basis import Basis
from e2bstat.core.curves.interface import Curve, NormalEquations, spline_parameters
from e2bstat.core.doses import Doses
from e2bstat.core.rows import Array
from e2bstat.core.shapes import Shapes


def spline(doses: Doses, name: str, degree: int) -> Curve:
    basis = doses.cubic_splines
    return Curve(basis, spline_parameters(basis, f"s({name})"), partial(average, doses.shapes))


@dataclass(frozen=True)
class Penalised:
    """Solves (gram + penalty) coefficients = moment. Holding the inverse lets the penalty be infinite."""

    tuned_gram: Array
    tuned_bread: Array
    curves: Array  # (k, k): the mean outer product of the true coefficients, less the unpenalised part
    disagreement: Array  # (k, k): the covariance of the fits that were averaged

    def bread(self, gram: Any, xp: Any = np) -> Any:
        start = xp.asarray(self.tuned_bread)
        change = start @ (gram - xp.asarray(self.tuned_gram))
        return xp.linalg.solve(xp.asarray(np.eye(len(start))) + change, start)

    def bias(self, gram: Array) -> Array:
        missed = self.bread(gram) @ gram - np.eye(len(gram))
        # The fits' disagreement counts twice: as doubt about the curve, and as noise in choosing among them.
        return missed @ self.curves @ missed.T + 2 * self.disagreement


def average(shapes: Shapes, equations: NormalEquations) -> Penalised:
    """Average the fits under each prior for the curve, weighted by the prior's marginal likelihood."""
    free = _unpenalised(shapes.basis)
    free_bread = free @ np.linalg.pinv(free.T @ equations.gram @ free, hermitian=True) @ free.T
    rest = np.eye(len(free)) - free_bread @ equations.gram
    gram, moment = rest.T @ equations.gram @ rest, rest.T @ equations.moment
    noise = rest.T @ equations.noise @ rest
    total = free[:, 0] @ equations.gram @ free[:, 0]

    whitening = _whitening(noise, np.diag(equations.noise))
    design, observed = whitening @ gram, whitening @ moment
    # The variance of one unit of weight, as the smoothest directions have it.
    unit = np.sum(shapes.smoothest * noise) / np.sum(shapes.smoothest * gram)
    fitted = np.linalg.lstsq(gram + 1e-9 * np.diag(np.diag(equations.gram)), moment, rcond=None)[0]
    signal = max((fitted @ moment - unit * len(observed)) / total, 4 * unit / total)
    priors, log_odds = shapes.priors(signal, unit / total)

    marginal = np.eye(len(design)) + design @ priors @ design.T
    log_odds = log_odds + _log_likelihoods(marginal, observed)
    odds = np.exp(log_odds - log_odds.max())
    likely = odds > 1e-3
    priors, marginal, shares = priors[likely], marginal[likely], odds[likely] / odds[likely].sum()

    breads = rest @ np.linalg.solve(priors @ gram + unit * np.eye(len(gram)), priors) @ rest.T
    bread = np.tensordot(shares, breads, 1)
    fits = (breads - bread) @ equations.moment
    reach = priors @ design.T
    gains = np.linalg.solve(marginal, reach.mT).mT
    means, spreads = gains @ observed, priors - gains @ reach.mT
    curves = rest @ (np.tensordot(shares, spreads, 1) + (shares * means.T) @ means) @ rest.T
    return Penalised(equations.gram, free_bread + bread, curves, (shares * fits.T) @ fits)


def _log_likelihoods(covariances: Array, observed: Array) -> Array:
    """Of one normal vector under each covariance. A border gets the quadratic form from the same factoring."""
    bordered = np.pad(covariances, ((0, 0), (0, 1), (0, 1)))
    bordered[:, -1] = np.r_[observed, 2 * observed @ observed + 1]
    lower = np.linalg.cholesky(bordered)
    return -np.sum(lower[:, -1, :-1] ** 2, axis=1) / 2 - np.log(np.diagonal(lower, 0, 1, 2)[:, :-1]).sum(
        axis=1
    )


def _unpenalised(basis: Basis) -> Array:
    """The curve's level, and the spike's."""
    level = np.ones((basis.size, 1))
    return level if basis.spike is None else np.column_stack([level, np.eye(basis.size)[-1]])


def _whitening(noise: Array, scales: Array) -> Array:
    """Rows that turn the noise into independent unit normals, leaving out directions without data."""
    scales = np.sqrt(np.where(scales > 0, scales, np.inf))
    variances, directions = np.linalg.eigh(noise / np.outer(scales, scales))
    kept = variances > 1e-8 * variances[-1]
    return (directions[:, kept] / np.sqrt(variances[kept])).T / scales
