"""Estimates at chosen doses, with their intervals."""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import stdtr

from e2bstat.estimands.targets import SCALES, ratio_limits
from e2bstat.inference.bands import band_critical, pointwise_critical
from e2bstat.inputs.messages import listing, setting, shown
from e2bstat.rows.blocks import Array
from e2bstat.summaries.subgroups import stacked


@dataclass(frozen=True, repr=False, eq=False)
class Prediction:
    """What `get_prediction`, `contrast` and `derivative` return.

    Intervals are made on a working scale and then carried back, so that they stay inside the range of
    what is estimated.

    Attributes
    ----------
    doses : Index of shape (n,)
    predicted_mean, se_mean : ndarray of shape (n,)
    df : float or ndarray of shape (n,)
        Of the t distribution behind the intervals; infinite for the normal.

    Examples
    --------
    >>> import e2bstat
    >>> data = e2bstat.datasets.simulate()
    >>> fit = e2bstat.DoseResponse.from_formula("outcome ~ s(dose) | age", data, method="entropy").fit()
    >>> list(fit.get_prediction([4, 6]).summary_frame())
    ['mean', 'mean_se', 'mean_ci_lower', 'mean_ci_upper']
    """

    doses: pd.Index
    df: float | Array
    _values: Array
    _loadings: Array  # (n, k): the errors on the working scale are _loadings @ N(0, I)
    _scale: str
    _compares: bool = True  # whether zero on the working scale means no effect
    _may_vanish: bool = False  # whether the limits may reach the ends of the range, for a flexible curve
    _horizon: float | None = None  # for a mean time, which lies between zero and this
    # For a ratio of two risks on a flexible curve: their log odds, (2, n), and the loadings, (2, n, k).
    _risks: tuple[Array, Array] | None = None

    @property
    def predicted_mean(self) -> Array:
        """The estimates, of shape (n,)."""
        with np.errstate(over="ignore"):
            return np.array(SCALES[self._scale].mean(self._values))

    @property
    def se_mean(self) -> Array:
        """Their standard errors by the delta method, of shape (n,)."""
        with np.errstate(over="ignore"):
            return SCALES[self._scale].slope(self._values) * np.linalg.norm(self._loadings, axis=1)

    @property
    def pvalues(self) -> Array:
        """Two-sided p-values against no effect, of shape (n,), which agree with `conf_int`."""
        if not self._compares:
            raise ValueError("A mean has no p-value. Take pvalues from a contrast with a reference dose.")
        values, loadings = self._values, self._loadings
        if self._risks is not None:
            values, loadings = (np.subtract(*pair) for pair in self._risks)
        with np.errstate(divide="ignore", invalid="ignore"):
            statistics = np.abs(values) / np.linalg.norm(loadings, axis=1)
        return np.where(self._values == 0, 1.0, 2 * stdtr(self.df, -statistics))

    def conf_int(self, alpha: float = 0.05, simultaneous: bool = False) -> Array:
        """The lower and upper limits.

        Parameters
        ----------
        alpha : float
            0.05 gives 95% intervals.
        simultaneous : bool
            Widen the intervals so that they hold at all these doses at once.

        Returns
        -------
        ndarray of shape (n, 2)
        """
        check_alpha(alpha)
        if simultaneous:
            in_order = self._loadings[np.argsort(self.doses.to_numpy(), kind="stable")]
            critical = band_critical(alpha, self.df, in_order)
        else:
            critical = pointwise_critical(alpha, self.df)
        if self._risks is not None:
            return ratio_limits(*self._risks, critical)
        margin = critical * np.linalg.norm(self._loadings, axis=1)
        scale = SCALES[self._scale]
        below, above = scale.margins(self._values, margin) if self._may_vanish else (margin, margin)
        with np.errstate(over="ignore"):
            limits = scale.mean(np.column_stack([self._values - below, self._values + above]))
        if self._horizon is None:
            return limits
        # A line, or an extrapolation, can itself leave the range, and its interval must still hold it.
        means = self.predicted_mean[:, None]
        return np.clip(limits, np.minimum(means, 0.0), np.maximum(means, self._horizon))

    def summary_frame(self, alpha: float = 0.05, simultaneous: bool = False) -> pd.DataFrame:
        """The estimates as a table, indexed by dose.

        Parameters
        ----------
        alpha : float
            0.05 gives 95% intervals.
        simultaneous : bool
            Widen the intervals so that they hold at all these doses at once.

        Returns
        -------
        DataFrame of shape (n, 4)
            With the columns ``mean``, ``mean_se``, ``mean_ci_lower`` and ``mean_ci_upper``.
        """
        values = np.column_stack([self.predicted_mean, self.se_mean, self.conf_int(alpha, simultaneous)])
        return pd.DataFrame(values, self.doses, ["mean", "mean_se", "mean_ci_lower", "mean_ci_upper"])

    def __repr__(self) -> str:
        return repr(self.summary_frame())

    def _repr_html_(self) -> str:
        return self.summary_frame().to_html(max_rows=60)


