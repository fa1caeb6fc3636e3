"""What a figure of a curve shows, as numbers. R draws the same."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from e2bstat.balance.gaps import Gap
from e2bstat.records.analysis import Analysis
from e2bstat.rows.blocks import Array
from e2bstat.rows.profile import DoseProfile


@dataclass(frozen=True)
class Axis:
    """What the height of a figure measures."""

    label: str
    lower: float = -np.inf
    upper: float = np.inf
    null: float | None = None  # the height of no effect
    log: bool = False

    def to_even(self, values: Array) -> Array:
        """Values on the scale on which the axis is evenly spaced."""
        return np.log(np.clip(values, 1e-100, 1e100)) if self.log else values

    def from_even(self, values: Array) -> Array:
        return np.exp(values) if self.log else values


@dataclass(frozen=True)
class Trace:
    line: pd.DataFrame  # from `summary_frame`; empty for a discrete dose
    points: pd.DataFrame  # the same, for the doses that stand alone
    dose: str
    axis: Axis
    band: str  # "95% interval"
    name: str  # for a legend
    profile: DoseProfile
    dose_range: tuple[float, float]
    outlying: float  # rows beyond the doses drawn, unless the user chose those
    reference: float | None = None  # the dose that the others are compared with
    gaps: tuple[Gap, ...] = ()

    @property
    def limits(self) -> tuple[float, float]:
        doses = np.r_[self.line.index, self.points.index]
        return doses.min(), doses.max()

    @property
    def heights(self) -> Array:
        return heights_of(self.axis, self.line, self.points)


def heights_of(axis: Axis, line: pd.DataFrame, points: pd.DataFrame) -> Array:
    """What the axis must span. A band that flares where rows are few may run off it."""
    mean, _, lower, upper = axis.to_even(pd.concat([line, points]).to_numpy().T)
    reach = 1.5 * np.median(upper - lower) + 0.25 * np.ptp(mean)
    band = np.clip(np.r_[lower, upper], mean.min() - reach, mean.max() + reach)
    null = [] if axis.null is None else [axis.null]
    return np.r_[axis.from_even(np.r_[mean, band]), points.to_numpy()[:, 2:].ravel(), null]


def band_name(alpha: float, simultaneous: bool) -> str:
    return f"{100 * (1 - alpha):g}% {'simultaneous band' if simultaneous else 'interval'}"


def comparison_axis(scale: str, about: Analysis, against: str) -> Axis:
    """For a contrast on this scale, `against` a dose or a subgroup."""
    ratios = {"binomial": "Risk ratio of", "poisson": "Rate ratio of"}
    name = {
        "difference": "Risk difference of" if about.values_family == "binomial" else "Difference in mean",
        "ratio": ratios.get(about.values_family, "Ratio of mean"),
        "odds_ratio": "Odds ratio of",
    }[scale]
    timed = about.ceiling is not None
    label = f"{name} {'time free of ' * timed}{about.outcome}{against}"
    return Axis(label, null=0.0) if scale == "difference" else Axis(label, 0.0, null=1.0, log=True)
