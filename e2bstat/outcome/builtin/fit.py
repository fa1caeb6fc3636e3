"""Fitting the built-in model: the dose, a first additive fit, and then all the terms at once."""

from dataclasses import replace
from functools import partial

import numpy as np

from e2bstat.curves.family import FAMILIES, Family, of_amounts
from e2bstat.curves.knots import cubic_splines
from e2bstat.outcome.builtin.confounders import ConfounderBasis
from e2bstat.outcome.builtin.dose_functions import centred, dose_functions
from e2bstat.outcome.builtin.expected_dose import regress_dose
from e2bstat.outcome.builtin.feature_map import FeatureMap
from e2bstat.outcome.builtin.modifier import NAMED_MODIFIER
from e2bstat.outcome.builtin.noise import Noise, VarianceFunction
from e2bstat.outcome.builtin.posterior import Posterior
from e2bstat.outcome.builtin.refit import refit
from e2bstat.outcome.builtin.regression import Fitted, Regressions
from e2bstat.outcome.builtin.settings import SETTINGS, TREES
from e2bstat.outcome.builtin.single_index import SingleIndex, index_features
from e2bstat.outcome.builtin.terms import (
    ADDITIVE,
    BOOSTED,
    CURVE,
    EXPECTED,
    JOINT,
    MODIFIERS,
    PROGNOSTIC,
    SINGLE_INDEX,
    Features,
)
from e2bstat.outcome.builtin.trees import Trees
from e2bstat.rows.blocks import Array, Block, MemoryRows, Rows
from e2bstat.rows.dose import Dose
from e2bstat.rows.keys import draw

IDENTITY, LOG = FAMILIES["gaussian"], FAMILIES["poisson"]


def fit_builtin(rows: Rows, dose: Dose, family: Family | None) -> tuple[Rows, Posterior]:
    """The rows with their own curves, and the model. `family` is None if the link is to be chosen."""
    large = draw(rows, SETTINGS.fitting_rows).complete_cases()
    sample, basis = large.take(slice(SETTINGS.tuning_rows)), cubic_splines(dose)
    at_rows = basis(sample.dose)
    typical = np.average(at_rows, axis=0, weights=sample.sample_weights)
    regressions = Regressions(sample, at_rows, dose_functions(dose, basis, typical))
    confounders = _with_leading(ConfounderBasis.fit(large), regressions)
    read, features = FeatureMap.fit(confounders, sample, Noise(IDENTITY))

    first = _first_fit(regressions, features, family)
    noise, sample = first.likelihood.noise, replace(sample, expected_dose=features["expected rank"][0, 0])
    if noise.family == IDENTITY:
        spread = VarianceFunction.fit(first.means, sample.outcome - first.means, sample, dose.rank)
        noise = replace(noise, spread=spread)
    noise, regressions = noise.with_dependence(sample, first.means), replace(regressions, sample=sample)
    if noise.repeated > 1 / 2:  # the dose's model would overfit rows that are mostly copies
        read, features = FeatureMap.fit(confounders, sample, Noise(IDENTITY, repeated=noise.repeated))
    regressions = _with_shape(regressions, first, typical)
    kinds = [*CURVE, *ADDITIVE, *EXPECTED, *JOINT, *MODIFIERS, *(NAMED_MODIFIER if read.modifier else ())]
    if indices := _single_indices(first, regressions, features, noise):
        read, kinds = replace(read, indices=indices), [*kinds, *SINGLE_INDEX]
        features |= index_features(indices, features["bounded"][:, 0])
    full = regressions.fit(kinds, features, noise, first)

    count = noise.counts(sample).sum()
    posterior = Posterior(read, basis, full.design, full.likelihood, full.evidence, count)
    if len(large) > len(sample):
        posterior = refit(posterior, large, full.unit)
    if len(large) < TREES.least_rows:
        return rows.assign(posterior.with_row_curves), posterior
    # Where the draw is all the rows and the trees find nothing, one pass gives the final curves too.
    whole = len(large) == len(rows)
    smooth = (rows if whole else MemoryRows(large)).assign(posterior.with_row_curves)
    if trees := _trees(posterior, draw(smooth, len(large))):
        read = replace(read, trees=trees, dose_model=read.dose_model.boosted(trees.boosted[1]))
        full = _with_shape(regressions, posterior, typical).fit([*kinds, *BOOSTED], read(sample), noise, full)
        posterior = replace(posterior, read=read, design=full.design, evidence=full.evidence)
        if len(large) > len(sample):
            posterior = refit(posterior, large, full.unit)
    return smooth if whole and not trees else rows.assign(posterior.with_row_curves), posterior


