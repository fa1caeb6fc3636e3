"""Weights that the user brought, as an array or a fitted balance."""

from dataclasses import replace

import numpy as np

from e2bstat.balance.solve import Balanced
from e2bstat.inputs.study import Study
from e2bstat.rows.blocks import Array, Block
from e2bstat.weights.interface import Method, Task, Weighting


def weigh(task: Task) -> Weighting:
    """The rows already carry the weights."""
    return Weighting(task.study.rows)


def times_sample_weights(study: Study) -> Study:
    """The study with the user's weights multiplied by its sampling weights, and scaled to mean one."""
    (total,) = study.rows.sum(lambda block: (block.weights @ block.sample_weights,))
    mean = total / len(study.rows)
    if not mean > 0:
        raise ValueError("No row has a positive weight in both method and sample_weights.")

    def multiplied(block: Block) -> Block:
        return replace(block, weights=block.weights * block.sample_weights / mean)

    return replace(study, rows=study.rows.assign(multiplied))


def is_entropy_balance(study: Study, balanced: Balanced) -> bool:
    """Whether these are the entropy weights of the study's own rows. Those of another dose are refused."""
    if not study.in_memory or len(balanced.rows) != len(study.rows):
        return False
    ours, theirs = (rows.sample(len(rows)) for rows in (study.rows, balanced.rows))
    require_same_dose(study.labels.dose, ours.dose, theirs.dose)
    _require_same_order(_columns(study, ours), _columns(balanced.problem.study, theirs))
    pairs = (ours.dose, theirs.dose), (ours.confounders, theirs.confounders)
    same_design = np.allclose(ours.sample_weights, theirs.sample_weights, 1e-12, 0)
    return same_design and theirs.log_base_weights is None and all(np.array_equal(*pair) for pair in pairs)


def require_same_dose(name: str, ours: Array, theirs: Array) -> None:
    """Raise unless the dose that was balanced, `theirs`, is a monotone function of `ours`."""
    if len(ours) == len(theirs) and not np.isnan(theirs).any():
        steps = np.diff(theirs[np.argsort(ours)])
        if np.all(steps >= 0) or np.all(steps <= 0):
            return
    raise ValueError(
        f"method is a balance for another dose than {name}, or for other rows, or for rows in another order. "
        "Fit it on the same data."
    )


def _columns(study: Study, block: Block) -> dict[str, Array]:
    """The confounders by name."""
    return dict(zip(study.labels.columns, block.confounders.T, strict=True))


def _require_same_order(ours: dict[str, Array], theirs: dict[str, Array]) -> None:
    """Raise if a confounder's values have been permuted, which tied doses would not reveal."""
    for name in sorted(ours.keys() & theirs.keys()):
        mine, other = ours[name], theirs[name]
        if not np.array_equal(mine, other) and np.array_equal(np.sort(mine), np.sort(other)):
            raise ValueError(
                f"method is a balance for rows in another order, as {name} shows. Fit it on the same data."
            )


METHOD = Method(
    weigh,
    "weights supplied by the user",
    "We applied balancing weights that had been computed separately.",
    adjusts=False,
    supplied=True,
)
