"""Fisher scoring on many more rows than chose the terms, which may now show some that the first rows hid."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from e2bstat.outcome.builtin.effects import residual_df_share
from e2bstat.outcome.builtin.evidence import maximise
from e2bstat.outcome.builtin.loops import in_single
from e2bstat.outcome.builtin.noise import VarianceFunction
from e2bstat.outcome.builtin.posterior import Posterior
from e2bstat.outcome.builtin.regression import Likelihood
from e2bstat.outcome.builtin.settings import SETTINGS
from e2bstat.outcome.builtin.terms import Features
from e2bstat.rows.blocks import Array, Block, MemoryRows

_ROUNDING = 1e-5  # added to sums of squares in single precision, so that they stay positive definite
_LARGEST = 1e15  # whose square single precision can hold
_MOST_STEPS = 12
_SETTLED = 0.15  # a step's root mean square, on the link's scale. What it leaves is about half its square.

Part = tuple[Block, Callable[[Block], Features]]  # some of the rows, and what gives their features


def refit(posterior: Posterior, large: Block, unit: float) -> Posterior:
    """One step under the identity link. Under another, as many as it takes for two to be taken whole."""
    likelihood, large = posterior.likelihood, by_cluster(large)
    large = replace(large, weights=likelihood.noise.counts(replace(large, absorbed=None)))
    if likelihood.noise.family.link_name == "identity":
        return _stepped(posterior, MemoryRows(large).map(lambda block: (block, posterior.read)), unit, None)
    parts = MemoryRows(large).map(lambda block: (block, posterior.read.knowing(block)))
    terms, whole = _terms(posterior, parts), 0
    for _ in range(_MOST_STEPS):
        posterior, step, share = _halved(posterior, large, parts, terms, unit, posterior.evidence.noise)
        terms, whole = terms + share * step, whole + (share == 1)
        if whole == 2:
            break
    return posterior


def refit_to_outcome(posterior: Posterior, large: Block, parts: list[Part]) -> Posterior:
    """From the fit of a like outcome, with the dispersion found anew. The `weights` are the counts."""
    likelihood, counts = Likelihood.of(large, posterior.likelihood.noise), large.weights
    posterior = replace(posterior, likelihood=likelihood)
    terms = _terms(posterior, parts)
    if likelihood.noise.family.link_name == "identity":
        return _least_squares(posterior, large, parts, terms)
    for _ in range(_MOST_STEPS):
        unit, noise = _mean_precision(likelihood, large, terms), likelihood.dispersion(large, terms, counts)
        assert noise is not None
        left = max(1 - posterior.evidence.edf.sum() / counts.sum(), 0.2)
        posterior, step, share = _halved(posterior, large, parts, terms, unit, noise / unit / left)
        if share == 1 and np.average(step**2, weights=counts) < _SETTLED**2:
            break
        terms = terms + share * step
    return posterior


def _least_squares(posterior: Posterior, large: Block, parts: list[Part], terms: Array) -> Posterior:
    """The variance function follows the outcome's units, so it is fitted again, and then the terms."""
    likelihood = posterior.likelihood
    posterior = _stepped(posterior, parts, _mean_precision(likelihood, large, terms), None)
    if (spread := likelihood.noise.spread) is None:
        return posterior
    means = likelihood.level + (terms := _terms(posterior, parts))
    spread = VarianceFunction.fit(means, large.outcome - means, large, spread.dose)
    likelihood = replace(likelihood, noise=replace(likelihood.noise, spread=spread))
    unit = _mean_precision(likelihood, large, terms)
    return _stepped(replace(posterior, likelihood=likelihood), parts, unit, None)


def _mean_precision(likelihood: Likelihood, large: Block, terms: Array) -> float:
    return np.average(likelihood.working(large, terms)[1], weights=large.weights)


def by_cluster(large: Block) -> Block:
    """In an order that keeps a cluster in one block. A draw already does so for a panel's units."""
    if large.clusters is None or large.absorbed is not None:
        return large
    return large.take(np.argsort(large.clusters, kind="stable"))


def _halved(
    posterior: Posterior, large: Block, parts: list[Part], terms: Array, unit: float, noise: float
) -> tuple[Posterior, Array, float]:
    """After a step with step-halving; the whole step in the rows' `terms`; and the share that was taken."""
    stepped, start = _stepped(posterior, parts, unit, noise), posterior.evidence.mean
    step = _terms(stepped, parts) - terms
    share = _trusted_share(posterior.likelihood, large, terms, step)
    mean = start + share * (stepped.evidence.mean - start)
    variances = (stepped if share == 1 else posterior).evidence.variances
    return replace(stepped, evidence=replace(stepped.evidence, mean=mean, variances=variances)), step, share


def _stepped(posterior: Posterior, parts: list[Part], unit: float, noise: float | None) -> Posterior:
    """The response is the residual, so that single precision rounds only the step and not the whole fit."""
    likelihood, design = posterior.likelihood, posterior.design
    start, size = posterior.evidence.mean, np.sqrt(posterior.evidence.noise)
    coefficients, scale = in_single(start)
    squares, count = np.zeros((len(start) + 1,) * 2), 0.0
    # For each block in turn; the first is longest.
    space = np.empty(len(squares) * len(parts[0][0]), np.float32)
    for block, read in parts:
        columns = space[: len(squares) * len(block)].reshape(len(squares), -1)
        features, at_rows = read(block), posterior.basis.at_rows(block)
        block = replace(block, expected_dose=features["expected rank"][0, 0])
        terms = scale * (coefficients @ design.matrix(features, at_rows, columns[:-1]))
        response, precision = likelihood.working(block, likelihood.scores(block, terms))
        weights = block.weights * residual_df_share(block)  # each block fits its own fixed effects
        columns[-1] = np.clip((response - terms) / size, -_LARGEST, _LARGEST)
        squares += likelihood.squares(block, columns, weights * precision / unit)
        count += weights.sum()
    squares.flat[:: len(squares) + 1] *= 1 + _ROUNDING
    response = np.r_[start, size]  # in terms of the columns and the residual
    squares[-1] = response @ squares
    squares[:, -1] = squares @ response
    evidence = maximise(design, squares, count, posterior.evidence.variances, SETTINGS.steps, noise)
    return replace(posterior, evidence=evidence, rows=count)


def _terms(posterior: Posterior, parts: list[Part]) -> Array:
    """Each row's sum of the terms."""
    model = replace(posterior.model, ceiling=np.inf)
    linked = [
        model.linked(posterior.with_features(block, read(block))[1], block.dose) for block, read in parts
    ]
    return np.hstack(linked) - posterior.likelihood.level


def _trusted_share(likelihood: Likelihood, rows: Block, terms: Array, step: Array) -> float:
    """Halve the step until the likelihood bends along it by little more than scoring took it to.

    An event that was held to be all but impossible has no curvature, and would throw the fit far away.
    """
    start = likelihood.scores(rows, terms)
    step = likelihood.scores(rows, terms + step) - start

    def slope_and_curvature(share: float) -> tuple[float, float]:
        scores = start + share * step
        response, precision = likelihood.working(rows, scores)
        weighted = rows.weights * precision * step
        return weighted @ (response - scores), weighted @ step

    slope, curvature = slope_and_curvature(0.0)
    halvings = 0.5 ** np.arange(30)
    return next((each for each in halvings if slope - slope_and_curvature(each)[0] <= 2 * curvature), 0.0)
