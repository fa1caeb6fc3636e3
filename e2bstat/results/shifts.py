"""Modified treatment policies, which move each row's own dose. Unlike the curve, they need the rows."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from e2bstat.estimands import targets
from e2bstat.estimands.shifts.estimate import Changes, estimate_changes
from e2bstat.estimands.shifts.moves import Move, Shift, Slope
from e2bstat.estimands.shifts.on_link import changes_on_link
from e2bstat.estimands.shifts.request import read_rule, require_plain_dose
from e2bstat.estimands.targets import Target
from e2bstat.inference.links import LINKS, widest_link
from e2bstat.inference.rubin import pool_errors
from e2bstat.inputs.checks import flag, one_of, refuse_unknown
from e2bstat.records.fit import Fit
from e2bstat.results.estimates import CurveEstimates
from e2bstat.results.prediction import Prediction, SubgroupPrediction
from e2bstat.rows.blocks import Array


@dataclass(frozen=True, repr=False, eq=False)
class ShiftPrediction(Prediction):
    """What `shift` returns: a `Prediction` whose `doses` are the values that were given.

    Attributes
    ----------
    clipped : ndarray of shape (n,)
        The share of rows whose dose stopped at an edge of the observed range, under any sampling weights.
    """

    clipped: Array = field(kw_only=True)


class SubgroupShift(SubgroupPrediction):
    """A `ShiftPrediction` for each subgroup, by label."""

    @property
    def clipped(self) -> pd.Series:
        """Each subgroup's `clipped`, indexed by subgroup and value."""
        return self._stacked("clipped")


class ShiftEffects(CurveEstimates):
    """Each effect is estimated in every imputed data set, and then pooled by Rubin's rules."""

    def shift(
        self,
        *,
        by: ArrayLike | None = None,
        times: ArrayLike | None = None,
        at_most: ArrayLike | None = None,
        at_least: ArrayLike | None = None,
        scale: str = "difference",
        extrapolate: bool = False,
        **unknown: Any,
    ) -> ShiftPrediction:
        """The change in the mean outcome, had each row's own dose been moved.

        It comes from the default spline, which is fitted first if this fit has another `method` or curve. A
        dose that would leave the observed range stops at its edge. Each row keeps any fixed effects.

        Parameters
        ----------
        by, times, at_most, at_least : float or array_like of shape (n,)
            Pass one: what to add to each dose, what to multiply it by, a cap, or a floor. Doses are those of
            the formula's term, so after ``s(log(price))`` a rise of 10% is ``by=np.log(1.1)``.
        scale : {"difference", "ratio", "odds_ratio"}
            How the mean after the move is compared with the mean as it is.
        extrapolate : bool
            Whether to allow a move that takes over 5% of the rows into `gaps` of their own kind, where only
            the outcome model speaks for them.

        Returns
        -------
        ShiftPrediction
            With a line for each value.

        Examples
        --------
        >>> import e2bstat
        >>> data = e2bstat.datasets.simulate()
        >>> fit = e2bstat.DoseResponse.from_formula("outcome ~ dose | age", data, method="entropy").fit()
        >>> fit.shift(at_most=[5, 6]).summary_frame().shape
        (2, 4)
        >>> fit.shift(by=0).predicted_mean
        array([0.])
        """
        refuse_unknown(unknown, ShiftEffects.shift)
        one_of("scale", scale, targets.COMPARISONS)
        flag("extrapolate", extrapolate)
        rule, values = read_rule({"by": by, "times": times, "at_most": at_most, "at_least": at_least})
        changes, links = [], []
        for part in self.parts:
            fit = part._default_fit("shift")
            if rule == "times":
                require_plain_dose(fit.study.labels, values[0])
            for value in () if extrapolate else values.tolist():
                part._diagnostics.overlap.require_support(rule, value, fit.study.labels.dose)
            moves = [Shift(rule, value, part.dose_range) for value in values]
            changes.append(_changes(fit, moves))
            links.append(_link(fit))
        index = pd.Index(values, name=rule)
        effects = [_against_observed(change, index, scale, widest_link(links)) for change in changes]
        clipped = np.mean([change.clipped for change in changes], axis=0)
        return ShiftPrediction(index, *_rubins_rules(effects, changes), clipped=clipped)

    def average_slope(self) -> Prediction:
        """The mean over the rows of each row's slope at its own dose, on the outcome's scale.

        It is the limit of a small `shift`, for each unit of the dose.

        Returns
        -------
        Prediction
            With one line.
        """
        changes = [_changes(part._default_fit("average_slope"), [Slope()]) for part in self.parts]
        slopes = [Target(change.values, change.loadings, "identity") for change in changes]
        return Prediction(pd.Index([self.analysis.dose], name="term"), *_rubins_rules(slopes, changes))


def _changes(fit: Fit, moves: Sequence[Move]) -> Changes:
    """The change in the mean outcome under each move, with its error."""
    return (changes_on_link if fit.curve_loadings is None else estimate_changes)(fit, moves)


def _link(fit: Fit) -> str:
    """The link whose range holds the means."""
    if (adjustment := fit.weighting.adjustment) is None or fit.curve_loadings is None:
        return "logit" if fit.analysis.values_family == "binomial" else fit.curve.link
    return adjustment.posterior.model.family.link_name


def _against_observed(changes: Changes, index: pd.Index, scale: str, link: str) -> Target:
    """The means after the moves against the observed mean. Gradients are in independent standard normals."""
    observed = Target(np.array([changes.mean]), changes.mean_loadings[None], "identity")
    after = Target(observed.values + changes.values, observed.gradient + changes.loadings, "identity")
    if scale == "odds_ratio" and link != "logit":
        raise ValueError('scale="odds_ratio" compares risks, so it needs a 0/1 outcome. Use scale="ratio".')
    bounds, means = LINKS[targets.COMPARISONS[scale]], np.r_[observed.values, after.values]
    for place in np.flatnonzero((means <= bounds.lower) | (means >= bounds.upper))[:1]:
        which = f"mean outcome with {index.name} = {index[place - 1]:g}" if place else "observed mean outcome"
        raise ValueError(
            f'scale="{scale}" needs means between {bounds.lower:g} and {bounds.upper:g}, but the '
            f'{which} is {means[place]:.4g}. Use scale="difference".'
        )
    return targets.compare(after, observed, scale, link)


def _rubins_rules(effects: Sequence[Target], changes: Sequence[Changes]) -> tuple[Array, Array, Array, str]:
    """The pooled degrees of freedom, values, loadings and scale, as `Prediction` takes them."""
    values = [effect.values for effect in effects]
    complete_df = np.min([change.df for change in changes], axis=0)
    loadings, df = pool_errors(values, [effect.gradient for effect in effects], complete_df)
    return df, np.mean(values, axis=0), loadings, effects[0].scale
