"""How strong an unmeasured confounder must be to explain a difference away."""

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
        return _equal_strength(self._scale.strength(abs(self._difference)))

    @property
    def limit(self) -> float:
        if self._limits[0] <= 0 <= self._limits[1]:
            return 0.0
        whole, nearer = self._scale.strength(abs(self._difference)), int(self._difference < 0)
        share = brentq(
            lambda part: self._widened(np.array(part * whole))[2 + nearer], 0, 1 + 1e-9, xtol=1e-14
        )
        return _equal_strength(share * whole)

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
        both = [
            _numbers(name, each, 1.0) for name, each in (("r2_dose", r2_dose), ("r2_outcome", r2_outcome))
        ]
        if len({len(each) for each in both} - {1}) > 1:
            raise ValueError(
                f"r2_dose has {len(both[0])} values and r2_outcome has {len(both[1])}. Pass as many of each, "
                "or one."
            )
        return self._table(*np.broadcast_arrays(*both))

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
        multiples = _numbers("times", times, math.inf)
        return self._table(*self._named(name).implied(multiples)).set_axis(pd.Index(multiples, name="times"))

    def summary(self) -> Summary:
        """The robustness values, the bounds under each strong benchmark, and the confounder's model.

        Returns
        -------
        Summary
        """
        rows = {each.name: self.benchmark(each.name, 1).iloc[0] for each in self._strongest[:MOST_SHOWN]}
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
        pair = self._scale.dose, self._scale.reference
        values = self.estimate, self.limit
        return words.Findings(
            self._about, pair, self._difference, self._limits, self._alpha, values, self._link
        )

    @property
    def _strongest(self) -> list[Benchmark]:
        return sorted(self._scale.benchmarks, key=lambda each: -_bias_factor(*each.implied(np.array(1.0))))

    def _named(self, name: str) -> Benchmark:
        known = {each.name: each for each in self._scale.benchmarks}
        if not known:
            raise ValueError("This fit adjusts for no confounder, so none can be a benchmark. Use bounds().")
        if not isinstance(name, str) or name not in known:
            raise ValueError(f"{shown(name)} is not one of the benchmarks. {choices(str(name), known)}")
        return known[name]

    def _table(self, r2_dose: Array, r2_outcome: Array) -> pd.DataFrame:
        values = np.vstack([r2_dose, r2_outcome, self._widened(_bias_factor(r2_dose, r2_outcome))])
        names = ["r2_dose", "r2_outcome", "estimate_lower", "estimate_upper", "lower", "upper"]
        return pd.DataFrame(values.T, columns=names)

    def _widened(self, factor: Array) -> Array:
        """The bounds, and then their limits. The bias has an error of its own, beside the difference's."""
        middle, (lower, upper) = self._difference, self._limits
        bias = self._scale.bias(factor)
        margin = bias * (self._critical * self._scale.error + 1e-300)
        below, above = np.hypot(middle - lower, margin), np.hypot(upper - middle, margin)
        found = middle + np.array([-bias, bias, -bias - below, bias + above])
        widest = 1.0 if self._about.values_family == "binomial" else self._about.ceiling or np.inf
        return np.clip(found, min(-widest, lower), max(widest, upper))

    def _contours(self, benchmark: str | None, times: ArrayLike) -> "Contours":
        from e2bstat.plots.checks import Contours

        multiples, marks = _numbers("times", times, math.inf), np.empty((0, 3))
        name = benchmark if benchmark is not None else next((each.name for each in self._strongest), None)
        if name is not None:
            marks = np.column_stack([multiples, *self._named(name).implied(multiples)])

        def nearer(r2_dose: Array, r2_outcome: Array) -> Array:
            found = self._widened(_bias_factor(r2_dose, r2_outcome))
            return found[[1, 3] if self._difference < 0 else [0, 2]]

        return Contours.of(nearer, self.estimate, name or "", marks[marks[:, 1] < 1], self._findings.labels)


def _bias_factor(r2_dose: Array, r2_outcome: Array) -> Array:
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where(r2_outcome > 0, np.sqrt(r2_outcome * r2_dose / (1 - r2_dose)), 0.0)


def _equal_strength(factor: float) -> float:
    """The partial R² that gives this `_bias_factor`, with both the dose and the outcome."""
    return float(2 * factor / (math.hypot(factor, 2) + factor))


def _numbers(name: str, given: Any, most: float) -> Array:
    try:
        values = np.atleast_1d(np.array(given, dtype=float))
    except (TypeError, ValueError):
        values = np.array([np.nan])
    if (
        values.ndim > 1
        or not len(values)
        or not np.all(np.isfinite(values) & (values >= 0) & (values <= most))
    ):
        kind = (
            "shares from 0 to 1, such as 0.05 for 5%" if most == 1 else "finite numbers that are not negative"
        )
        raise ValueError(f"{name} must be one or more {kind}, not {shown(given)}.")
    return values
