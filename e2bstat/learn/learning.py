"""Setting up training: its responses, features, solver and loss."""

import numpy as np

from e2bstat.balance.plan import BalancePlan
from e2bstat.learn import split
from e2bstat.learn.density import DoseDensity
from e2bstat.learn.features import Features
from e2bstat.learn.isolation import own_settings
from e2bstat.learn.loss import CurveError
from e2bstat.learn.options import Training
from e2bstat.learn.responses import TrainingSample, from_posterior, from_prior, from_user
from e2bstat.learn.train import LogBaseWeights, train
from e2bstat.rows.blocks import Array


@own_settings()
def learn_base_weights(
    training: Training, training_sample: TrainingSample, plan: BalancePlan, density: DoseDensity, seed: int
) -> tuple[LogBaseWeights, Array]:
    """The trained function and its losses. The training rows have the plan's weights."""
    rng, sample = np.random.default_rng(seed), training_sample.sample
    if callable(training.responses):
        responses = from_user(training.responses, training_sample, rng)
    elif training.responses == "blind":
        responses = from_prior(training_sample, rng)
    else:
        responses = from_posterior(training_sample)
    matrix = plan.matrix(sample)
    weigh, across = split.on_all_rows(sample, matrix, plan.slack, plan.multipliers), None
    if training.split is not None:
        across = split.across_split(sample, matrix, plan.slack, training.split, rng)
    features = Features.fit(training, sample, training_sample.dose, training_sample.adjustment, density)
    return train(training, sample, features, weigh, across, CurveError(training_sample, responses), rng)
