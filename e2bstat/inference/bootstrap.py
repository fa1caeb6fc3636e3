"""The Bayesian bootstrap (Rubin 1981). Every row keeps a positive weight, so no rare level drops out."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from e2bstat.balance.errors import BalanceError
from e2bstat.curves.regression import CurveFitError
from e2bstat.inputs.study import Study
from e2bstat.rows.blocks import Array, Block, MemoryRows
from e2bstat.rows.keys import row_keys
from e2bstat.rows.threads import threads_for_passes

MOST_FAILURES = 0.5  # as a share of the replicates


@dataclass(frozen=True)
class Bootstrap:
    """The parameters of each bootstrap replicate, and the number that failed."""

    params: Array  # (replicates that succeeded, k)
    failures: int


def resample(
    study: Study, statistic: Callable[[Study], Array], *, seed: int, replicates: int = 200, n_jobs: int = 1
) -> tuple[Array, int]:
    """The statistic on each replicate that succeeded, and how many failed."""
    from joblib import Parallel, delayed
    from tqdm import tqdm

    seeds = np.random.SeedSequence(seed).spawn(replicates)
    units = _units(study.rows.sample(len(study.rows)))
    tasks = (delayed(_replicate)(study, units, statistic, child) for child in seeds)
    jobs = Parallel(n_jobs, return_as="generator")(tasks)
    done = [value for value in tqdm(jobs, "Bootstrap", replicates, delay=2, leave=False) if value is not None]
    failures = replicates - len(done)
    message = f"{failures} of {replicates} bootstrap replicates could not be balanced or fitted"
    advice = "Merge rare levels, or use the default covariance."
    if failures > MOST_FAILURES * replicates or len(done) < 2:
        raise BalanceError(f"{message}. {advice}")
    if failures:
        warnings.warn(
            f"{message} and were left out, so the intervals may be too narrow. {advice}", stacklevel=5
        )
    return np.array(done), failures


def _units(whole: Block) -> Array:
    """Each row's resampling unit: itself or its cluster, numbered by value to ignore the row order."""
    order = np.lexsort((whole.sample_weights, row_keys(whole)))
    if whole.clusters is None:
        return np.argsort(order)
    _, first, codes = np.unique(whole.clusters[order], return_index=True, return_inverse=True)
    return np.argsort(np.argsort(first))[codes][np.argsort(order)]


def _replicate(
    study: Study, units: Array, statistic: Callable[[Study], Array], seed: np.random.SeedSequence
) -> Array | None:
    """The statistic under one exponential weight for each unit, or None if the fit fails."""
    from threadpoolctl import threadpool_limits

    whole = study.rows.sample(len(study.rows))
    draws = np.random.default_rng(seed).exponential(size=units.max() + 1)[units]
    survey_weights, supplied = whole.sample_weights * draws, whole.weights
    if len(supplied):
        supplied = supplied * draws / np.mean(supplied * draws)
    rows = MemoryRows(replace(whole, survey_weights=survey_weights / survey_weights.mean(), weights=supplied))
    try:
        # One thread each, because sums split over threads round differently.
        with threads_for_passes(), threadpool_limits(1):
            return statistic(replace(study, rows=rows, design=replace(study.design, weighted=True)))
    except (BalanceError, CurveFitError):
        return None
