"""Entropy balancing that starts from the stabilised weights, times any base weights of the user's."""

from dataclasses import replace

from e2bstat.balance.solve import solve_balance
from e2bstat.rows.blocks import Block
from e2bstat.weights import entropy
from e2bstat.weights.equations import Stacked
from e2bstat.weights.interface import Method, Task, Weighting
from e2bstat.weights.ipw import fit_dose_model


def weigh(task: Task) -> Weighting:
    """The weights, with the dose model's estimating equations stacked on those of balancing."""
    model = fit_dose_model(task.study, "entropy-sw")

    def start(block: Block) -> Block:
        return replace(block, log_base_weights=model.log_weights(block) + block.log_base)

    balanced = solve_balance(replace(task.study, rows=task.study.rows.assign(start)), task.balance)
    return Weighting(balanced.rows, Stacked.at(balanced.rows, model, balanced.equations), balanced)


METHOD = Method(
    weigh,
    "entropy balancing with stabilised base weights",
    "We weighted the observations by entropy balancing, from stabilised inverse probability weights.",
    balances=True,
    papers=(*entropy.METHOD.papers, "Robins et al., 2000"),
)