@dataclass(frozen=True, repr=False, eq=False)
class SubgroupPrediction:
    """A `Prediction` for each subgroup, by label."""

    by: str
    predictions: Mapping[Hashable, Prediction]

    def __getitem__(self, label: Hashable) -> Prediction:
        return self.predictions[label]

    def summary_frame(self, alpha: float = 0.05, simultaneous: bool = False) -> pd.DataFrame:
        """The estimates as one table.

        Parameters
        ----------
        alpha : float
            0.05 gives 95% intervals.
        simultaneous : bool
            Widen the intervals so that they hold at all these doses at once, within each subgroup.

        Returns
        -------
        DataFrame
            Indexed by subgroup and dose, with the columns of `Prediction.summary_frame`.
        """
        frames = {label: part.summary_frame(alpha, simultaneous) for label, part in self.predictions.items()}
        return stacked(frames, self.by)

    @property
    def pvalues(self) -> pd.Series:
        """Each subgroup's `pvalues`, indexed by subgroup and dose."""
        return self._stacked("pvalues")

    def _stacked(self, name: str) -> pd.Series:
        """An attribute of every prediction, indexed by subgroup and dose."""
        predictions = self.predictions.items()
        parts = {label: pd.Series(getattr(part, name), part.doses) for label, part in predictions}
        return stacked(parts, self.by)

    def __repr__(self) -> str:
        return repr(self.summary_frame())


def check_alpha(alpha: float) -> None:
    """Refuse a level that is not a probability."""
    if not isinstance(alpha, Real) or not 0 < alpha < 1:
        raise ValueError(f"alpha must lie between 0 and 1, not {alpha!r}. Use 0.05 for 95% intervals.")


def shared_range(ranges: Iterable[tuple[float, ...]]) -> tuple[float, float]:
    """The intersection of some intervals. If it is empty, its ends are in the wrong order."""
    lows, highs = zip(*ranges, strict=True)
    return max(lows), min(highs)


def read_pair(dose: Any, reference: Any, quartiles: Array, name: str, subject: str) -> tuple[float, float]:
    """The two doses of one contrast: by default, the upper quartile and the lower.

    `subject` opens the error message. Whether they are in range is left to the contrast to check.
    """
    pair = quartiles[1] if dose is None else dose, quartiles[0] if reference is None else reference
    first, second = (read_doses(value, name, (-np.inf, np.inf), True) for value in pair)
    if len(first) != 1 or len(second) != 1:
        raise ValueError(f"{subject} one contrast: pass a single dose and a single reference.")
    return first.item(), second.item()


def read_doses(doses: Any, name: str, ends: tuple[float, float], extrapolate: bool) -> Array:
    """A number, a sequence, a dict or any library's frame of doses, as a checked vector."""
    labels = doses if isinstance(doses, Mapping) else getattr(doses, "columns", ())
    columns = [label for label in getattr(doses, "column_names", labels) if isinstance(label, str)]
    if name in columns:
        doses = doses[name]
    elif columns:
        raise ValueError(
            f"The doses have the columns {listing(columns)}, and none is {shown(name)}. Pass a number or a "
            f"vector, in the units of {name}."
        )
    try:
        values = np.atleast_1d(np.array(doses, dtype=float))
    except (TypeError, ValueError) as error:
        raise ValueError(f"The doses must be numbers, in the units of {name}: {error}.") from None
    if values.size != len(values):
        raise ValueError(f"The doses have shape {values.shape}. Pass a number or a vector of {name}.")
    values = values.ravel()
    if not np.isfinite(values).all():
        raise ValueError(f"{np.sum(~np.isfinite(values))} of the doses are missing or infinite. Remove them.")
    low, high = ends
    slack = 1e-7 * (high - low)  # an end that has been through text or float32 is still the end
    outside = values[(values < low - slack) | (values > high + slack)]
    if len(outside) and not extrapolate:
        raise ValueError(
            f"{name} = {outside[0]:.10g} lies outside the observed doses, {low:.10g} to {high:.10g} "
            f"({len(outside)} of the {len(values)} asked for do). "
            f"Pass {setting('extrapolate', True)} to extend the curve."
        )
    return values
