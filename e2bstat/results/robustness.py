"""Robustness values and bounds on omitted-variable bias, after Cinelli and Hazlett (2020)."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.optimize import brentq

from e2bstat.estimands.benchmarks import Benchmark
from e2bstat.estimands.omitted import BiasScale
from e2bstat.inputs.messages import choices, shown
from e2bstat.records.analysis import Analysis
from e2bstat.rows.blocks import Array
from e2bstat.summaries import robustness as words
from e2bstat.summaries.summary import Summarised, Summary

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from e2bstat.plots.checks import Contours

MOST_SHOWN = 8  # benchmarks, in a summary


@dataclass(frozen=True, repr=False, eq=False)
class Robustness(Summarised):
    """What `robustness()` returns.

    Attributes
    ----------
    estimate : float
        The robustness value: the partial R², with both the dose and the outcome, at which an unmeasured
        confounder could bring the difference to zero.
    limit : float
        The same, to bring zero inside its interval.
    """

    _about: Analysis
    _scale: BiasScale
    _difference: float
    _limits: tuple[float, ...]
    _alpha: float
    _critical: float
    _link: str

    @property
    def estimate(self) -> float:
        return _robustness_value(self._scale.strength(abs(self._difference)))

    @property
    def limit(self) -> float:
        if self._limits[0] <= 0 <= self._limits[1]:
            return 0.0
        # The share of the bias that explains the difference away, at which the nearer limit reaches zero.
        factor, nearer = self._scale.strength(abs(self._difference)), 2 + (self._difference < 0)
        share = brentq(lambda part: self._bounds(np.array(part * factor))[nearer], 0, 1 + 1e-9, xtol=1e-14)
        return _robustness_value(share * factor)

    def bounds(self, r2_dose: ArrayLike, r2_outcome: ArrayLike) -> pd.DataFrame:
        """What the difference could be, under an unmeasured confounder of a given strength.

        Parameters
        ----------
        r2_dose : float or array_like of shape (n,)
            Its partial R² with the dose, given the measured confounders.
        r2_outcome : float or array_like of shape (n,)
            Its partial R² with the outcome, given them and the dose.

        Returns
        -------
        DataFrame
            The two strengths; ``estimate_lower`` and ``estimate_upper``, which bound the difference; and
            ``lower`` and ``upper``, which add sampling error.
        """
        dose, outcome = _checked_numbers("r2_dose", r2_dose, 1), _checked_numbers("r2_outcome", r2_outcome, 1)
        if len({len(dose), len(outcome)} - {1}) > 1:
            raise ValueError(
                f"r2_dose has {len(dose)} values and r2_outcome has {len(outcome)}. Pass as many of each, "
                "or one."
            )
        return self._table(*np.broadcast_arrays(dose, outcome))

    def benchmark(self, name: str, times: ArrayLike = (1, 2, 3)) -> pd.DataFrame:
        """The `bounds` under an unmeasured confounder some times as strong as a measured one.

        Parameters
        ----------
        name : str
            A confounder. A factor counts with all its levels, and ``age`` with ``I(age^2)``.
        times : float or array_like of shape (n,)

        Returns
        -------
        DataFrame
            Indexed by `times`. Where a confounder that strong would fix the dose, nothing bounds the bias.
        """
        multiples = _checked_numbers("times", times, math.inf)
        table = self._table(*self._benchmark(name).implied(multiples))
        return table.set_axis(pd.Index(multiples, name="times"))

    def summary(self) -> Summary:
        """The robustness values, the bounds under each strong benchmark, and the confounder's model.

        Returns
        -------
        Summary
        """
        rows = {mark.name: self.benchmark(mark.name, 1).iloc[0] for mark in self._strongest[:MOST_SHOWN]}
        return words.summarise(self._findings, pd.DataFrame(rows).T.rename_axis("as strong as"))

    def plot(
        self, ax: "Axes | None" = None, *, benchmark: str | None = None, times: ArrayLike = (1, 2, 3)
    ) -> "Axes":
        """Draw the contours of the bound nearer to zero over the two strengths, with a benchmark's multiples.

        Parameters
        ----------
        ax : matplotlib Axes, optional
        benchmark : str, optional
            A confounder; by default the one that implies the largest bias.
        times : float or array_like of shape (n,)

        Returns
        -------
        matplotlib Axes
        """
        from e2bstat.plots.checks import draw_contours

        return draw_contours(self._contours(benchmark, times), ax)

    @property
    def _findings(self) -> words.Findings:
        pair, values = (self._scale.dose, self._scale.reference), (self.estimate, self.limit)
        difference, limits = self._difference, self._limits
        return words.Findings(self._about, pair, difference, limits, self._alpha, values, self._link)

    @property
    def _strongest(self) -> list[Benchmark]:
        """The measured confounders, from the one that implies the largest bias."""
        return sorted(self._scale.benchmarks, key=lambda mark: -_bias_factor(*mark.implied(np.array(1.0))))

    def _benchmark(self, name: str) -> Benchmark:
        known = {mark.name: mark for mark in self._scale.benchmarks}
        if not known:
            raise ValueError("This fit adjusts for no confounder, so none can be a benchmark. Use bounds().")
        if not isinstance(name, str) or name not in known:
            raise ValueError(f"{shown(name)} is not one of the benchmarks. {choices(str(name), known)}")
        return known[name]

    def _table(self, r2_dose: Array, r2_outcome: Array) -> pd.DataFrame:
        values = np.vstack([r2_dose, r2_outcome, self._bounds(_bias_factor(r2_dose, r2_outcome))])
        names = ["r2_dose", "r2_outcome", "estimate_lower", "estimate_upper", "lower", "upper"]
        return pd.DataFrame(values.T, columns=names)

    def _bounds(self, factor: Array) -> Array:
        """(4, ...): the lower and upper bounds at a `_bias_factor`, and then their confidence limits.

        The limits combine the sampling errors of the difference and of the bias, as independent.
        """
        middle, (lower, upper) = self._difference, self._limits
        bias = self._scale.bias(factor)
        margin = bias * (self._critical * self._scale.error + 1e-300)
        below, above = np.hypot(middle - lower, margin), np.hypot(upper - middle, margin)
        bounds = middle + np.array([-bias, bias, -bias - below, bias + above])
        widest = 1.0 if self._about.values_family == "binomial" else self._about.ceiling or np.inf
        return np.clip(bounds, min(-widest, lower), max(widest, upper))

    def _contours(self, benchmark: str | None, times: ArrayLike) -> "Contours":
        from e2bstat.plots.checks import Contours

        multiples, marks = _checked_numbers("times", times, math.inf), np.empty((0, 3))
        name = benchmark if benchmark is not None else next((mark.name for mark in self._strongest), None)
        if name is not None:
            marks = np.column_stack([multiples, *self._benchmark(name).implied(multiples)])

        def bound_and_limit(r2_dose: Array, r2_outcome: Array) -> Array:
            bounds = self._bounds(_bias_factor(r2_dose, r2_outcome))
            return bounds[[1, 3] if self._difference < 0 else [0, 2]]

        bounded = marks[marks[:, 1] < 1]  # a confounder that fixes the dose has no bound
        return Contours.of(bound_and_limit, self.estimate, name or "", bounded, self._findings.labels)


def _bias_factor(r2_dose: Array, r2_outcome: Array) -> Array:
    """sqrt(R²_outcome R²_dose / (1 - R²_dose)), with which the omitted-variable bias grows."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where(r2_outcome > 0, np.sqrt(r2_outcome * r2_dose / (1 - r2_dose)), 0.0)


def _robustness_value(factor: float) -> float:
    """The partial R² that gives this `_bias_factor`, with both the dose and the outcome."""
    return float(2 * factor / (math.hypot(factor, 2) + factor))


def _checked_numbers(name: str, given: Any, most: float) -> Array:
    """An argument as a vector of numbers from zero to `most`."""
    try:
        values = np.atleast_1d(np.array(given, dtype=float))
    except (TypeError, ValueError):
        values = np.array([np.nan])
    if values.ndim == 1 and len(values) and np.all(np.isfinite(values) & (values >= 0) & (values <= most)):
        return values
    kind = "shares from 0 to 1, such as 0.05 for 5%" if most == 1 else "finite numbers that are not negative"
    raise ValueError(f"{name} must be one or more {kind}, not {shown(given)}.")
