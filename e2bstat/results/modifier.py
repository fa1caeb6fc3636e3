"""The results of `modifier=`: one surface, and its curve at any value of the modifier."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np

from e2bstat.inference.joint import CrossCovariances
from e2bstat.inference.wald import WaldTest, leading_contrasts
from e2bstat.records.fit import SurfaceFit
from e2bstat.results.curve import CurveResults, methods_of
from e2bstat.results.curve_family import CurveFamily
from e2bstat.results.labelled_curves import number_label
from e2bstat.results.pooled import PooledResults, pooled_wald_test
from e2bstat.results.prediction import shared_range
from e2bstat.results.storage import soundness
from e2bstat.results.surface import CurveAtValue, SurfaceResults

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

    def __init__(self, surfaces: Sequence[SurfaceResults]) -> None:
        self._surfaces = tuple(surfaces)  # one for each imputed data set
        self.modifier_range = shared_range(surface.ends for surface in surfaces)
        values = np.unique(np.clip(surfaces[0].landmarks, *self.modifier_range)).tolist()
        curves = {number_label(value): self._curve(value) for value in values}
        super().__init__(curves, surfaces[0].name, True, self._cross_cov_for(values))

    @classmethod
    def from_fit(cls, fit: SurfaceFit) -> "ModifierResults":
        """Wrap a finished fit."""
        return cls([SurfaceResults.from_fit(fit)])

    @classmethod
    def from_record(cls, record: Mapping[str, Any]) -> "ModifierResults":
        """The inverse of `to_record`."""
        soundness.require(record["surfaces"], "surfaces")
        return cls([SurfaceResults.from_record(surface) for surface in record["surfaces"]])

    def _record(self, rows: bool) -> dict[str, Any]:
        return {"kind": "modifier", "surfaces": [surface.record(rows) for surface in self._surfaces]}

    def __getitem__(self, value: Hashable) -> Any:
        if isinstance(value, Hashable) and value in self._curves:
            return self._curves[value]
        if value not in self:
            raise KeyError(self._no_label(value))
        return self._curve(value)

    def __contains__(self, value: object) -> bool:
        low, high = self.modifier_range
        return isinstance(value, Real) and bool(low <= float(value) <= high)

    def _no_label(self, label: Any) -> str:
        low, high = (f"{end:.10g}" for end in self.modifier_range)
        return f"{self.by} has no curve at {label!r}. Pass a number from {low} to {high}, as observed."

    @property
    def weights(self) -> Any:
        """The final weights, which all the curves share."""
        if len(self._surfaces) > 1:
            raise ValueError("Pooled curves have no one column of weights. Take each one's from its parts.")
        return self._surfaces[0].overall.weights

    def methods(self, *, references: bool = False) -> str:
        """One paragraph for a paper, since all the curves come from one fit.

        Parameters
        ----------
        references : bool
            Add the full references, each after a blank line.

        Returns
        -------
        str
        """
        # The first curve's facts, with the description and the doses of all the rows.
        facts = self._first._facts()
        fits = tuple(
            replace(member, analysis=surface.overall.analysis, profile=surface.overall.profile)
            for member, surface in zip(facts.members, self._surfaces, strict=True)
        )
        curves = self._each("_facts_for_methods").values()
        facts = replace(
            facts,
            analysis=replace(facts.analysis, modifier=fits[0].analysis.modifier),
            profile=fits[0].profile,
            imputations=fits if len(fits) > 1 else (),
            robustness=tuple(dict.fromkeys(text for curve in curves for text in curve.robustness)),
        )
        return methods_of(facts, references)

    def _curve(self, value: Any) -> CurveResults:
        parts = [CurveAtValue(surface, float(value)) for surface in self._surfaces]
        return parts[0] if len(parts) == 1 else PooledResults(parts)

    def _cross_cov_for(self, labels: Sequence[Any]) -> CrossCovariances:
        """From the covariance of the surface, at any values."""
        matrices = [surface.estimate.covariance(list(labels)) for surface in self._surfaces]
        between = 1 - np.eye(len(labels))
        return tuple(joint * np.kron(between, np.ones([len(joint) // len(labels)] * 2)) for joint in matrices)

    def _test_between(self, link: str | None) -> WaldTest:
        """The test from the unsmoothed surface, over all the values of the modifier."""
        estimates = [surface.estimate for surface in self._surfaces]
        if link is not None and not all(link in estimate.parallel for estimate in estimates):
            raise ValueError(
                f'A ratio needs positive curves, but at some {self.by} one is not. Use scale="difference".'
            )
        df = min(part._test_df for part in self._first.parts)
        nulls = [estimate.equal if link is None else estimate.parallel[link] for estimate in estimates]
        contrasts = [leading_contrasts(null, df) for null in nulls]
        return pooled_wald_test(contrasts, df, hotelling=True, trend_first=True)

    def _axis_across(self) -> tuple[str, str, list[Hashable]]:
        """Over the middle 95% of the rows, or at each of a few distinct values."""
        surface = self._surfaces[0]
        basis = surface.estimate.surface.basis.modifier
        if basis.degree == 1:
            return "horizons", self.by, [value for value in basis.centres.tolist() if value in self]
        low, high = np.clip(surface.bulk, *self.modifier_range)
        return "modifier", self.by, np.linspace(low, high, _DRAWN).tolist()
