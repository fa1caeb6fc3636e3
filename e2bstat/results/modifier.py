"""The results of `modifier=`: one surface, and its curve at any value of the modifier."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from numbers import Real
from typing import Any, Self

import numpy as np
from scipy.linalg import block_diag

from e2bstat.inference import rubin
from e2bstat.inference.estimate import Contrasts
from e2bstat.inference.joint import Crossed
from e2bstat.inference.wald import WaldTest, affordable, wald_test, with_trend
from e2bstat.records.analysis import CurveFacts
from e2bstat.records.fit import SurfaceFit
from e2bstat.results.curve import CurveResults
from e2bstat.results.curve_family import CurveFamily
from e2bstat.results.labelled_curves import number_label
from e2bstat.results.storage import soundness
from e2bstat.results.surface import SurfaceResults
from e2bstat.summaries.narrative import methods_paragraph, references_of

_DRAWN = 41  # values of the modifier along a figure


class ModifierResults(CurveFamily):
    """The curve among the rows with each value of a modifier, as `results[55]`, for any value in range.

    It has the methods of `SubgroupResults`. They, and iterating, give five rounded quantiles of the modifier,
    while `difference` takes any two values, and the tests are of the whole surface.

    Attributes
    ----------
    by : str
        The name of the modifier.
    modifier_range : (float, float)

    Examples
    --------
    >>> import e2bstat
    >>> data = e2bstat.datasets.simulate()
    >>> fits = e2bstat.DoseResponse.from_formula("outcome ~ s(dose) | income", data, modifier="age").fit()
    >>> fits[55].contrast(6, reference=4).summary_frame().shape
    (1, 4)
    >>> len(fits)
    5
    """

    _noun = "curve"

    def __init__(self, surfaces: Sequence[SurfaceResults], join: Any = None) -> None:
        """There is a surface for each imputed data set, whose curves `join` pools."""
        self._surfaces, self._join = tuple(surfaces), join
        lows, highs = zip(*(each.ends for each in surfaces), strict=True)
        self.modifier_range = max(lows), min(highs)
        labels = np.unique(np.clip(surfaces[0].landmarks, *self.modifier_range))
        super().__init__({}, surfaces[0].name, True)
        self._show([number_label(value) for value in labels.tolist()])

    @classmethod
    def from_fit(cls, fit: SurfaceFit) -> "ModifierResults":
        """Wrap a finished fit."""
        return cls([SurfaceResults.from_fit(fit)])

    @classmethod
    def from_record(cls, record: Mapping[str, Any], join: Any) -> "ModifierResults":
        """The inverse of `to_record`, given what pools curves."""
        soundness.require(record["surfaces"], "surfaces")
        return cls([SurfaceResults.from_record(each) for each in record["surfaces"]], join)

    def _record(self, rows: bool) -> dict[str, Any]:
        return {"kind": "modifier", "surfaces": [each.record(rows) for each in self._surfaces]}

    def __getitem__(self, value: Hashable) -> Any:
        if value in self._results if isinstance(value, Hashable) else False:
            return self._results[value]
        if value not in self:
            raise KeyError(self._no_label(value))
        return self._curve(value)

    def __contains__(self, value: object) -> bool:
        low, high = self.modifier_range
        return isinstance(value, Real) and bool(low <= float(value) <= high)

    def _no_label(self, label: Any) -> str:
        low, high = self.modifier_range
        return (
            f"{self.by} has no curve at {label!r}. Pass a number from {low:.10g} to {high:.10g}, as observed."
        )

    @property
    def nobs(self) -> int:
        """The number of rows used."""
        return self._surfaces[0].overall.nobs

    @property
    def weights(self) -> Any:
        """The final weights, which all the curves share."""
        if len(self._surfaces) > 1:
            raise ValueError("Pooled curves have no one column of weights. Take each one's from its parts.")
        return self._surfaces[0].overall.weights

    def _methods(self, references: bool) -> str:
        """One paragraph, since all the curves come from one fit."""
        facts = self._whole_facts(next(iter(self.values()))._facts())
        assessed = (text for each in self._each("_facts_for_methods").values() for text in each.robustness)
        facts = replace(facts, robustness=tuple(dict.fromkeys(assessed)))
        return "\n\n".join([methods_paragraph(facts), *(references_of(facts) if references else [])])

    def _whole_facts(self, facts: CurveFacts) -> CurveFacts:
        """One curve's, with the rows of all."""
        each = [
            replace(member, analysis=surface.overall.analysis, profile=surface.overall.profile)
            for member, surface in zip(facts.members, self._surfaces, strict=True)
        ]
        about = replace(facts.analysis, modifier=each[0].analysis.modifier)
        return replace(
            facts, analysis=about, profile=each[0].profile, imputations=tuple(each) * (len(each) > 1)
        )

    def _curve(self, value: Any) -> CurveResults:
        parts = [each.at(float(value)) for each in self._surfaces]
        return parts[0] if len(parts) == 1 else self._join(parts)

    def _show(self, labels: list[Any]) -> Self:
        self._results = {label: self[label] for label in labels}
        self.crossed = self._crossed(labels)
        return self

    def _crossed(self, labels: list[Any]) -> Crossed:
        found = []
        for each in self._surfaces:
            whole = each.estimate.covariance(labels)
            own = np.ones((len(whole) // len(labels),) * 2)
            found.append(whole * (1 - block_diag(*[own] * len(labels))))
        return tuple(found)

    def _pair(self, first: Hashable, second: Hashable) -> Self:
        return self._with(self._results, ())._show([first, second])

    def _compared(self, link: str | None) -> WaldTest:
        """From the unsmoothed estimates, and over all the values of the modifier."""
        estimates = [each.estimate for each in self._surfaces]
        if link is not None and not all(link in each.parallel for each in estimates):
            raise ValueError(
                f'A ratio needs positive curves, but at some {self.by} one is not. Use scale="difference".'
            )
        df = min(part._test_df for part in next(iter(self.values())).parts)
        parts = [affordable(each.equal if link is None else each.parallel[link], df) for each in estimates]

        def test(count: int | None) -> WaldTest:
            own: list[Contrasts] = [part.first(count) for part in parts]
            if len({len(each.values) for each in own}) > 1:
                return rubin.pool_tests([wald_test(each, df) for each in own])
            return (len(own) > 1 and rubin.pool_contrasts(own, df, hotelling=True)) or wald_test(own[0], df)

        return with_trend(test, trend_first=True)

    @property
    def _quantity(self) -> str:
        return self._surfaces[0].overall.analysis.quantity

    def _across(self) -> tuple[str, str, list[Hashable]]:
        """Over the middle 95% of the rows, or at each of a few distinct values."""
        surface = self._surfaces[0]
        basis = surface.estimate.surface.basis.modifier
        if basis.degree == 1:
            return "horizons", self.by, [value for value in basis.centres.tolist() if value in self]
        low, high = np.clip(surface.bulk, *self.modifier_range)
        return "modifier", self.by, np.linspace(low, high, _DRAWN).tolist()
