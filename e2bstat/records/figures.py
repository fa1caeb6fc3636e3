"""The numbers and labels in a figure of curves, which matplotlib and ggplot2 both draw."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from e2bstat.balance.gaps import Gap
from e2bstat.records.analysis import Analysis
from e2bstat.rows.blocks import Array
from e2bstat.rows.profile import DoseProfile


@dataclass(frozen=True)
class Axis:
    """The vertical axis: its label, the range of possible values, and its scale."""

    label: str
    lower: float = -np.inf
    upper: float = np.inf
    null: float | None = None  # the null value: 0 for a difference, 1 for a ratio
    log: bool = False

    def transform(self, values: Array) -> Array:
        """Values in the coordinates of the drawn axis: their logarithms, if it is logarithmic."""
        return np.log(np.clip(values, 1e-100, 1e100)) if self.log else values

    def inverse(self, values: Array) -> Array:
        """The inverse of `transform`."""
        return np.exp(values) if self.log else values


@dataclass(frozen=True)
class Trace:
    """One curve to draw: estimates and confidence limits along the dose, and the dose's distribution."""

    line: pd.DataFrame  # from `summary_frame`; empty for a discrete dose
    points: pd.DataFrame  # the same, for a point mass or the values of a discrete dose
    dose: str
    axis: Axis
    band: str  # "95% interval"
    name: str  # for a legend
    profile: DoseProfile
    dose_range: tuple[float, float]
    outlying: float = 0.0  # rows beyond the doses drawn, unless the user chose those
    reference: float | None = None  # the dose that the others are compared with
    gaps: tuple[Gap, ...] = ()

    @property
    def limits(self) -> tuple[float, float]:
        """The lowest and the highest dose drawn."""
        doses = np.r_[self.line.index, self.points.index]
        return doses.min(), doses.max()

    @property
    def y_extent(self) -> Array:
        return y_extent(self.axis, self.line, self.points)


@dataclass(frozen=True)
class FamilyFigure:
    """Estimates against the subgroup, the horizon or the modifier."""

    lines: Mapping[str, pd.DataFrame]  # by name, with the columns of `summary_frame`
    label: str  # of the horizontal axis
    axis: Axis
    band: str
    style: str  # "subgroups" (points), "horizons" (a line with markers) or "modifier" (a line)
    legend: str = ""  # the title over the names, if they are shown
    extrapolated: tuple[tuple[float, float], ...] = ()  # intervals of a modifier where positivity fails

    @property
    def y_extent(self) -> Array:
        table = pd.concat(self.lines.values())
        line, points = (table, table[:0]) if self.style == "modifier" else (table[:0], table)
        return y_extent(self.axis, line, points)


def y_extent(axis: Axis, line: pd.DataFrame, points: pd.DataFrame) -> Array:
    """The values that the y axis must cover. Where the data are sparse, a very wide band may run off it."""
    mean, _, lower, upper = axis.transform(pd.concat([line, points]).to_numpy().T)
    margin = 1.5 * np.median(upper - lower) + 0.25 * np.ptp(mean)
    band = np.clip(np.r_[lower, upper], mean.min() - margin, mean.max() + margin)
    null = [] if axis.null is None else [axis.null]
    return np.r_[axis.inverse(np.r_[mean, band]), points.to_numpy()[:, 2:].ravel(), null]


def band_name(alpha: float, simultaneous: bool) -> str:
    """Such as "95% interval"."""
    return f"{100 * (1 - alpha):g}% {'simultaneous band' if simultaneous else 'interval'}"


def comparison_axis(scale: str, analysis: Analysis, against: str) -> Axis:
    """The axis of a contrast on this scale. `against` ends the label, and names the reference."""
    ratios = {"binomial": "Risk ratio of", "poisson": "Rate ratio of"}
    name = {
        "difference": "Risk difference of" if analysis.values_family == "binomial" else "Difference in mean",
        "ratio": ratios.get(analysis.values_family, "Ratio of mean"),
        "odds_ratio": "Odds ratio of",
    }[scale]
    outcome = analysis.outcome if analysis.ceiling is None else f"time free of {analysis.outcome}"
    label = f"{name} {outcome}{against}"
    return Axis(label, null=0.0) if scale == "difference" else Axis(label, 0.0, null=1.0, log=True)
