"""Bayesian linear regression, with prior variances that maximise the evidence, or marginal likelihood.

A term's coefficients have the variance of its kind, times a factor of its own that is drawn around one. A
kind can thus hold many small effects and a few strong ones. Nothing is selected, so the fit moves smoothly
with the data.

With q = |coefficients|² / noise and γ the degrees of freedom of each of a kind's T terms, a round updates the
kind's variance v to (Σ q / ρ + c / (n T)) / (Σ γ + 1), and each factor ρ to (q / v + 1) / (γ + 1). The kind's
`prior` names c.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

from e2bstat.outcome.builtin.loops import triangle_inverse
from e2bstat.outcome.builtin.settings import SETTINGS
from e2bstat.outcome.builtin.terms import Design, Kind
from e2bstat.rows.blocks import Array

Variances = Mapping[Kind, tuple[float, Array]]  # each kind's, over the noise's; and its terms' factors


@dataclass(frozen=True)
class Evidence:
    mean: Array
    root: Array  # R, lower triangular, where R'R is the posterior covariance
    noise: float
    edf: Array  # each coefficient's effective degrees of freedom
    log_evidence: float
    variances: Variances


def maximise(
    design: Design, squares: Array, count: float, start: Variances, steps: int, noise: float | None = None
) -> Evidence:
    """`squares` holds the sums of products of the design's columns and, last, the response.

    The noise is estimated unless it is given.
    """
    terms = np.array([shape[0] for shape in design.shapes])
    kind_of = np.repeat(np.arange(len(terms)), terms)
    widths = np.array([shape[1] * shape[2] for shape in design.shapes])
    term_of = np.repeat(np.arange(len(kind_of)), widths[kind_of])
    resolved = np.array([getattr(SETTINGS, kind.prior) for kind in design.kinds]) / count / terms
    floors = resolved * [kind.prior == "wide" for kind in design.kinds]
    # A start above the prior lets strong effects be found in few steps.
    first = [
        start.get(kind, (10 * least, np.ones(size)))
        for kind, least, size in zip(design.kinds, resolved, terms, strict=True)
    ]
    kinds, factors = np.array([each for each, _ in first]), np.hstack([each for _, each in first])
    for step in range(steps + 1):
        by_kind = zip(kinds, np.split(factors, np.cumsum(terms)[:-1]), strict=True)
        variances = dict(zip(design.kinds, by_kind, strict=True))
        posterior = _given(squares, count, np.sqrt(kinds[kind_of] * factors)[term_of], variances, noise)
        if step < steps:
            # MacKay's update, squared size over degrees of freedom, each with its prior's share added.
            sizes = np.bincount(term_of, posterior.mean**2) / posterior.noise
            used = np.bincount(term_of, posterior.edf)
            kinds = (np.bincount(kind_of, sizes / factors) + resolved) / (np.bincount(kind_of, used) + 1)
            kinds = np.maximum(kinds, floors)
            own = (sizes / kinds[kind_of] + SETTINGS.prior_df) / (used + SETTINGS.prior_df)
            factors = np.where(terms[kind_of] > 1, own, 1.0)
    return posterior


def _given(
    squares: Array, count: float, scales: Array, variances: Variances, known: float | None
) -> Evidence:
    """The posterior, given the coefficients' prior standard deviations over the noise's."""
    precision = scales[:, None] * squares[:-1, :-1]
    precision *= scales
    precision.flat[:: len(scales) + 1] += 1
    lower, _ = lapack.dpotrf(precision.T, lower=True, overwrite_a=True)
    root = triangle_inverse(lower)
    rotated, total = root @ (scales * squares[-1, :-1]), squares[-1, -1]
    # The floor keeps an outcome without noise from ending in rounding error.
    noise = known or max(total - rotated @ rotated, 1e-8 * total, 1e-200) / count
    edf = np.maximum(1 - np.einsum("ij,ij->j", root, root), 0.0)
    log_evidence = np.log(root.diagonal()).sum() - count / 2 * np.log(noise)
    mean = scales * (rotated @ root)
    root *= scales * np.sqrt(noise)
    return Evidence(mean, root, noise, edf, log_evidence, variances)
