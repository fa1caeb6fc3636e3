"""The diagnostics of one set of weights: computed from the rows on first use, or loaded from a record."""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from itertools import compress
from typing import Any

import numpy as np

from e2bstat.balance.solve import Balanced
from e2bstat.balance.table import BalanceTable, tabulate
from e2bstat.balance.theorem2 import multiplier_covariance, weight_errors
from e2bstat.inputs.study import Study
from e2bstat.results.rare_levels import WITHHELD, RareLevels, find_rare_levels
from e2bstat.rows.blocks import Array, Rows
from e2bstat.rows.profile import DoseProfile, describe_doses, dose_range
from e2bstat.summaries.balance import REPORTED_QUANTILES, WeightsInfo


@dataclass(frozen=True)
class Multipliers:
    """The Lagrange multipliers of the balance constraints."""

    names: tuple[str, ...]
    values: Array


@dataclass(frozen=True)
class SavedBalance:
    """The diagnostics as they are saved. Those of the multipliers are None unless the weights balance."""

    about: WeightsInfo
    ess: float
    table: BalanceTable
    profile: DoseProfile
    multipliers: Multipliers | None
    covariance: Array | None
    weights: Array | None
    weights_se: Array | None
    middle_weights: Array | None  # the 5%, 50% and 95% quantiles; None if the rows were not in memory
    rare: RareLevels = RareLevels()  # the rare levels whose figures have not yet been withheld

    @property
    def holds_rows(self) -> bool:
        return self.weights is not None

    def stored(self, rows: bool) -> "SavedBalance":
        """What a record holds. Without the rows, it also lacks the figures of rare levels."""
        if rows and self.holds_rows:
            return self
        return replace(self._without_rare_levels(), weights=None, weights_se=None)

    def _without_rare_levels(self) -> "SavedBalance":
        if not self.rare.features:
            return self
        multipliers, covariance = self.multipliers, self.covariance
        if multipliers is not None and covariance is not None:
            kept = ~self.rare.involves(multipliers.names)
            multipliers = Multipliers(tuple(compress(multipliers.names, kept)), multipliers.values[kept])
            covariance = covariance[np.ix_(kept, kept)]
        return replace(
            self,
            about=replace(self.about, notes=(*self.rare.redacted(self.about.notes), WITHHELD)),
            table=self.rare.withheld(self.table),
            multipliers=multipliers,
            covariance=covariance,
            rare=RareLevels(),
        )

    def copy_weights(self) -> Array | None:
        return None if self.weights is None else self.weights.copy()


class BalanceDiagnostics:
    """The fields of `SavedBalance`, each computed from the weighted rows on first use."""

    def __init__(self, study: Study, rows: Rows, balanced: Balanced | None, given: Study) -> None:
        self.study, self.rows, self.balanced = study, rows, balanced
        self.given = given  # the study before any fixed effects were taken out of its columns

    @cached_property
    def about(self) -> WeightsInfo:
        study, design = self.study, self.study.design
        notes = (*study.notes, *(() if self.balanced is None else self.balanced.notes))
        counts = len(self.rows), study.rows_dropped, dict(study.missing), design.clusters
        df = None if design.survey is None else design.df
        return WeightsInfo(study.labels.dose, *counts, notes, design.wording, df, design.two_way or ())

    @cached_property
    def ess(self) -> float:
        total, squares = self.rows.sum(
            lambda block: (block.weights.sum(), block.weights @ block.per_time(block.weights))
        )
        return float(total**2 / squares)

    @cached_property
    def table(self) -> BalanceTable:
        self.study.require_unchanged()
        return tabulate(self.study, self.rows, self.balanced)

    @cached_property
    def rare(self) -> RareLevels:
        if (balanced := self.balanced) is None:
            return find_rare_levels(self.given, (), interactions=False)
        return find_rare_levels(self.given, balanced.relaxations, interactions=balanced.options.interactions)

    @cached_property
    def profile(self) -> DoseProfile:
        point_mass = None if self.balanced is None else self.balanced.point_mass
        return describe_doses(self.rows, dose_range(self.rows), point_mass, None)

    @cached_property
    def multipliers(self) -> Multipliers | None:
        if self.balanced is None:
            return None
        return Multipliers(tuple(self.balanced.problem.constraint_names()), self.balanced.multipliers)

    @cached_property
    def covariance(self) -> Array | None:
        if (balanced := self.balanced) is None:
            return None
        self.study.require_unchanged()
        design = self.study.design
        return multiplier_covariance(balanced.rows, balanced.equations, balanced.multipliers, design)

    @cached_property
    def weights(self) -> Any:
        return self.copy_weights()

    @cached_property
    def middle_weights(self) -> Array | None:
        return np.quantile(self.weights, REPORTED_QUANTILES) if self.holds_rows else None

    def copy_weights(self) -> Any:
        """A fresh array of the weights. A rate's exclude the time at risk, and multiply it and the events."""
        mean = self._mean_weight
        return self.rows.collect(lambda block: block.per_time(block.weights) / mean, "weights")

    @cached_property
    def _mean_weight(self) -> float:
        if "exposure" not in self.study.roles:
            return 1.0
        return self.rows.sum(lambda block: (block.per_time(block.weights).sum(),))[0] / len(self.rows)

    @cached_property
    def weights_se(self) -> Any:
        if (balanced := self.balanced) is None:
            return None
        self.study.require_unchanged()
        errors, mean = weight_errors(balanced.rows, balanced.equations, self.study.design), self._mean_weight
        if "exposure" not in self.study.roles:
            return errors
        return errors * self.rows.collect(lambda block: block.per_time(np.ones(len(block))) / mean)

    @property
    def holds_rows(self) -> bool:
        return self.study.in_memory

    def stored(self, rows: bool) -> SavedBalance:
        """Compute every field, but those with a value for each row only if they are wanted and in memory."""
        skipped = () if rows and self.holds_rows else ("weights", "weights_se")
        parts: Any = {
            f.name: None if f.name in skipped else getattr(self, f.name) for f in fields(SavedBalance)
        }
        return SavedBalance(**parts).stored(rows)
