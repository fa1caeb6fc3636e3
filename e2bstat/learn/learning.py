"""Setting up training: its rows, responses, features, solver and loss."""

import numpy as np

from e2bstat.core.adjustment import Adjustment
from e2bstat.core.curves.interface import Curve
from e2bstat.core.density import DoseDensity
from e2bstat.core.pilot.fit import REFIT_ROWS
from e2bstat.core.rows import Array, Block, MemoryRows, Rows
from e2bstat.core.training import Training
from e2bstat.learn import responses as sources
from e2bstat.learn import split
from e2bstat.learn.loss import CurveError
from e2bstat.learn.network import Features
from e2bstat.learn.train import LogBaseWeights, train

TRAINING_ROWS = 5_000


def training_rows(rows: Rows, adjustment: Adjustment, constraints: int, seed: int) -> Block:
    return MemoryRows(adjustment.searched).sample(max(TRAINING_ROWS, 20 * constraints), seed)


def learn_base_weights(
    training: Training,
    sample: Block,
    *,
    constraints: tuple[Array, Array, Array],
    curve: Curve,
    adjustment: Adjustment,
    density: DoseDensity,
    rows: int,
    seed: int,
) -> tuple[LogBaseWeights, Array]:
    """Train on a `sample` of the `rows`. `constraints` is its moments, their slack, and λ before training."""
    rng = np.random.default_rng(seed)
    pilot = adjustment.pilot
    doses = pilot.factors.doses
    sample = sample.with_columns(weights=sample["weights"] / sample["weights"].mean())
    if callable(training.responses):
        responses = sources.from_user(sample, training.responses, doses, rng)
    elif training.responses == "blind":
        responses = sources.from_prior(sample, adjustment, doses, rng)
    else:
        responses = sources.from_pilot(sample, adjustment, doses, min(rows, REFIT_ROWS))
    smoother = sources.training_smoother(curve, sample, responses)
    error = CurveError(sample, curve, smoother, doses.grid, responses, pilot.shared)
    if training.split is None:
        weigh = split.on_all_rows(sample, *constraints, whole=len(sample) == rows)
    else:
        weigh = split.across_split(sample, *constraints[:2], training.split, rng)
    return train(training, sample, Features.fit(training, sample, pilot, density), weigh, error, rng)
