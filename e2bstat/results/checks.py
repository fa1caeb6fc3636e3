"""What referees ask of a contrast: how other methods answer, and what an omitted confounder could do."""

from abc import abstractmethod
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from e2bstat.estimands import targets
from e2bstat.estimands.omitted import BiasScale
from e2bstat.estimands.routes import ROUTES, RouteEstimate, Routes
from e2bstat.estimands.textbook import Textbook
from e2bstat.inference.bands import pointwise_critical
from e2bstat.inputs.messages import spelt
from e2bstat.records.fit import Fit
from e2bstat.results.comparison import Comparison
from e2bstat.results.estimates import CurveEstimates
from e2bstat.results.prediction import Prediction, check_alpha
from e2bstat.results.rare_levels import RareLevels
from e2bstat.results.robustness import Robustness
from e2bstat.results.storage import soundness
from e2bstat.rows.blocks import Array
from e2bstat.rows.intercepts import Columns


@dataclass(frozen=True)
class Checks:
    """Those that one fit has been put to, the latest last. They are a few numbers, and are saved with it."""

    routes: tuple[Routes, ...] = ()
    scales: tuple[BiasScale, ...] = ()

    def withholding(self, rare: RareLevels) -> "Checks":
        """Without what would describe a few rows alone, as an error message may."""

        def redacted(found: Routes) -> Routes:
            reason = "The reason is left out, since it may describe a few rows alone."
            return replace(found, failures=dict.fromkeys(found.failures, reason)) if rare.features else found

        def common(found: BiasScale) -> BiasScale:
            kept = tuple(each for each in found.benchmarks if each.name not in rare.confounders)
            return replace(found, benchmarks=kept)

        return Checks(tuple(map(redacted, self.routes)), tuple(map(common, self.scales)))

    def require_sound(self) -> None:
        for found in self.routes:
            named = sorted([*found.estimates, *found.failures]) == sorted(ROUTES[:-1])
            soundness.require(named and found.scale in targets.COMPARISONS, "comparison")
        for scale in self.scales:
            shares = [r2 for each in scale.benchmarks for r2 in (each.r2_dose, each.r2_outcome)]
            sizes = np.r_[scale.linear, scale.quadratic, scale.error]
            soundness.require(
                scale.linear.shape == scale.quadratic.shape == (len(scale.linear),), "robustness"
            )
            soundness.require(np.all(np.isfinite(sizes) & (sizes >= 0)) and len(scale.linear), "robustness")
            soundness.require(all(0 <= r2 < 1 for r2 in shares), "robustness")


