"""Side-by-side timing, and the peer that the solver is timed against."""

import math
import time
from collections.abc import Callable
from typing import Any

import numpy as np


def side_by_side(
    *jobs: Callable[[], Any],
    rounds: int = 3,
    seconds: float = 0.1,
    clock: Callable[[], float] = time.process_time,
) -> list[float]:
    """The best time of each job. They take turns, each repeating for about `seconds` in each round.

    The default clock counts this process's CPU time, which other load disturbs least. Pass
    `time.perf_counter` for threads and subprocesses.
    """
    best = [math.inf] * len(jobs)
    for _ in range(rounds):
        for index, job in enumerate(jobs):
            spent = 0.0
            while spent < seconds:
                start = clock()
                job()
                elapsed = clock() - start
                best[index], spent = min(best[index], elapsed), spent + elapsed
    return best


def peer_weights(dose: np.ndarray, features: np.ndarray) -> np.ndarray:
    """Entropy weights of mean one from `empirical-calibration`, starting from raw arrays."""
    import empirical_calibration as ec

    x = (features - features.mean(axis=0)) / features.std(axis=0)
    a = ((dose - dose.mean()) / dose.std())[:, None]
    moments = np.hstack([x, a, a * x])
    weights, _ = ec.calibrate(
        moments,
        np.zeros((1, moments.shape[1])),
        baseline_weights=np.full(len(a), 1 / len(a)),
        objective=ec.Objective.ENTROPY,
    )
    return weights * len(a)


def confounded(rows: int, columns: int, kind: str = "normal", seed: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """A dose and confounders. Their multiple correlation is 0.45, or 0.7 for the kind "strong"."""
    random = np.random.default_rng(seed)
    x = random.standard_normal((rows, columns))
    if kind == "skewed":
        x = np.exp(x)
    elif kind == "dummies":
        x = (x > np.linspace(0, 1.9, columns)).astype(float)
    score = x @ (1 / x.std(axis=0))
    correlation = 0.7 if kind == "strong" else 0.45
    dose = correlation * (score - score.mean()) / score.std()
    dose += math.sqrt(1 - correlation**2) * random.standard_normal(rows)
    if kind == "sorted":
        order = np.argsort(dose)
        return dose[order], x[order]
    return dose, {"fortran": np.asfortranarray, "float32": np.float32}.get(kind, np.asarray)(x)
