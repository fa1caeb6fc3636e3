"""The built-in model of a second outcome, such as the risk by another horizon, on the terms of a first."""

from dataclasses import replace

import numpy as np

from e2bstat.outcome.builtin.noise import NoiseSize
from e2bstat.outcome.builtin.posterior import Posterior
from e2bstat.outcome.builtin.refit import refit
from e2bstat.outcome.builtin.regression import Fitted, Regressions
from e2bstat.outcome.builtin.settings import SETTINGS
from e2bstat.rows.blocks import Rows
from e2bstat.rows.keys import draw


def fit_again(rows: Rows, like: Posterior) -> tuple[Rows, Posterior]:
    """As `fit_builtin`. The model of the dose, the ridges, the trees and the link are not sought again."""
    large = draw(rows, SETTINGS.fitting_rows)
    features, sample = like.with_features(large.take(slice(SETTINGS.tuning_rows)))
    sample = replace(sample, expected_dose=features["expected rank"][0, 0])
    scores = like.model.linked(sample, sample.dose) - like.likelihood.level
    start, noise = Fitted(like.design, like.likelihood, like.evidence, scores, 1.0), like.likelihood.noise
    regressions = Regressions(sample, like.basis(sample.dose), like.design.doses)
    full = regressions.fit(like.design.kinds, features, noise, start)
    posterior = replace(like, design=full.design, likelihood=full.likelihood, evidence=full.evidence)
    if len(large) > len(sample):
        posterior = refit(posterior, large, full.unit)
    return rows.assign(posterior.with_own_curves), posterior
