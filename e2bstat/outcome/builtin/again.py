"""The built-in model of further outcomes, such as the risks by other horizons, on the terms of a first."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from e2bstat.outcome.builtin.noise import NoiseSize
from e2bstat.outcome.builtin.posterior import Posterior
from e2bstat.outcome.builtin.refit import _MOST_STEPS, _stepped, _terms, _trusted_share
from e2bstat.outcome.builtin.regression import Likelihood
from e2bstat.outcome.builtin.settings import SETTINGS
from e2bstat.outcome.builtin.terms import Features
from e2bstat.rows.blocks import Block, MemoryRows
from e2bstat.rows.keys import draw

_SETTLED = 0.15  # a step's root mean square, on the link's scale. What it leaves is about half its square.


def fit_again(each: Sequence[MemoryRows], like: Posterior) -> list[tuple[MemoryRows, Posterior]]:
    """As `fit_builtin`, for rows that differ only in their outcomes. Each fit starts from the one before.

    The model of the dose, the ridges, the trees and the link are not sought again, so the features are read
    once for all.
    """
    # Scoring hands the reader what was kept of each part, which here is all its features.
    known: Any = lambda block, features: features  # noqa: E731
    posterior, features, fitted = replace(like, read=known), None, []
    for rows in each:
        large = draw(rows, SETTINGS.fitting_rows)
        if large.clusters is not None:
            large = large.take(np.argsort(large.clusters, kind="stable"))
        if features is None:
            features, counts = MemoryRows(large).map(like.read), like.likelihood.noise.counts(large)
            expected = np.hstack([part["expected rank"][0, 0] for part in features])
        large = replace(large, weights=counts, expected_dose=expected)
        posterior = _scored(posterior, large, features)
        if (noise := posterior.likelihood.noise).spread is not None:  # its size follows the outcome's units
            means = posterior.likelihood.level + _terms(posterior, _parts(large, features))
            spread = NoiseSize.fit(means, large.outcome - means, large, noise.spread.dose)
            likelihood = replace(posterior.likelihood, noise=replace(noise, spread=spread))
            posterior = _scored(replace(posterior, likelihood=likelihood), large, features)
        fitted.append(replace(posterior, read=like.read))
    loadings = {name: np.vstack([own.loadings[name] for own in fitted]) for name in like.loadings}
    curves, doses = map(
        np.hstack, zip(*each[0].map(lambda block: like.read.sums(block, loadings)), strict=True)
    )
    return [
        (rows.with_columns(own_curves=np.ascontiguousarray(own.T), expected_dose=doses), posterior)
        for rows, own, posterior in zip(each, np.split(curves, len(each)), fitted, strict=True)
    ]


def _parts(large: Block, features: list[Features]) -> Any:
    return list(zip(MemoryRows(large).map(lambda block: block), features, strict=True))


def _scored(posterior: Posterior, large: Block, features: list[Features]) -> Posterior:
    """The `weights` of the rows are their counts."""
    likelihood, counts = Likelihood.of(large, posterior.likelihood.noise), large.weights
    parts = _parts(large, features)
    posterior = replace(posterior, likelihood=likelihood)
    terms = _terms(posterior, parts)
    for _ in range(_MOST_STEPS):
        unit = np.average(likelihood.working(large, terms)[1], weights=counts)
        noise, start = likelihood.dispersion(large, terms, counts), posterior.evidence.mean
        left = max(1 - posterior.evidence.freedom.sum() / counts.sum(), 0.2)
        stepped = _stepped(posterior, parts, unit, noise and noise / unit / left)
        step = _terms(stepped, parts) - terms
        share = 1.0 if noise is None else _trusted_share(likelihood, large, terms, step)
        if share == 1 and (noise is None or np.average(step**2, weights=counts) < _SETTLED**2):
            return stepped
        mean, terms = start + share * (stepped.evidence.mean - start), terms + share * step
        posterior = replace(stepped, evidence=replace(stepped.evidence, mean=mean))
    return posterior
