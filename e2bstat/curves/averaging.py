"""Bayesian model averaging over Gaussian priors, for normal equations whose covariance is known."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from e2bstat.rows.blocks import Array

_NEGLIGIBLE = 1e-3  # odds against the likeliest prior


@dataclass(frozen=True)
class Penalised:
    """Solves (gram + penalty) coefficients = moment. Holding the inverse lets the penalty be infinite."""

    tuned_gram: Array
    tuned_bread: Array
    curves: Array  # (k, k): the posterior second moment of the coefficients' penalised part
    bias_covariance: Array  # (k, k): their posterior covariance, beyond the sampling variance

    def bread(self, gram: Any, xp: Any = np) -> Any:
        start = xp.asarray(self.tuned_bread)
        change = start @ (gram - xp.asarray(self.tuned_gram))
        return xp.linalg.solve(xp.asarray(np.eye(len(start))) + change, start)

    def bias(self, gram: Array) -> Array:
        return self.bias_covariance


def likeliest(priors: Array, log_odds: Array) -> tuple[Array, Array]:
    """Those whose posterior odds are not negligible, and their probabilities."""
    odds = np.exp(log_odds - log_odds.max())
    kept = odds > _NEGLIGIBLE
    return priors[kept], odds[kept] / odds[kept].sum()


def model_average(
    priors: Array, probabilities: Array, breads: Array, gram: Array, moment: Array, noise: Array
) -> tuple[Array, Array]:
    """The mean of the priors' `breads`, and the posterior covariance beyond that fit's sampling variance."""
    bread = np.tensordot(probabilities, breads, 1)
    # The law of total variance: each prior's own squared bias and noise, and the spread of their fits.
    short, apart = breads @ gram - np.eye(len(gram)), breads - bread
    each = short @ priors @ short.mT + apart @ (noise + np.outer(moment, moment)) @ apart.mT
    return bread, np.tensordot(probabilities, each, 1)


def posterior_breads(priors: Array, gram: Array, whitened: Array) -> Array:
    """For each prior, the map from the moment to the coefficients' posterior mean."""
    design = whitened @ gram
    reach = np.tensordot(priors, design.T, 1)
    return reach @ np.linalg.solve(_with_noise(design @ reach), whitened)


def _with_noise(covariances: Array) -> Array:
    """Plus the identity, in place, which a far outlier among the doses must not reduce to rounding error."""
    diagonals = np.einsum("kii->ki", covariances)
    diagonals += 1 + 1e-13 * diagonals.sum(axis=1, keepdims=True)
    return covariances


def log_likelihoods(priors: Array, design: Array, observed: Array) -> Array:
    """Each prior's log marginal likelihood. The Cholesky factor of a bordered matrix has both its terms."""
    padded = np.vstack([design, np.zeros(design.shape[1])])
    bordered = _with_noise(padded @ np.tensordot(priors, padded.T, 1))
    bordered[:, -1] = np.r_[observed, 2 * observed @ observed + 1]
    lower = np.linalg.cholesky(bordered)
    log_determinants = np.log(np.diagonal(lower, 0, 1, 2)[:, :-1]).sum(axis=1)
    return -np.sum(lower[:, -1, :-1] ** 2, axis=1) / 2 - log_determinants