def _with_shape(regressions: Regressions, fit: Fitted | Posterior, typical: Array) -> Regressions:
    """With this fit's curve among the functions of the dose, for the confounders to scale."""
    shape = centred(fit.design.collapsed(fit.evidence.mean)[0][:1], typical)
    return replace(regressions, doses={**regressions.doses, "shape": shape / (np.abs(shape).max() + 1e-300)})


def _trees(posterior: Posterior, large: Block) -> Trees | None:
    """Boosted from the smooth model, on its working residuals and those of its model of the dose.

    The rows have that model's own curves.
    """
    read, likelihood = posterior.read, posterior.likelihood
    terms = posterior.model.linear_predictor(large, large.dose) - likelihood.level
    predictor = likelihood.with_effects(large, terms)
    response, precision = likelihood.working(large, predictor)
    prognostic, expected = large.row_curves[:, PROGNOSTIC], large.expected_dose
    spread = prognostic.std() + 1e-3 * np.sqrt(posterior.evidence.noise)
    loadings = {name: each[1:2] / spread for name, each in posterior.loadings.items()}
    z = read.confounders.standardised(large)[: read.confounders.leading]
    dose_residuals = read.dose_model.score(large.dose) / read.dose_model.spread - expected
    residuals = np.array([(response - predictor) / spread, dose_residuals])
    counts = likelihood.noise.counts(large)
    inputs = np.vstack([prognostic / spread, expected, z])
    return Trees.fit(large, loadings, inputs, residuals, np.array([counts * precision, counts]))


def _with_leading(confounders: ConfounderBasis, regressions: Regressions) -> ConfounderBasis:
    """Of many confounders, those lead whose slopes on the outcome or on the dose are the largest."""
    if confounders.leading <= SETTINGS.leading:
        return confounders
    features, _ = confounders.straight().read(regressions.sample)
    of_outcome = regressions.fit((*CURVE, *ADDITIVE), features, plain := Noise(IDENTITY))
    of_dose = regress_dose(regressions.sample, ADDITIVE, features, plain)
    return confounders.led_by(of_outcome.relevance([]) + of_dose.relevance([]))


def _first_fit(regressions: Regressions, features: Features, family: Family | None) -> Fitted:
    """An additive fit. Without a `family`, under the log link or the identity, whichever is likelier."""
    kinds, sample = (*CURVE, *ADDITIVE, *EXPECTED, MODIFIERS[0]), regressions.sample
    # Tweedie's variance: that of counts where events are rare, and nearer that of costs where they are not.
    log = replace(LOG, variance=partial(of_amounts, power=1 + 0.6 * np.mean(sample.outcome > 0)))
    if family is not None:
        return regressions.fit(kinds, features, Noise(log if family.link_name == "log" else family))
    multiplying, adding = (regressions.fit(kinds, features, Noise(each)) for each in (log, IDENTITY))
    # Both are judged under the same variances, so that uneven noise does not decide for the log.
    variances = log.variance(multiplying.means) if multiplying.means.min() > 0 else 1.0
    misfit = [
        np.log(sample.sample_weights @ ((sample.outcome - each.means) ** 2 / variances) + 1e-300)
        for each in (multiplying, adding)
    ]
    skew = min(sample.outcome.std() / sample.outcome.mean(), 1.0)
    log_odds = SETTINGS.log_odds * (2 * skew - 1) + len(sample) / 2 * (misfit[1] - misfit[0])
    log_odds += adding.evidence.edf.sum() - multiplying.evidence.edf.sum()
    return multiplying if log_odds > 0 else adding


def _single_indices(
    fit: Fitted, regressions: Regressions, features: Features, noise: Noise
) -> tuple[SingleIndex, ...]:
    """Projection pursuit: each is sought in the residuals of a fit that has the ones before it."""
    sample, z, kinds = regressions.sample, features["bounded"][:, 0], (*fit.design.kinds, *SINGLE_INDEX)
    indices: list[SingleIndex] = []
    while len(indices) < SETTINGS.indices:
        if indices:
            fit = regressions.fit(kinds, features | index_features(indices, z), noise)
        response, precision = replace(fit.likelihood, noise=noise).working(sample, fit.predictor)
        curve = regressions.at_rows @ fit.design.collapsed(fit.evidence.mean)[0][0]
        weights = noise.counts(sample) * precision / precision.mean()
        others = fit.predictor - curve - sum(index.curve(z) for index in indices)
        expected = np.r_[features["one"], features["expected rank"], features["expected dose"]][:, 0]
        of_dose = curve - np.linalg.lstsq(expected.T, curve, rcond=None)[0] @ expected
        if (index := SingleIndex.find(z, others, response - fit.predictor, of_dose, weights)) is None:
            break
        indices.append(index)
    return tuple(indices)
