"""The results of one surface in the dose and a modifier, and of its curve at one value of the modifier."""

import pickle
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any, NoReturn

import numpy as np

from e2bstat.balance.gaps import Gap
from e2bstat.curves.family import FAMILIES
from e2bstat.curves.intercepts import Columns
from e2bstat.inference.surface import Surface, SurfaceEstimate
from e2bstat.records.analysis import Modifier
from e2bstat.records.fit import Fit, SurfaceFit
from e2bstat.results.diagnostics import Checks
from e2bstat.results.nearby import SHOWN, Window, Windows
from e2bstat.results.sensitivity import LeftOut, Refit, leave_each_out
from e2bstat.results.single import DoseResponseResults
from e2bstat.results.storage import soundness
from e2bstat.results.storage.plain import from_plain, to_plain
from e2bstat.rows.blocks import Array
from e2bstat.rows.profile import DoseProfile, rounded
from e2bstat.rows.ranks import quantiles

_FUNCTIONS = ("refit", "by_route")  # the attributes that need cloudpickle


class SurfaceResults:
    """A fitted surface. `overall`, the fit without the modifier, supplies the weights and the description.

    `landmarks` are the values of the modifier that tables show, and `bulk` the range that figures span.
    """

    def __init__(
        self, overall: DoseResponseResults, estimate: SurfaceEstimate, landmarks: Array, bulk: Array
    ) -> None:
        assert overall.analysis.modifier is not None
        self.overall, self.estimate, self.name = overall, estimate, overall.analysis.modifier.name
        self.landmarks, self.bulk = landmarks, bulk
        self.ends = tuple(estimate.surface.basis.modifier.knots[[0, -1]].tolist())
        self.refit: Any = None  # this and `by_route` are a `SurfaceFit`'s, and None once loaded
        self.by_route: Any = None
        # By confounder, the surface without it; and for the others, why there is none.
        self.refits: tuple[dict[str, Surface], dict[str, str]] | None = None
        self.checks: dict[float, Checks] = defaultdict(Checks)  # by the modifier's value
        self._routes: dict[str, SurfaceResults] = {}

    @classmethod
    def from_fit(cls, fit: SurfaceFit) -> "SurfaceResults":
        """Wrap a finished fit, and choose the values of the modifier to show."""
        sample = fit.overall.study.rows.sample(100_000)
        assert sample.modifier is not None
        values = sample.modifier[sample.sample_weights > 0]
        if len(np.unique(quantiles(values, SHOWN))) < len(SHOWN) / 2:  # most rows share one value
            values = np.unique(values)
        landmarks, bulk = quantiles(values, SHOWN), quantiles(values, np.array([0.025, 0.975]))
        if (basis := fit.estimate.surface.basis.modifier).degree > 1:
            landmarks = rounded(landmarks, values)
        elif basis.size <= len(SHOWN):
            landmarks = basis.centres
        results = cls(DoseResponseResults.from_fit(fit.overall), fit.estimate, landmarks, bulk)
        results.refit, results.by_route = fit.refit, fit.by_route
        return results

    @classmethod
    def from_record(cls, record: Mapping[str, Any]) -> "SurfaceResults":
        """The inverse of `record`."""
        overall = DoseResponseResults.from_record(record["overall"])
        estimate = from_plain(SurfaceEstimate, record["estimate"])
        landmarks, bulk = (from_plain(Array, record[name]) for name in ("landmarks", "bulk"))
        windows = from_plain(tuple[Window, ...], record["windows"])
        soundness.require(overall.analysis.modifier and windows and bulk.shape == (2,), "modifier")
        soundness.check_surface(estimate.surface)
        results = cls(overall, estimate, landmarks, bulk)
        results.windows, results.centres = windows, np.array([window.centre for window in windows])
        if record["refits"] is not None:
            surfaces, failures = record["refits"]
            results.refits = from_plain(dict[str, Surface], surfaces), from_plain(dict[str, str], failures)
            for surface in results.refits[0].values():
                soundness.check_surface(surface)
        for value, checks in record.get("checks", ()):
            results.checks[float(value)] = from_plain(Checks, checks)
            results.checks[float(value)].require_sound()
        for value in np.clip(results.centres, *results.ends).tolist():
            curve = CurveAtValue(results, value)
            soundness.check_curve(curve.curve, curve.analysis, curve.profile, curve.dose_range)
        return results

    def __getstate__(self) -> dict[str, Any]:
        # The refit may hold the user's lambdas, which plain pickle refuses. The windows follow from the fit.
        import cloudpickle

        kept = {name: part for name, part in vars(self).items() if not isinstance(part, Windows)}
        return kept | {name: cloudpickle.dumps(kept[name]) for name in _FUNCTIONS} | {"_routes": {}}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, **{name: pickle.loads(state[name]) for name in _FUNCTIONS})

    def record(self, rows: bool) -> dict[str, Any]:
        """The surface as plain values, with the rows' weights or without."""
        refits, rare = self.refits, self.overall._withheld(rows)
        if refits is not None:
            kept = LeftOut(dict.fromkeys(refits[0], ()), refits[1]).without(rare.confounders)
            refits = {term: refits[0][term] for term in kept.refits}, kept.failures
        computed = {value: checks for value, checks in self.checks.items() if checks.routes or checks.scales}
        parts = {
            "estimate": self.estimate,
            "landmarks": self.landmarks,
            "bulk": self.bulk,
            "windows": [self.windows[place] for place in range(len(self.centres))],
            "refits": refits,
            "checks": [(value, checks.without(rare)) for value, checks in computed.items()],
        }
        return to_plain(parts) | {"overall": self.overall._record(rows)}

    @cached_property
    def windows(self) -> Any:
        """The `Window` around each of the `centres`: computed on first use, or a tuple once loaded."""
        diagnostics: Any = self.overall._diagnostics
        return Windows(diagnostics.fit, self.overall.profile, self.overall.dose_range)

    @cached_property
    def centres(self) -> Array:
        return self.windows.centres

    def nearest(self, value: float) -> int:
        """The index of the window whose centre is nearest to this value."""
        return int(np.abs(self.centres - value).argmin())

    def routed(self, route: str) -> "SurfaceResults":
        """The surface under one of the routes of `compare`."""
        if route not in self._routes:
            other = self.overall._with_rows("compare").by_route(route)
            other = replace(other, analysis=replace(other.analysis, modifier=self.overall.analysis.modifier))
            overall = DoseResponseResults.from_fit(other)
            self._routes[route] = SurfaceResults(overall, self.by_route(other), self.landmarks, self.bulk)
        return self._routes[route]


