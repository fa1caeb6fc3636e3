"""Setting up training: its responses, features, solver and loss."""

import numpy as np

from e2bstat.balance.plan import BalancePlan
from e2bstat.learn import split
from e2bstat.learn.density import DoseDensity
from e2bstat.learn.features import Features
from e2bstat.learn.isolation import own_settings
from e2bstat.learn.loss import CurveError
from e2bstat.learn.options import Training
from e2bstat.learn.responses import Rehearsal, from_posterior, from_prior, from_user
from e2bstat.learn.train import LogBaseWeights, train
from e2bstat.rows.blocks import Array


@own_settings()
def learn_base_weights(
    training: Training, rehearsal: Rehearsal, plan: BalancePlan, density: DoseDensity, seed: int
) -> tuple[LogBaseWeights, Array]:
    """The trained function and its losses. The rehearsal's rows have the plan's weights."""
    rng, sample = np.random.default_rng(seed), rehearsal.sample
    if callable(training.responses):
        responses = from_user(training.responses, rehearsal, rng)
    elif training.responses == "blind":
        responses = from_prior(rehearsal, rng)
    else:
        responses = from_posterior(rehearsal)
    matrix = plan.matrix(sample)
    weigh, across = split.on_all_rows(sample, matrix, plan.slack, plan.multipliers), None
    if training.split is not None:
        across = split.across_split(sample, matrix, plan.slack, training.split, rng)
    features = Features.fit(training, sample, rehearsal.dose, rehearsal.adjustment, density)
    return train(training, sample, features, weigh, across, CurveError(rehearsal, responses), rng)
