"""Refitting the coefficients and prior variances of the same terms, to more rows or to other outcomes."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from e2bstat.curves.scoring import FisherScoring
from e2bstat.outcome.builtin.effects import residual_df_share
from e2bstat.outcome.builtin.evidence import maximise
from e2bstat.outcome.builtin.loops import to_single
from e2bstat.outcome.builtin.noise import VarianceFunction
from e2bstat.outcome.builtin.posterior import Posterior
from e2bstat.outcome.builtin.regression import Likelihood
from e2bstat.outcome.builtin.settings import SETTINGS
from e2bstat.outcome.builtin.terms import Features
from e2bstat.rows.blocks import Array, Block, MemoryRows
from e2bstat.rows.keys import draw

_ROUNDING = 1e-5  # added to sums of squares in single precision, so that they stay positive definite
_LARGEST = 1e15  # whose square single precision can hold
_MOST_STEPS = 12
_TOLERANCE = 0.15  # a step's root mean square, on the link's scale. What it leaves is about half its square.

Part = tuple[Block, Callable[[Block], Features]]  # some of the rows, and what gives their features


def refit(posterior: Posterior, large: Block, unit: float) -> Posterior:
    """One step under the identity link. Under another, as many as it takes for two to be taken whole."""
    likelihood, large = posterior.likelihood, _by_cluster(large)
    large = replace(large, weights=likelihood.noise.counts(replace(large, absorbed=None)))
    if likelihood.noise.family.link_name == "identity":
        return _stepped(posterior, MemoryRows(large).map(lambda block: (block, posterior.read)), unit, None)
    parts = MemoryRows(large).map(lambda block: (block, posterior.read.cached_at(block)))
    scoring, whole_steps = FisherScoring(_terms(posterior, parts), np.inf, _MOST_STEPS), 0
    for _ in scoring:
        posterior, fraction = _advanced(scoring, posterior, large, parts, unit, posterior.evidence.noise)
        whole_steps += fraction == 1
        scoring.converged = whole_steps == 2
    return posterior


def _refit_to_outcome(posterior: Posterior, large: Block, parts: list[Part]) -> Posterior:
    """From the fit of a similar outcome, with a new dispersion. The rows' `weights` are `Noise.counts`."""
    likelihood, counts = Likelihood.of(large, posterior.likelihood.noise), large.weights
    posterior = replace(posterior, likelihood=likelihood)
    terms = _terms(posterior, parts)
    if likelihood.noise.family.link_name == "identity":
        return _least_squares(posterior, large, parts, terms)
    for _ in (scoring := FisherScoring(terms, np.inf, _MOST_STEPS, _TOLERANCE)):
        unit = _mean_precision(likelihood, large, scoring.values)
        dispersion = likelihood.dispersion(large, scoring.values, counts)
        assert dispersion is not None
        df_left = max(1 - posterior.evidence.edf.sum() / counts.sum(), 0.2)
        posterior, _ = _advanced(scoring, posterior, large, parts, unit, dispersion / unit / df_left)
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


def _by_cluster(large: Block) -> Block:
    """In an order that keeps a cluster in one block. A draw already does so for a panel's units."""
    if large.clusters is None or large.absorbed is not None:
        return large
    return large.take(np.argsort(large.clusters, kind="stable"))


def _advanced(
    scoring: FisherScoring, posterior: Posterior, large: Block, parts: list[Part], unit: float, noise: float
) -> tuple[Posterior, float]:
    """After one step in the rows' linear predictors, and the fraction of it that halving left."""
    stepped, start = _stepped(posterior, parts, unit, noise), posterior.evidence.mean
    step = _terms(stepped, parts) - scoring.values
    length = np.sqrt(np.average(step**2, weights=large.weights))
    accept = _curvature_test(posterior.likelihood, large, scoring.values, step)
    fraction = scoring.advance(step, length, accept)
    mean = start + fraction * (stepped.evidence.mean - start)
    variances = (stepped if fraction == 1 else posterior).evidence.variances
    return replace(stepped, evidence=replace(stepped.evidence, mean=mean, variances=variances)), fraction


def _stepped(posterior: Posterior, parts: list[Part], unit: float, noise: float | None) -> Posterior:
    """The response is the residual, so that single precision rounds only the step and not the whole fit."""
    likelihood, design = posterior.likelihood, posterior.design
    start, size = posterior.evidence.mean, np.sqrt(posterior.evidence.noise)
    coefficients, scale = to_single(start)
    squares, count = np.zeros((len(start) + 1,) * 2), 0.0
    # For each block in turn; the first is longest.
    space = np.empty(len(squares) * len(parts[0][0]), np.float32)
    for block, read in parts:
        columns = space[: len(squares) * len(block)].reshape(len(squares), -1)
        features, at_rows = read(block), posterior.basis.at_rows(block)
        block = replace(block, expected_dose=features["expected rank"][0, 0])
        terms = scale * (coefficients @ design.matrix(features, at_rows, columns[:-1]))
        response, precision = likelihood.working(block, likelihood.with_effects(block, terms))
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
    eta = [
        model.linear_predictor(posterior.with_features(block, read(block))[1], block.dose)
        for block, read in parts
    ]
    return np.hstack(eta) - posterior.likelihood.level


def _curvature_test(
    likelihood: Likelihood, rows: Block, terms: Array, step: Array
) -> Callable[[float], bool]:
    """Whether the likelihood's curvature along a fraction of the step is near the expected information.

    An event that was held to be all but impossible has no curvature, and would throw the fit far away.
    """
    start = likelihood.with_effects(rows, terms)
    step = likelihood.with_effects(rows, terms + step) - start

    def slope_and_curvature(share: float) -> tuple[float, float]:
        predictor = start + share * step
        response, precision = likelihood.working(rows, predictor)
        weighted = rows.weights * precision * step
        return weighted @ (response - predictor), weighted @ step

    slope, curvature = slope_and_curvature(0.0)
    return lambda fraction: slope - slope_and_curvature(fraction)[0] <= 2 * curvature


def fit_again(each: Sequence[MemoryRows], like: Posterior) -> list[tuple[MemoryRows, Posterior]]:
    """As `fit_builtin`, for rows that differ only in their outcomes. Each fit starts from the one before.

    The model of the dose, the single indices, the trees and the link are not sought again, so the features
    are read once for all.
    """
    posterior, readers, fitted = like, None, []
    for rows in each:
        large = _by_cluster(draw(rows, SETTINGS.fitting_rows))
        if readers is None:
            features, counts = MemoryRows(large).map(like.read), like.likelihood.noise.counts(large)
            expected = np.hstack([part["expected rank"][0, 0] for part in features])
            readers = [partial(_already_read, part) for part in features]
        large = replace(large, weights=counts, expected_dose=expected)
        parts: list[Part] = list(zip(MemoryRows(large).map(lambda block: block), readers, strict=True))
        fitted.append(posterior := _refit_to_outcome(posterior, large, parts))
    loadings = {name: np.vstack([own.loadings[name] for own in fitted]) for name in like.loadings}
    by_block = each[0].map(lambda block: like.read.sums(block, loadings))
    curves, doses = map(np.hstack, zip(*by_block, strict=True))
    return [
        (rows.with_columns(row_curves=np.ascontiguousarray(own.T), expected_dose=doses), posterior)
        for rows, own, posterior in zip(each, np.split(curves, len(each)), fitted, strict=True)
    ]


def _already_read(features: Features, block: Block) -> Features:
    return features