class CurveAtValue(DoseResponseResults):
    """The curve among the rows with one value of a modifier.

    It has the whole fit's weights, and the doses and gaps of the rows whose modifier is near that value.
    """

    def __init__(self, surface: SurfaceResults, value: float) -> None:
        self._surface, self._value = surface, value
        overall, analysis = surface.overall, surface.overall.analysis
        curve = surface.estimate.curve(value, overall.curve, FAMILIES[analysis.family].link_name)
        analysis = replace(analysis, modifier=Modifier(surface.name, value))
        super().__init__(curve, analysis, overall._diagnostics)

    def __reduce__(self) -> tuple[Any, ...]:
        return CurveAtValue, (self._surface, self._value)

    @property
    def profile(self) -> DoseProfile:
        return replace(super().profile, binned=self._window.binned, at_points=self._window.at_points)

    @property
    def gaps(self) -> tuple[Gap, ...]:
        return self._window.gaps

    @property
    def _window(self) -> Window:
        return self._surface.windows[self._surface.nearest(self._value)]

    @property
    def _refits(self) -> LeftOut | None:
        if self._surface.refits is None:
            return None
        surfaces, failures = self._surface.refits
        curves = {term: Refit(s.shown, s.params(self._value), s.link) for term, s in surfaces.items()}
        return LeftOut({term: (curve,) for term, curve in curves.items()}, failures)

    @property
    def _checks(self) -> Checks:
        return self._surface.checks[self._value]

    def _make_refits(self, fit: Fit) -> None:
        self._surface.refits = leave_each_out(fit, self._surface.refit)

    def _by_route(self, route: str) -> DoseResponseResults:
        return CurveAtValue(self._surface.routed(route), self._value)

    def _population(self) -> Columns:
        return self._surface.windows.factors(self._surface.nearest(self._value))

    def _default_fit(self, call: str) -> NoReturn:
        raise ValueError(
            f"{call}() is for a whole population, so it takes no modifier. Fit without one, or with by."
        )
