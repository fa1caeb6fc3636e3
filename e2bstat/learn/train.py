"""End-to-end training: gradient steps on the curve's error, through the solver, to the network."""

import copy
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from operator import itemgetter
from typing import Any

import numpy as np
import torch
from torch.optim.adam import adam
from tqdm import tqdm

from e2bstat.balance.errors import BalanceError
from e2bstat.learn.features import Features
from e2bstat.learn.isolation import DrawsFrom, own_settings
from e2bstat.learn.loss import CurveError
from e2bstat.learn.network import Network
from e2bstat.learn.options import Training
from e2bstat.learn.settings import SETTINGS
from e2bstat.learn.split import Weigher
from e2bstat.rows.blocks import Array, Block

Loss = Callable[[], torch.Tensor]
_JUDGED_EVERY = 5  # steps


@dataclass(frozen=True)
class LogBaseWeights:
    """The trained function of a row."""

    features: Features
    network: torch.nn.Module

    def __call__(self, block: Block) -> Array:
        with own_settings(), torch.no_grad():
            return _output(self.network, self.features(block)).numpy()


@own_settings()
def train(
    training: Training,
    sample: Block,
    features: Features,
    weigh: Weigher,
    across: Weigher | None,
    error: CurveError,
    rng: np.random.Generator,
) -> tuple[LogBaseWeights, Array]:
    """The trained network, and the loss before each step and after the last.

    `weigh` balances all the rows. With a split, the steps follow the weights that come `across` it.
    """
    inputs = features(sample)
    given = torch.from_numpy(np.log(sample.sample_weights) + sample.log_base)
    generator = torch.Generator().manual_seed(int(rng.integers(2**63)))
    network: torch.nn.Module
    draws: AbstractContextManager[Any]
    if training.network is None:
        network, draws = Network(inputs.shape[1], generator), nullcontext()
    else:
        network, draws = copy.deepcopy(training.network).cpu(), DrawsFrom(generator)
        inputs = inputs.contiguous()

    def log_base_weights() -> torch.Tensor:
        with draws:
            return given + _output(network, inputs)

    def exact() -> torch.Tensor:
        return error.expected(weigh(log_base_weights()))

    def sampled() -> torch.Tensor:
        weights = (across or weigh)(log_base_weights())
        return (
            error.expected(weights) if training.batch is None else error.sampled(weights, training.batch, rng)
        )

    is_exact = training.batch is None and across is None
    losses = _descend(network.train(), exact if is_exact else sampled, None if is_exact else exact, training)
    return LogBaseWeights(features, network.eval()), losses


def _descend(network: torch.nn.Module, loss: Loss, judge: Loss | None, training: Training) -> Array:
    """Leaves the network at its best step, as the `judge` has it, or else the loss.

    The error on part of the rows can go on falling while that of the final weights, on all of them, rises.
    """
    steps, losses = training.steps or 0, [float((value := loss()).detach())]
    parameters = [parameter for parameter in network.parameters() if parameter.requires_grad]
    step = _adam(parameters)

    @torch.no_grad()
    def standing() -> tuple[float, list[torch.Tensor]]:
        return losses[-1] if judge is None else float(judge()), [each.clone() for each in parameters]

    best = standing()
    for taken in tqdm(range(steps), "Training", delay=2, leave=False):
        # The log makes an exact loss free of units. It would bias a sampled one, which is scaled instead.
        objective = value.log() if training.batch is None else value / losses[0]
        # Steps of one size would keep the network moving, and the curve would hang on where it stopped.
        rate = training.learning_rate * (1 - (taken / steps) ** 2)
        step(torch.autograd.grad(objective, parameters, materialize_grads=True), rate)
        try:
            value = loss()
            if not torch.isfinite(value):
                break
            losses.append(float(value.detach()))
            if judge is None or (steps - 1 - taken) % _JUDGED_EVERY == 0:
                best = min(best, standing(), key=itemgetter(0))
        except BalanceError:
            break  # The step went too far for the solver; an earlier one is kept.
    with torch.no_grad():
        for parameter, kept in zip(parameters, best[1], strict=True):
            parameter.copy_(kept)
    return np.array(losses)


def _adam(parameters: list[Any]) -> Callable[[Sequence[torch.Tensor], float], None]:
    """torch's functional Adam. The class would import the compiler, which takes longer than many fits."""
    for parameter in parameters:  # The fused step pairs elements by their place in memory.
        parameter.data = parameter.data.contiguous()
    means, squares = ([torch.zeros_like(parameter) for parameter in parameters] for _ in range(2))
    counts = [torch.zeros((), dtype=torch.float32) for _ in parameters]
    settings: Any = {
        "beta1": 0.8,
        "beta2": 0.95,
        "eps": SETTINGS.damping,
        "weight_decay": 0,
        "amsgrad": False,
        "maximize": False,
    }

    @torch.no_grad()
    def step(gradients: Sequence[torch.Tensor], rate: float) -> None:
        adam(
            parameters,
            [g.contiguous() for g in gradients],
            means,
            squares,
            [],
            counts,
            fused=True,
            lr=rate,
            **settings,
        )

    return step


def _output(network: torch.nn.Module, inputs: torch.Tensor) -> torch.Tensor:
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
