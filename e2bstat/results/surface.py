"""One fit's surface, with what is known of its rows, and the results of its curve at one value."""

import pickle
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any, NoReturn

import numpy as np

from e2bstat.balance.gaps import Gap
from e2bstat.curves.family import FAMILIES
from e2bstat.estimands.omitted import BiasScale
from e2bstat.estimands.routes import Routes
from e2bstat.inference.surface import Surface, SurfaceEstimate
from e2bstat.records.analysis import Modifier
from e2bstat.records.fit import Fit, SurfaceFit
from e2bstat.results.checks import Checks, not_kept, take_routes
from e2bstat.results.nearby import SHOWN, Window, Windows
from e2bstat.results.rare_levels import RareLevels
from e2bstat.results.sensitivity import LeftOut, Refit, refit_without
from e2bstat.results.single import DoseResponseResults
from e2bstat.results.storage import soundness
from e2bstat.results.storage.plain import from_plain, to_plain
from e2bstat.rows.blocks import Array
from e2bstat.rows.intercepts import Columns
from e2bstat.rows.profile import DoseProfile, rounded
from e2bstat.rows.ranks import quantiles

Refits = tuple[
    dict[str, Surface], dict[str, str]
]  # by confounder, the surface without it or why there is none
_FUNCTIONS = ("refit", "by_route")


class SurfaceResults:
    """`overall` holds the weights and the description. Its curve is never shown."""

    def __init__(
        self, overall: DoseResponseResults, estimate: SurfaceEstimate, landmarks: Array, bulk: Array
    ) -> None:
        assert overall.analysis.modifier is not None
        self.overall, self.estimate, self.name = overall, estimate, overall.analysis.modifier.name
        self.landmarks, self.bulk = landmarks, bulk  # round values of the modifier, and the ends for figures
        self.ends = tuple(estimate.surface.basis.modifier.knots[[0, -1]].tolist())
        self.refit: Any = None
        self.refits: Refits | None = None
        self.by_route: Any = None
        self.checks: dict[float, Checks] = {}  # by the modifier's value
        self._routes: dict[str, SurfaceResults] = {}

    @classmethod
    def from_fit(cls, fit: SurfaceFit) -> "SurfaceResults":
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
        found = cls(DoseResponseResults.from_fit(fit.overall), fit.estimate, landmarks, bulk)
        found.refit, found.by_route = fit.refit, fit.by_route
        return found

    @classmethod
    def from_record(cls, record: Mapping[str, Any]) -> "SurfaceResults":
        overall = DoseResponseResults.from_record(record["overall"])
        estimate = from_plain(SurfaceEstimate, record["estimate"])
        landmarks, bulk = (from_plain(Array, record[name]) for name in ("landmarks", "bulk"))
        windows = from_plain(tuple[Window, ...], record["windows"])
        soundness.require(overall.analysis.modifier and windows and bulk.shape == (2,), "modifier")
        soundness.check_surface(estimate.surface)
        found = cls(overall, estimate, landmarks, bulk)
        found.windows, found.centres = windows, np.array([each.centre for each in windows])
        if record["refits"] is not None:
            surfaces, failures = record["refits"]
            found.refits = from_plain(dict[str, Surface], surfaces), from_plain(dict[str, str], failures)
            for surface in found.refits[0].values():
                soundness.check_surface(surface)
        for value, checks in record.get("checks", ()):
            found.checks[float(value)] = from_plain(Checks, checks)
            found.checks[float(value)].require_sound()
        for value in np.clip(found.centres, *found.ends).tolist():
            curve = found.at(value)
            soundness.check_curve(curve.curve, curve.analysis, curve.profile, curve.dose_range)
        return found

    def __getstate__(self) -> dict[str, Any]:
        # The refit may hold the user's lambdas, which plain pickle refuses. The windows follow from the fit.
        import cloudpickle

        kept = {name: each for name, each in vars(self).items() if not isinstance(each, Windows)}
        return kept | {name: cloudpickle.dumps(kept[name]) for name in _FUNCTIONS} | {"_routes": {}}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, **{name: pickle.loads(state[name]) for name in _FUNCTIONS})

    def record(self, rows: bool) -> dict[str, Any]:
        refits, whole = self.refits, rows and self.overall.holds_rows
        hidden = RareLevels() if whole else self.overall.balance._evidence.rare
        if refits is not None:
            kept = LeftOut(dict.fromkeys(refits[0], ()), refits[1]).withholding(hidden.confounders)
            refits = {term: refits[0][term] for term in kept.refits}, kept.failures
        parts = {
            "estimate": self.estimate,
            "landmarks": self.landmarks,
            "bulk": self.bulk,
            "windows": [self.windows[place] for place in range(len(self.centres))],
            "refits": refits,
            "checks": [(value, each.withholding(hidden)) for value, each in self.checks.items()],
        }
        return to_plain(parts) | {"overall": self.overall._record(rows)}

    @cached_property
    def windows(self) -> Any:
        return Windows(self._fit, self.overall.profile, self.overall.dose_range)

    @cached_property
    def centres(self) -> Array:
        return self.windows.centres

    def window(self, value: float) -> Window:
        return self.windows[self._nearest(value)]

    def among(self, value: float, call: str) -> Columns:
        """The factors that average over the rows of `window`, which the method `call` needs."""
        if self.by_route is None:
            raise not_kept(call)
        return self.windows.factors(self._nearest(value))

    def routed(self, route: str) -> "SurfaceResults":
        """The surface under one of the routes of `compare`."""
        if route not in self._routes:
            evidence: Any = self.overall._evidence
            other = evidence.by_route(route)
            other = replace(other, analysis=replace(other.analysis, modifier=self.overall.analysis.modifier))
            overall = DoseResponseResults.from_fit(other)
            self._routes[route] = SurfaceResults(overall, self.by_route(other), self.landmarks, self.bulk)
        return self._routes[route]

    def _nearest(self, value: float) -> int:
        return int(np.abs(self.centres - value).argmin())

    def at(self, value: float) -> "CurveAtValue":
        overall, about = self.overall, self.overall.analysis
        curve = self.estimate.curve(value, overall.curve, FAMILIES[about.family].link_name)
        evidence: Any = _AtValue(self, value)
        return CurveAtValue(curve, replace(about, modifier=Modifier(self.name, value)), evidence)

    def leave_each_out(self) -> None:
        """But for the modifier, which is always adjusted for."""
        if self.refits is not None or self.refit is None:
            return
        study = self._fit.study
        terms = study.labels.terms if self.overall.analysis.adjusts else ()
        others = [term.name for term in terms if self.name not in (term.name, *term.uses)]
        self.refits = refit_without(others, study, self.refit)

    @property
    def _fit(self) -> Fit:
        evidence: Any = self.overall._evidence
        return evidence.fit


