"""What was done to which data, as plain values: all that summaries and reports say about a fit."""

from dataclasses import dataclass

import pandas as pd

from e2bstat.balance.gaps import Gap
from e2bstat.curves.projection import Absorbed
from e2bstat.inference.estimate import CurveEstimate
from e2bstat.inputs.formula.curves import PARAMETRIC
from e2bstat.rows.outcome import FollowUp, MissingOutcomes
from e2bstat.rows.profile import DoseProfile
from e2bstat.weights import METHODS
from e2bstat.weights.interface import Method

CURVE_NAMES = {
    "spline": "penalised spline",
    "linear": "straight line",
    "polynomial": "polynomial of degree {degree}",
    "piecewise": "piecewise linear curve",
    "local": "local linear smoother",
    "ns": "natural cubic spline with {size} degrees of freedom",
    "bs": "B-spline of degree {degree} with {size} degrees of freedom",
    "cut": "step function over {size} intervals",
}


@dataclass(frozen=True)
class Modifier:
    """The column along which a curve changes, and for one of its curves, the column's value."""

    name: str
    value: float | None = None


@dataclass(frozen=True)
class Analysis:
    """The description of one fit. Its fields are saved under these names."""

    outcome: str
    dose: str
    confounders: tuple[str, ...]
    param_names: tuple[str, ...]
    rows: int
    rows_dropped: int
    missing: dict[str, int]
    clusters: int | None
    sample_weights: bool
    base_weights: bool
    method: str
    curve: str
    degree: int
    family: str
    balanced: bool  # whether the weights came from balancing, under the next four options
    moments: int
    marginal_moments: int
    interactions: bool
    tolerance: float  # the largest, when there is one per term
    doubly_robust: bool
    outcome_model: str | None  # its class
    training: str | None  # a sentence
    seed: int
    cov_type: str
    bootstrap_replicates: int  # those that succeeded
    bootstrap_failures: int
    notes: tuple[str, ...]
    version: str  # of the package that made the fit
    survey: str | None = None  # what a complex survey's variance was taken over
    fixed_effects: Absorbed | None = None
    follow_up: FollowUp | None = None
    missing_outcomes: MissingOutcomes | None = None
    binary: bool = False  # whether the outcome is 0 or 1 on every row
    curve_size: int | None = None  # see `CurveOptions.size`
    intervals: tuple[str, ...] = ()  # of a curve of steps
    two_way: tuple[int, ...] = ()  # the counts of clusters that cross, of which `clusters` is the lesser
    modifier: Modifier | None = None

    @property
    def quantity(self) -> str:
        """What the curve gives at each dose, as it stands inside a sentence."""
        return self.measured() + self.at_modifier

    @property
    def at_modifier(self) -> str:
        """The phrase " at age = 55" for a curve at one value of a modifier, and otherwise nothing."""
        if self.modifier is None or self.modifier.value is None:
            return ""
        return f" at {self.modifier.name} = {self.modifier.value:.10g}"

    def measured(self, until: str | None = None) -> str:
        """The `quantity` without the modifier's value. `until` replaces the words for the horizon."""
        if (follow_up := self.follow_up) is None:
            return f"mean of {self.outcome}"
        if follow_up.horizon is None:
            return f"rate of {self.outcome} per unit of {follow_up.time_name}"
        until = until or f"{follow_up.time_name} = {follow_up.horizon:.10g}"
        if follow_up.measure == "risk":
            return f"risk of {self.outcome} by {until}"
        return f"mean time free of {self.outcome} up to {until}"

    @property
    def quantity_label(self) -> str:
        return self.quantity[0].upper() + self.quantity[1:]

    @property
    def ceiling(self) -> float | None:
        """The curve's upper bound where no link enforces it: the horizon, for a mean time."""
        return None if self.follow_up is None else self.follow_up.ceiling

    @property
    def values_family(self) -> str:
        """The family of the curve's values: a risk is binomial, on whatever scale it was fitted."""
        risk = self.binary if self.follow_up is None else self.follow_up.measure == "risk"
        return "binomial" if risk else self.family

    @property
    def weighting(self) -> Method:
        return METHODS[self.method]

    @property
    def method_name(self) -> str:
        return self.weighting.title

    @property
    def curve_name(self) -> str:
        if self.curve == "spline" and self.curve_size:
            return f"penalised spline of at most {self.curve_size} basis functions"
        name = CURVE_NAMES.get(self.curve, f"{self.curve} curve")
        return name.format(degree=self.degree, size=self.curve_size).replace(" 1 degrees", " 1 degree")

    @property
    def parametric(self) -> bool:
        """Whether the curve's parameters can be read on their own."""
        return self.curve in PARAMETRIC

    @property
    def trial(self) -> bool:
        """Whether there was nothing to adjust for."""
        return not self.confounders and self.fixed_effects is None and not self.weighting.supplied

    @property
    def adjusts(self) -> bool:
        """Whether the curve depends on the confounders at all."""
        return self.doubly_robust or self.weighting.adjusts

    @property
    def adjusted(self) -> bool:
        """Whether confounding is adjusted for: by this fit, or by weights that the user gave."""
        return self.adjusts or self.weighting.supplied


@dataclass(frozen=True)
class CurveFacts:
    """One curve, as its summary and its methods paragraph see it."""

    analysis: Analysis
    curve: CurveEstimate
    profile: DoseProfile
    dose_range: tuple[float, float]
    balance: pd.DataFrame
    gaps: tuple[Gap, ...]
    imputations: tuple["CurveFacts", ...] = ()  # the fits that were pooled
    robustness: tuple[str, ...] = ()  # sentences on unmeasured confounding, if that has been assessed

    @property
    def members(self) -> tuple["CurveFacts", ...]:
        """The fits behind the curve: itself, or one for each imputed data set."""
        return self.imputations or (self,)

    @property
    def ess(self) -> float:
        """Over imputations, the least."""
        return min(member.profile.ess for member in self.members)

    @property
    def largest_weight(self) -> float:
        return max(member.profile.largest_weight for member in self.members)

    @property
    def notes(self) -> list[str]:
        """What any of the fits dropped or relaxed."""
        return list(dict.fromkeys(note for member in self.members for note in member.analysis.notes))
