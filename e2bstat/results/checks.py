"""Sensitivity analyses of a contrast: to the method, to each confounder, and to an unmeasured one."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from e2bstat.estimands.e_value import EValue, as_ratios, of_contrast
from e2bstat.estimands.omitted import BiasScale
from e2bstat.estimands.routes import ROUTES, Routes
from e2bstat.inference.bands import pointwise_critical
from e2bstat.results.comparison import Comparison, route_estimate
from e2bstat.results.estimates import CurveEstimates
from e2bstat.results.prediction import check_alpha, read_pair
from e2bstat.results.robustness import Robustness
from e2bstat.results.sensitivity import LeftOut, Sensitivity


class SensitivityAnalyses(CurveEstimates):
    """Each analysis is made in every imputed data set, and then pooled."""

    @property
    def can_leave_out(self) -> bool:
        """Whether `sensitivity` has its refits, or the data to make them."""
        return all(part._study is not None or part._refits is not None for part in self.parts)

    def left_out(self) -> LeftOut:
        """The curve refitted without each confounder, which `sensitivity` presents."""
        parts = [part._leave_each_out() for part in self.parts]
        failures = {term: reason for part in parts for term, reason in part.failures.items()}
        terms = [term for term in parts[0].refits if term not in failures]
        return LeftOut({term: tuple(part.refits[term][0] for part in parts) for term in terms}, failures)

    def e_value(self, dose: float | None = None, reference: float | None = None) -> EValue:
        """How strong an unmeasured confounder must be to explain away a contrast.

        Parameters
        ----------
        dose, reference : float, optional
            The contrast; by default the upper quartile of the dose against the lower.

        Returns
        -------
        EValue
            With `estimate`, and `limit` for the interval.

        References
        ----------
        VanderWeele, T. J. and Ding, P. (2017). Sensitivity analysis in observational research: introducing
        the E-value. Annals of Internal Medicine, 167(4), 268-274.

        Examples
        --------
        >>> import e2bstat
        >>> data = e2bstat.datasets.simulate()
        >>> fit = e2bstat.DoseResponse.from_formula("outcome ~ dose | age", data, method="entropy").fit()
        >>> strength = fit.e_value(6, reference=4)
        >>> 1 <= strength.limit < strength.estimate
        True
        """
        pair = read_pair(dose, reference, self.profile.typical, self.analysis.dose, "An E-value is for")
        continuous = self.analysis.values_family == "gaussian"
        contrast = self.contrast(*pair, "difference" if continuous else "ratio")
        effects = np.r_[contrast.predicted_mean, contrast.conf_int()[0]]
        ratios = as_ratios(effects, self.profile.outcome_sd) if continuous else effects
        return of_contrast(*pair, *ratios.tolist())

    def sensitivity(self, dose: float | None = None, reference: float | None = None) -> Sensitivity:
        """How the curve and one contrast move when each confounder is left out, and the contrast's E-value.

        The first call refits the model once for each confounder.

        Parameters
        ----------
        dose, reference : float, optional
            The contrast; by default the upper quartile of the dose against the lower.

        Returns
        -------
        Sensitivity
            With `table()`, `curves()`, `e_value`, `summary()` and `plot()`.

        References
        ----------
        VanderWeele, T. J. and Ding, P. (2017). Sensitivity analysis in observational research: introducing
        the E-value. Annals of Internal Medicine, 167(4), 268-274.
        """
        return Sensitivity(self, self.e_value(dose, reference), self.left_out())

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
        pair = self._distinct_pair("compare", dose, reference)
        this_fit = route_estimate(self.contrast(*pair, scale))
        others = Routes.pooled([part._routes(*pair, scale) for part in self.parts])
        return Comparison(self.analysis, replace(others, estimates=others.estimates | {ROUTES[-1]: this_fit}))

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
        >>> value = fit.robustness(6, reference=4)
        >>> 0 < value.limit < value.estimate < 1
        True
        """
        check_alpha(alpha)
        pair = self._distinct_pair("robustness", dose, reference)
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
        """The last call of `robustness`, at the 95% level, if it was of one contrast in every part."""
        pairs = {(last.dose, last.reference) for part in self.parts for last in part._checks.asked[-1:]}
        called = len(pairs) == 1 and all(part._checks.asked for part in self.parts)
        return self.robustness(*pairs.pop()) if called else None

    def _default_checks(self) -> tuple[Comparison | None, Robustness | None]:
        """`compare()` and `robustness()`, or None for one that is refused, as by a loaded result."""
        comparison = robustness = None
        with suppress(ValueError):
            comparison = self.compare()
        with suppress(ValueError):
            robustness = self.robustness()
        return comparison, robustness

    def _distinct_pair(self, call: str, dose: float | None, reference: float | None) -> tuple[float, float]:
        pair = read_pair(dose, reference, self.profile.typical, self.analysis.dose, f"{call}() is for")
        if pair[0] == pair[1]:
            raise ValueError(f"dose and reference are both {pair[0]:g}. {call}() needs two that differ.")
        return pair
