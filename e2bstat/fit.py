"""What the steps of a dose-response fit hand to each other, and to the results."""

from dataclasses import dataclass
from typing import Any

from e2bstat.core.adjustment import Adjustment
from e2bstat.core.curves.interface import Curve
from e2bstat.core.doses import Doses
from e2bstat.core.estimate import CurveEstimate
from e2bstat.core.rows import Array, Rows
from e2bstat.core.variance import WeightEquations
from e2bstat.options import FitOptions
from e2bstat.study import Study


@dataclass(frozen=True)
class Plan:
    """What is settled before any weights are found."""

    doses: Doses
    curve: Curve


@dataclass(frozen=True)
class Trained:
    """The log-base-weight network, and its inputs and output on the rows that trained it."""

    network: Any  # a torch module; None in a loaded result
    losses: Array
    log_base_weights: Array
    log_density: Array  # of the dose
    log_conditional_density: Array  # of the dose given the confounders


@dataclass(frozen=True)
class Weighting:
    """What a weighting method returns."""

    rows: Rows  # with the column "weights"
    equations: WeightEquations | None = None  # None when the covariance holds the weights fixed
    balanced: Any = None  # the solver's Balanced, for the methods that solve for balance
    trained: Trained | None = None
    adjustment: Adjustment | None = None  # from a method that fitted the pilot for its own ends


@dataclass(frozen=True)
class Bootstrap:
    params: Array  # (replicates that succeeded, k)
    failures: int


@dataclass(frozen=True)
class Fit:
    study: Study
    options: FitOptions
    weighting: Weighting
    curve: CurveEstimate
    param_names: tuple[str, ...]
    bootstrap: Bootstrap | None = None