class CheckedContrasts(CurveEstimates):
    @property
    @abstractmethod
    def parts(self) -> tuple[Any, ...]:
        """The fits behind the curve: one, or one for each imputed data set."""

    def compare(
        self, dose: float | None = None, reference: float | None = None, scale: str = "difference"
    ) -> Comparison:
        """One contrast by five routes, to show which step of the analysis moves it.

        They are this fit's curve unadjusted, the textbook regression, its curve by the outcome model alone
        and by entropy weights alone, and this fit.

        Parameters
        ----------
        dose, reference : float, optional
            The contrast; by default the upper quartile of the dose against the lower.
        scale : {"difference", "ratio", "odds_ratio"}

        Returns
        -------
        Comparison
            With `table()`, `summary()` and `plot()`.

        Examples
        --------
        >>> import e2bstat
        >>> data = e2bstat.datasets.simulate()
        >>> fit = e2bstat.DoseResponse.from_formula("outcome ~ dose | age", data, method="entropy").fit()
        >>> fit.compare(6, reference=4).table().index.tolist()
        ['unadjusted', 'regression', 'outcome model', 'entropy weights', 'this fit']
        """
        pair = self._pair("compare", dose, reference)
        own = _estimate_of(self.contrast(*pair, scale))
        others = Routes.pooled([part._routes(*pair, scale) for part in self.parts])
        return Comparison(self.analysis, replace(others, estimates=others.estimates | {ROUTES[-1]: own}))

    def robustness(
        self, dose: float | None = None, reference: float | None = None, alpha: float = 0.05
    ) -> Robustness:
        """How strong an unmeasured confounder must be to explain away a difference between two doses.

        Its strength is the share that it explains of what the measured confounders leave of the dose's
        variance, and of what they and the dose leave of the outcome's. It is taken not to modify the dose's
        effect; the summary states its model. Once this has been called, `methods` describes it.

        Parameters
        ----------
        dose, reference : float, optional
            The contrast; by default the upper quartile of the dose against the lower.
        alpha : float
            0.05 gives 95% intervals.

        Returns
        -------
        Robustness
            With `estimate`, `limit`, `bounds()`, `benchmark()`, `summary()` and `plot()`.

        References
        ----------
        Cinelli, C. and Hazlett, C. (2020). Making sense of sensitivity: extending omitted variable bias.
        Journal of the Royal Statistical Society, Series B, 82(1), 39-67.

        Chernozhukov, V., Cinelli, C., Newey, W., Sharma, A. and Syrgkanis, V. (2022). Long story short:
        omitted variable bias in causal machine learning. NBER Working Paper 30302.

        Examples
        --------
        >>> import e2bstat
        >>> data = e2bstat.datasets.simulate()
        >>> fit = e2bstat.DoseResponse.from_formula("outcome ~ dose | age", data, method="entropy").fit()
        >>> found = fit.robustness(6, reference=4)
        >>> 0 < found.limit < found.estimate < 1
        True
        """
        check_alpha(alpha)
        pair = self._pair("robustness", dose, reference)
        contrast = self.contrast(*pair)
        return Robustness(
            self.analysis,
            BiasScale.pooled([part._bias_scale(*pair) for part in self.parts]),
            contrast.predicted_mean.item(),
            tuple(contrast.conf_int(alpha)[0].tolist()),
            float(alpha),
            pointwise_critical(alpha, contrast.df).item(),
            self.curve.link,
        )

    def _latest_robustness(self) -> Robustness | None:
        """At the 95% level, if every part has been asked for the same contrast last."""
        pairs = {(each.dose, each.reference) for part in self.parts for each in part._checks.scales[-1:]}
        asked = len(pairs) == 1 and all(part._checks.scales for part in self.parts)
        return self.robustness(*pairs.pop()) if asked else None

    def _default_checks(self) -> tuple[Comparison | None, Robustness | None]:
        """Each is None where it is refused, as by a loaded result that was saved without it."""
        comparison = robustness = None
        with suppress(ValueError):
            comparison = self.compare()
        with suppress(ValueError):
            robustness = self.robustness()
        return comparison, robustness

    def _pair(self, call: str, dose: float | None, reference: float | None) -> tuple[float, float]:
        low, high = self.profile.typical
        both = high if dose is None else dose, low if reference is None else reference
        values = np.hstack([self._doses(each, False) for each in both])
        if len(values) != 2 or np.size(both[0]) != 1:
            raise ValueError(f"{call}() is for one contrast: pass a single dose and a single reference.")
        if values[0] == values[1]:
            raise ValueError(f"dose and reference are both {values[0]:g}. {call}() needs two that differ.")
        return float(values[0]), float(values[1])


def not_kept(call: str) -> ValueError:
    return ValueError(
        f"{call}() needs the rows, and a loaded result holds none. Call it for this contrast before "
        f"{spelt('save()', r='saving or converting')}, which then keeps the answer."
    )


def take_routes(
    fit: Fit,
    results_by: Callable[[str], CurveEstimates],
    among: Columns,
    dose: float,
    reference: float,
    scale: str,
) -> Routes:
    """All but the fit's own. The regression is averaged over the rows with the factors `among`."""
    fit.study.require_unchanged()

    def contrast(route: str) -> Prediction:
        if route == "regression":
            return _by_regression(fit, np.array([dose, reference]), scale, among)
        return results_by(route).contrast(dose, reference, scale)

    estimates, failures = {}, {}
    for route in ROUTES[:-1]:
        try:
            estimates[route] = _estimate_of(contrast(route))
        except ValueError as error:
            failures[route] = str(error)
    return Routes(dose, reference, scale, estimates, failures)


def _by_regression(fit: Fit, pair: Array, scale: str, among: Columns) -> Prediction:
    link, about = fit.curve.link, fit.analysis
    high, low = Textbook.fit(fit.study, link, fixed=about.cov_type == "HC0").means(pair, among)
    check = partial(targets.check_comparable, scale=scale, name=about.dose)
    check(high, doses=pair[:1])
    check(low, doses=pair[1:])
    found = targets.compare(high, low, scale, link)
    return Prediction(pd.Index(pair[:1]), fit.study.design.df, found.values, found.gradient, found.scale)


def _estimate_of(contrast: Prediction) -> RouteEstimate:
    estimate, se, lower, upper = contrast.summary_frame().iloc[0].tolist()
    return RouteEstimate(estimate, se, lower, upper, float(np.min(contrast.df)))
