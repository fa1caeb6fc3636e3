"""Permutation weighting (Arbour et al. 2021): a classifier tells observed rows from ones of shuffled dose.

Its odds of "shuffled" estimate f(a) f(x) / f(a, x), the stabilised weight. The classifier is a ridge
logistic regression whose penalty is chosen by cross-validation.
"""

from collections.abc import Sequence

import numpy as np
from scipy.special import expit, log_expit

from e2bstat.rows.blocks import Array, Block
from e2bstat.rows.keys import draw
from e2bstat.weights.equations import tilt
from e2bstat.weights.interface import Method, Task, Weighting
from e2bstat.weights.ipw import NormalDose, fit_dose_model, refuse_base_weights

_SHUFFLES = 4
_FOLDS = 3
_MAX_ROWS = 20_000
_MAX_CELLS = 1_000_000  # training rows times confounders
_INVERSE_PENALTIES = (1e-4, 1e-3, 1e-2, 1e-1, 1.0)
_BOUND = 4.0  # Inputs level off this many standard deviations out, so that the odds cannot explode.

Examples = tuple[Array, Array, Array]  # features, labels (1 if shuffled and −1 if observed), and weights


def weigh(task: Task) -> Weighting:
    """The classifier's odds. It is fitted on a bounded sample."""
    refuse_base_weights(task.study, "permutation")
    model = fit_dose_model(task.study, "permutation")
    sample = draw(task.study.rows, min(_MAX_ROWS, _MAX_CELLS // (len(model.coefficients) + 1)))
    if len(sample) < 2 * _FOLDS:
        raise ValueError(f"method='permutation' needs {2 * _FOLDS} rows, and has {len(sample)}. Use 'ipw'.")
    rng = np.random.default_rng(task.seed)
    parts = np.array_split(rng.permutation(len(sample)), _FOLDS)
    folds = [_examples(model, sample.take(part), rng) for part in parts]
    losses = sum(_held_out_losses(folds, held) for held in range(_FOLDS))
    (slopes,) = _classifiers(folds, [_INVERSE_PENALTIES[np.argmin(losses)]])
    rows = tilt(task.study.rows, lambda block: _features(model, *model.standardise(block)) @ slopes)
    return Weighting(rows)


def _features(model: NormalDose, dose: Array, confounders: Array) -> Array:
    """Products of the dose with the confounders, and a full quadratic in the dose and its prediction."""
    predicted = confounders @ model.coefficients / max(np.linalg.norm(model.coefficients), 1e-12)
    a, m, x = (_BOUND * np.tanh(values / _BOUND) for values in (dose, predicted, confounders))
    # The few leading features are scaled up, so that the penalty falls mostly on the many others.
    leading = 10 * np.column_stack([np.ones(len(a)), a, m, a * a, a * m, m * m])
    return np.hstack([leading, x, x * a[:, None], x * x * a[:, None] / 2])


def _examples(model: NormalDose, block: Block, rng: np.random.Generator) -> Examples:
    """One fold's observed and shuffled rows. Doses are shuffled within it, so that folds stay disjoint."""
    dose, confounders = model.standardise(block)
    weights = block.sample_weights
    orders = [rng.permutation(len(block)) for _ in range(_SHUFFLES)]
    paired = np.concatenate([weights * weights[order] for order in orders])
    doses = [dose, *(dose[order] for order in orders)]
    features = np.vstack([_features(model, values, confounders) for values in doses])
    labels = np.where(np.arange(len(features)) < len(block), -1, 1)
    return features, labels, np.concatenate([weights, paired * weights.sum() / paired.sum()])


def _classifiers(folds: list[Examples], inverse_penalties: Sequence[float]) -> list[Array]:
    """The slopes of the log odds under each penalty. Stopping early is only more shrinkage."""
    from scipy.optimize import minimize

    features, labels, weights = (np.concatenate(parts) for parts in zip(*folds, strict=True))
    total = weights.sum()

    def loss(slopes: Array, inverse_penalty: float) -> tuple[float, Array]:
        margins, ridge = labels * (features @ slopes), slopes / inverse_penalty
        value = slopes @ ridge / 2 - weights @ log_expit(margins)
        return value / total, (ridge - (weights * labels * expit(-margins)) @ features) / total

    path, options = [np.zeros(features.shape[1])], {"maxiter": 200, "gtol": 1e-4, "ftol": 0}
    for inverse in inverse_penalties:
        path.append(minimize(loss, path[-1], (inverse,), "L-BFGS-B", jac=True, options=options).x)
    return path[1:]


def _held_out_losses(folds: list[Examples], held: int) -> Array:
    """The logistic loss on fold `held` under each penalty, when the other folds are fitted."""
    features, labels, weights = folds[held]
    slopes = np.column_stack(_classifiers(folds[:held] + folds[held + 1 :], _INVERSE_PENALTIES))
    return -weights @ log_expit(labels[:, None] * (features @ slopes))


METHOD = Method(
    weigh,
    "permutation weighting",
    "We used permutation weighting, in which a weight is a classifier's odds that the dose was permuted.",
    random=True,
    papers=("Arbour et al., 2021",),
)