class _AtValue:
    """A curve's evidence: the whole fit's weights, and the doses of the rows nearby."""

    def __init__(self, surface: SurfaceResults, value: float) -> None:
        self.surface, self.value = surface, value

    def __getattr__(self, name: str) -> Any:
        if name not in ("dose_range", "balance", "trained"):
            raise AttributeError(name)
        return getattr(self.surface.overall._evidence, name)

    @property
    def window(self) -> Window:
        return self.surface.window(self.value)

    @property
    def profile(self) -> DoseProfile:
        return self.window.profile(self.surface.overall.profile)

    @property
    def gaps(self) -> tuple[Gap, ...]:
        return self.window.gaps

    @property
    def left_out(self) -> LeftOut | None:
        if self.surface.refits is None:
            return None
        surfaces, failures = self.surface.refits
        refits: dict[str, tuple[Refit, ...]] = {
            term: (Refit(s.shown, s.params(self.value), s.link),) for term, s in surfaces.items()
        }
        return LeftOut(refits, failures)

    @property
    def checks(self) -> Checks:
        return self.surface.checks.get(self.value, Checks())

    @checks.setter
    def checks(self, checks: Checks) -> None:
        self.surface.checks[self.value] = checks

    def routes(self, dose: float, reference: float, scale: str) -> Routes:
        surface, among = self.surface, self.surface.among(self.value, "compare")
        return take_routes(
            surface._fit, lambda route: surface.routed(route).at(self.value), among, dose, reference, scale
        )

    def bias_scale(self, dose: float, reference: float) -> BiasScale:
        overall: Any = self.surface.overall._evidence
        among = self.surface.among(self.value, "robustness")
        return overall.bias_scale(dose, reference, among)


class CurveAtValue(DoseResponseResults):
    """The curve among the rows with one value of a modifier."""

    _evidence: Any

    @classmethod
    def from_record(cls, record: Mapping[str, Any]) -> DoseResponseResults:
        """Saved alone, it is an ordinary curve."""
        return DoseResponseResults.from_record(record)

    @property
    def can_leave_out(self) -> bool:
        surface = self._evidence.surface
        return surface.refit is not None or surface.refits is not None

    def left_out(self) -> LeftOut:
        self._evidence.surface.leave_each_out()
        return super().left_out()

    def _modelled(self, call: str) -> NoReturn:
        raise ValueError(
            f"{call}() is for a whole population, so it takes no modifier. Fit without one, or with by."
        )
