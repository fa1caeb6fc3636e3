"""End-to-end training: gradient steps on the curve's error, through the solver, to the network."""

import copy
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch
from torch.optim.adam import adam
from tqdm import tqdm

from e2bstat.balance.errors import BalanceError
from e2bstat.balance.plan import BalancePlan
from e2bstat.learn.density import DoseDensity
from e2bstat.learn.features import Features
from e2bstat.learn.isolation import UsingGenerator, isolated_settings
from e2bstat.learn.loss import CurveError
from e2bstat.learn.network import Network
from e2bstat.learn.options import Training
from e2bstat.learn.responses import TrainingSample, from_posterior, from_prior, from_user
from e2bstat.learn.settings import SETTINGS
from e2bstat.learn.split import Weigher, across_split, on_all_rows
from e2bstat.rows.blocks import Array, Block

Loss = Callable[[], torch.Tensor]
_VALIDATE_EVERY = 5  # steps


@dataclass(frozen=True)
class LogBaseWeights:
    """The trained network, as a function from a block of rows to their log base weights."""

    features: Features
    network: torch.nn.Module

    def __call__(self, block: Block) -> Array:
        with isolated_settings(), torch.no_grad():
            return _forward(self.network, self.features(block)).numpy()


@isolated_settings()
def learn_base_weights(
    training: Training, training_sample: TrainingSample, plan: BalancePlan, density: DoseDensity, seed: int
) -> tuple[LogBaseWeights, Array]:
    """The trained network, and the loss before each step and after the last.

    The training rows have the plan's weights.
    """
    rng, sample = np.random.default_rng(seed), training_sample.sample
    if callable(training.responses):
        responses = from_user(training.responses, training_sample, rng)
    elif training.responses == "blind":
        responses = from_prior(training_sample, rng)
    else:
        responses = from_posterior(training_sample)
    matrix = plan.matrix(sample)
    weigh_all = weigh_training = on_all_rows(sample, matrix, plan.slack, plan.multipliers)
    if training.split is not None:
        weigh_training = across_split(sample, matrix, plan.slack, training.split, rng)
    features = Features.fit(training, training_sample, density)
    error, inputs = CurveError(training_sample, responses), features(sample)
    offset = torch.from_numpy(np.log(sample.sample_weights) + sample.log_base)
    generator = torch.Generator().manual_seed(int(rng.integers(2**63)))
    if training.network is None:
        network = Network(inputs.shape[1], generator)
    else:
        network, inputs = copy.deepcopy(training.network).cpu(), inputs.contiguous()

    def loss(weigh: Weigher, batch: int | None) -> torch.Tensor:
        # The user's network may have dropout. Ours draws nothing, and is faster without the context.
        with nullcontext() if training.network is None else UsingGenerator(generator):
            log_base_weights = offset + _forward(network, inputs)
        weights = weigh(log_base_weights)
        return error.expected(weights) if batch is None else error.sampled(weights, batch, rng)

    validation = None if training.batch is None and training.split is None else partial(loss, weigh_all, None)
    losses = _descend(network.train(), partial(loss, weigh_training, training.batch), validation, training)
    return LogBaseWeights(features, network.eval()), losses


def _descend(network: torch.nn.Module, loss: Loss, validation: Loss | None, training: Training) -> Array:
    """Run Adam, restore the step with the least `validation` loss (or else `loss`), and return the losses.

    The error on part of the rows can go on falling while that of the final weights, on all of them, rises.
    """
    steps, losses = training.steps or 0, [float((value := loss()).detach())]
    parameters = [parameter for parameter in network.parameters() if parameter.requires_grad]
    step = _adam(parameters)

    @torch.no_grad()
    def checkpoint() -> tuple[float, list[torch.Tensor]]:
        score = losses[-1] if validation is None else float(validation())
        return score, [parameter.clone() for parameter in parameters]

    best = checkpoint()
    for taken in tqdm(range(steps), "Training", delay=2, leave=False):
        # The log makes an exact loss free of units. It would bias a sampled one, which is scaled instead.
        objective = value.log() if training.batch is None else value / losses[0]
        # The rate decays, so that the curve does not depend on the step at which training stops.
        rate = training.learning_rate * (1 - (taken / steps) ** 2)
        step(torch.autograd.grad(objective, parameters, materialize_grads=True), rate)
        try:
            value = loss()
            if not torch.isfinite(value):
                break
            losses.append(float(value.detach()))
            if validation is None or (steps - 1 - taken) % _VALIDATE_EVERY == 0:
                best = min(best, checkpoint(), key=lambda saved: saved[0])
        except BalanceError:
            break  # The step went too far for the solver; an earlier one is kept.
    with torch.no_grad():
        for parameter, kept in zip(parameters, best[1], strict=True):
            parameter.copy_(kept)
    return np.array(losses)


def _adam(parameters: list[Any]) -> Callable[[Sequence[torch.Tensor], float], None]:
    """A step of torch's functional Adam. The class would import the compiler, which can outlast a fit."""
    for parameter in parameters:  # The fused step pairs elements by their place in memory.
        parameter.data = parameter.data.contiguous()
    means, squares = ([torch.zeros_like(parameter) for parameter in parameters] for _ in range(2))
    counts = [torch.zeros((), dtype=torch.float32) for _ in parameters]
    update = partial(adam, beta1=0.8, beta2=0.95, eps=SETTINGS.adam_epsilon, weight_decay=0, fused=True)

    @torch.no_grad()
    def step(gradients: Sequence[torch.Tensor], rate: float) -> None:
        gradients = [gradient.contiguous() for gradient in gradients]
        update(parameters, gradients, means, squares, [], counts, lr=rate, amsgrad=False, maximize=False)

    return step


def _forward(network: torch.nn.Module, inputs: torch.Tensor) -> torch.Tensor:
    """(n,): the network's output in double precision. One that does not fit the features is refused."""
    try:
        output = network(inputs.to(next(network.parameters()).dtype))
    except RuntimeError as error:
        raise ValueError(f"network cannot take features of shape {tuple(inputs.shape)}: {error}") from error
    if output.shape not in ((len(inputs),), (len(inputs), 1)):
        raise ValueError(
            f"network must map features of shape {tuple(inputs.shape)} to one value a row, not to shape "
            f"{tuple(output.shape)}."
        )
    return output.reshape(-1).double()
