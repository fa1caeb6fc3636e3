"""What one curve's result needs besides its estimate: computed from the rows on first use, or loaded."""

import pickle
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from e2bstat.balance.gaps import Gap
from e2bstat.curves.basis import Basis
from e2bstat.estimands.omitted import BiasScale
from e2bstat.estimands.routes import ROUTES, Routes
from e2bstat.estimands.targets import COMPARISONS
from e2bstat.records.fit import Fit
from e2bstat.results.balance import describe_weights
from e2bstat.results.overlap import Overlap
from e2bstat.results.rare_levels import RareLevels
from e2bstat.results.sensitivity import LeftOut
from e2bstat.results.storage.soundness import check_function, require
from e2bstat.rows.blocks import Array, Block, Rows
from e2bstat.rows.profile import DoseProfile, describe_doses, dose_range
from e2bstat.weights.interface import Trained


@dataclass
class Checks:
    """What `compare` and `robustness` have computed for one fit, the latest last. Files keep it."""

    routes: tuple[Routes, ...] = ()
    scales: tuple[BiasScale, ...] = ()
    unasked: int = 0  # how many of the last `scales` only a report called for

    @property
    def asked(self) -> tuple[BiasScale, ...]:
        return self.scales[: len(self.scales) - self.unasked]

    def without(self, rare: RareLevels) -> "Checks":
        """Without the benchmarks and error messages that would describe a few rows alone."""
        reason = "The reason is left out, since it may describe a few rows alone."
        routes = [replace(known, failures=dict.fromkeys(known.failures, reason)) for known in self.routes]
        scales = [
            replace(known, benchmarks=tuple(b for b in known.benchmarks if b.name not in rare.confounders))
            for known in self.scales
        ]
        return Checks(tuple(routes) if rare.features else self.routes, tuple(scales), self.unasked)

    def require_sound(self) -> None:
        """Refuse values from a damaged file."""
        for known in self.routes:
            complete = sorted([*known.estimates, *known.failures]) == sorted(ROUTES[:-1])
            require(complete and known.scale in COMPARISONS, "comparison")
        require(0 <= self.unasked <= len(self.scales), "robustness")
        for scale in self.scales:
            shares = [r2 for b in scale.benchmarks for r2 in (b.r2_dose, b.r2_outcome)]
            sizes = np.r_[scale.linear, scale.quadratic, scale.error]
            require(scale.linear.shape == scale.quadratic.shape == (len(scale.linear),), "robustness")
            require(np.all(np.isfinite(sizes) & (sizes >= 0)) and len(scale.linear), "robustness")
            require(all(0 <= r2 < 1 for r2 in shares), "robustness")


@dataclass
class SavedDiagnostics:
    """The diagnostics in a record, under their names there. Older files lack the last two."""

    dose_range: tuple[float, float]
    profile: DoseProfile
    balance: Any
    trained: Trained | None
    left_out: LeftOut | None
    gaps: tuple[Gap, ...] = ()
    checks: Checks = field(default_factory=Checks)

    def __post_init__(self) -> None:
        self.checks.require_sound()
        require(all(-np.inf < gap.low <= gap.high < np.inf for gap in self.gaps), "gaps")
        for refits in self.left_out.refits.values() if self.left_out else ():
            require(len(refits) == 1, "refits")
            check_function(refits[0].basis, refits[0].params, refits[0].link)


class FitDiagnostics:
    """The same diagnostics of a fit that has its rows, and the other fits that some analyses need."""

    def __init__(self, fit: Fit, left_out: LeftOut | None = None, checks: Checks | None = None) -> None:
        self.fit, self.trained = fit, fit.weighting.trained
        self.left_out, self.checks = left_out, checks or Checks()
        self._by_route: dict[str, Fit] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        # A fit may hold the user's lambdas and local classes, which plain pickle refuses.
        import cloudpickle

        return _unpickled, (cloudpickle.dumps(self.fit), self.left_out, self.checks)

    @cached_property
    def dose_range(self) -> tuple[float, float]:
        return dose_range(self.fit.study.rows)

    @cached_property
    def profile(self) -> DoseProfile:
        curve, rows = self.fit.curve, self.fit.weighting.rows
        profile = describe_doses(rows, self.dose_range, curve.basis.point_mass, curve.support)
        return _by_interval(profile, curve.basis, rows) if self.fit.analysis.intervals else profile

    @cached_property
    def overlap(self) -> Overlap:
        self.fit.study.require_unchanged()
        return Overlap.of(self.fit.study, self.dose_range)

    @property
    def gaps(self) -> tuple[Gap, ...]:
        return tuple(self.overlap.members)

    @cached_property
    def balance(self) -> Any:
        return describe_weights(self.fit.study, self.fit.weighting)

    @cached_property
    def default(self) -> Fit:
        """The default estimator on the same rows, from which shifts are estimated."""
        return self.fit.as_default(self.fit.study) if self.fit.as_default else self.fit

    def by_route(self, route: str) -> Fit:
        """The same curve, adjusted by one of the routes of `compare`."""
        if route not in self._by_route:
            assert self.fit.by_route is not None
            self._by_route[route] = self.fit.by_route(route)
        return self._by_route[route]


def _unpickled(fit: bytes, left_out: LeftOut | None, checks: Checks) -> FitDiagnostics:
    return FitDiagnostics(pickle.loads(fit), left_out, checks)


def _by_interval(profile: DoseProfile, basis: Basis, rows: Rows) -> DoseProfile:
    """For the steps of `cut`: tables show each interval's mean dose, and contrast the last with the first."""
    breaks = basis.knots[1:-1]

    def sums(block: Block) -> tuple[Array, ...]:
        interval, weights = np.searchsorted(breaks, block.dose, "right"), block.sample_weights
        return tuple(np.bincount(interval, term, len(breaks) + 1) for term in (weights * block.dose, weights))

    lows, highs = basis.knots[:-1], np.nextafter(basis.knots[1:], -np.inf)
    doses = np.array(list(map(_rounded, np.clip(np.divide(*rows.sum(sums)), lows, highs), lows, highs)))
    return replace(profile, landmarks=doses, typical=doses[[0, -1]])


def _rounded(dose: float, low: float, high: float) -> float:
    """The dose to the fewest digits, from three, that keep it in its interval."""
    candidates = (float(f"{dose:.{digits}g}") for digits in range(3, 18))
    return next(value for value in candidates if low <= value <= high)
