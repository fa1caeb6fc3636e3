"""Simulated data with a known dose-response curve, so that examples need no download."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import expit

from e2bstat.rows.blocks import Array

_REGIONS = np.array(["east", "north", "south", "west"])
_REGION_SHARES = np.array([0.35, 0.25, 0.25, 0.15])
_REGION_ON_DOSE = np.array([0.0, 0.3, -0.3, 0.2])
_REGION_ON_OUTCOME = np.array([0.0, 1.0, -1.0, 0.5])
_CLINICS = 50


def simulate(rows: int = 1000, seed: int = 0) -> pd.DataFrame:
    """Simulate an observational study whose true curve is `true_curve`.

    Age, income, sex and region drive both the dose and the outcome, age and income nonlinearly.

    Parameters
    ----------
    rows : int
        The number of people.
    seed : int
        One seed gives one data set.

    Returns
    -------
    pandas.DataFrame of shape (rows, 9)
        ``outcome``, the binary outcome ``event``, ``dose`` (mostly between 2 and 8), the confounders
        ``age``, ``income`` (in thousands), ``female`` and ``region``, the cluster ``clinic``, and
        ``survey_weight``. Clinics and survey weights are drawn independently of the rest.

    Examples
    --------
    >>> from e2bstat import datasets
    >>> datasets.simulate(rows=500).shape
    (500, 9)
    """
    if isinstance(rows, bool) or not isinstance(rows, int | np.integer) or rows < 1:
        raise ValueError(f"rows must be a positive whole number, not {rows!r}.")
    rng = np.random.default_rng(seed)
    age = rng.uniform(-np.sqrt(3), np.sqrt(3), rows)
    log_income = rng.standard_normal(rows)
    female = rng.integers(2, size=rows)
    region = rng.choice(len(_REGIONS), rows, p=_REGION_SHARES)
    # The confounding has mean zero in the population, so the mean outcome at a dose is the true curve.
    age_squared = age**2 - 1
    shift = 0.4 * age + 0.25 * age_squared + 0.35 * log_income - 0.4 * (female - 0.5)
    dose = 5 + (shift + _REGION_ON_DOSE[region]) + 1.3 * rng.standard_normal(rows)
    confounding = (
        1.5 * age
        + 1.2 * age_squared
        + 2 * np.tanh(log_income)
        - (female - 0.5)
        + _REGION_ON_OUTCOME[region]
        - _REGION_SHARES @ _REGION_ON_OUTCOME
    )
    expected = true_curve(dose) + confounding
    return pd.DataFrame(
        {
            "outcome": expected + 1.5 * rng.standard_normal(rows),
            "event": rng.binomial(1, expit((expected - 14) / 3)),
            "dose": dose,
            "age": np.round(50 + 12 * age, 1),
            "income": np.round(45 * np.exp(0.4 * log_income), 1),
            "female": female,
            "region": _REGIONS[region],
            "clinic": rng.integers(1, _CLINICS + 1, size=rows),
            "survey_weight": np.round(rng.uniform(0.5, 2.0, rows), 2),
        }
    )


def true_curve(doses: ArrayLike) -> Array:
    """The mean of ``outcome`` in `simulate`, had everyone received each of the doses.

    Parameters
    ----------
    doses : array_like of shape (k,)

    Returns
    -------
    numpy.ndarray of shape (k,)

    Examples
    --------
    >>> from e2bstat import datasets
    >>> datasets.true_curve([3, 5, 7]).round(2).tolist()
    [10.72, 13.0, 15.28]
    """
    return 10 + 6 * expit(np.asarray(doses, dtype=float) - 5)
