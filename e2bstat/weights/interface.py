"""What a weighting method is given, what it returns, and what it declares about itself."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from e2bstat.balance.options import BalanceOptions
from e2bstat.balance.solve import Balanced
from e2bstat.curves.interface import Curve
from e2bstat.curves.projection import Absorbed
from e2bstat.inputs.study import Study
from e2bstat.learn.options import Training
from e2bstat.outcome.adjustment import Adjustment
from e2bstat.rows.blocks import Array, Rows
from e2bstat.rows.dose import Dose
from e2bstat.rows.outcome import Outcome
from e2bstat.weights.equations import WeightEquations


@dataclass(frozen=True)
class Task:
    """The inputs of a weighting method: all that is fixed before any weights are estimated."""

    study: Study
    outcome: Outcome
    dose: Dose
    curve: Curve
    balance: BalanceOptions
    training: Training | None
    doubly_robust: bool
    model_outcome: Callable[..., tuple[Rows, Adjustment]]  # `adjust`, which lacks only the rows
    seed: int
    adjustment: Adjustment | None = None  # an outcome model that the study's rows already carry
    weighting: "Weighting | None" = None  # if a fit of another outcome has found the weights already
    start: tuple[str, Array] | None = None  # and a curve to start from: see `WeightedRows`

    def on(self, study: Study) -> "Task":
        """For a study that may have fewer confounders."""
        return replace(self, study=study, balance=balance_for(study, self.balance, self.study))


def balance_for(study: Study, balance: BalanceOptions, whole: Study | None = None) -> BalanceOptions:
    """Without the tolerances of confounders that the study lacks.

    Names that the `whole` study lacks too are kept, so that balancing refuses them.
    """
    if not isinstance(balance.tolerance, Mapping):
        return balance
    gone = (set(balance.tolerance) if whole is None else _names(whole)) - _names(study)
    tolerance = {name: limit for name, limit in balance.tolerance.items() if name not in gone}
    return replace(balance, tolerance=tolerance)


def _names(study: Study) -> set[str | None]:
    labels = study.labels
    return {*labels.columns, *(name for term in labels.terms for name in (term.name, term.reference))}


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

    rows: Rows  # with their weights
    equations: WeightEquations | None = None  # None when the covariance holds the weights fixed
    balanced: Balanced | None = None  # from the methods that solve for balance
    trained: Trained | None = None
    adjustment: Adjustment | None = None  # from a method that fitted the outcome model for its own ends
    within: Study | None = None  # what was balanced, with the weights, if that was a projection of the study
    absorbed: Absorbed | None = None


@dataclass(frozen=True)
class Method:
    """The rest of the package reads these properties, and never a method's name."""

    weigh: Callable[[Task], Weighting]
    title: str  # as it stands inside a sentence
    sentence: str  # for the methods paragraph
    adjusts: bool = True  # it works its weights out from the confounders
    balances: bool = False  # it solves the constraints, and so takes their options and base weights
    trains: bool = False  # it learns against an outcome model, and gives a point mass its own estimate
    random: bool = False  # its weights depend on the seed
    supplied: bool = False  # the weights are the user's, and the method has no name to be asked for by
    papers: tuple[str, ...] = ()  # cited after its sentence; summaries/papers.py has their references
