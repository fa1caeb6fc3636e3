"""What is read off a fitted curve: predictions, contrasts, slopes and tests."""

from abc import abstractmethod
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from e2bstat.balance.gaps import Gap
from e2bstat.estimands import grid, targets
from e2bstat.estimands.best_dose import GOALS, BestDose, best_dose
from e2bstat.estimands.elasticity import elasticities, logarithm_in
from e2bstat.inference.bands import square_root
from e2bstat.inference.estimate import Contrasts, CurveEstimate
from e2bstat.inference.few_rows import allowances, variance_rows
from e2bstat.inference.links import on_link
from e2bstat.inference.wald import WaldTest, simes_with_trend, wald_test
from e2bstat.inputs.checks import one_of
from e2bstat.records.analysis import Analysis
from e2bstat.results.coefficients import Coefficients, ModelNames
from e2bstat.results.prediction import Prediction, check_alpha, read_doses
from e2bstat.rows.blocks import Array
from e2bstat.rows.profile import DoseProfile
from e2bstat.summaries.facts import main_terms

_UNTESTABLE = {
    "flat": "This curve has no shape to test: it was estimated at a single dose.",
    "linear": "This curve can only be straight, so there is no curvature to test. That needs at least three "
    'distinct doses and a flexible curve: refit with curve="spline", or s(dose) in a formula.',
}


class CurveEstimates(Coefficients):
    """The numbers of one curve. `params` is on the link's scale."""

    curve: CurveEstimate
    analysis: Analysis

    @property
    @abstractmethod
    def dose_range(self) -> tuple[float, float]:
        """The lowest and the highest dose observed."""

    @property
    @abstractmethod
    def profile(self) -> DoseProfile:
        """The histogram of the doses, unweighted and weighted, and their quantiles."""

    @property
    @abstractmethod
    def gaps(self) -> tuple[Gap, ...]:
        """Violations of positivity: doses that some `kind` of row never gets, from `low` to `high`.

        Each also has the `share` of the rows that are of that kind.
        """

    @abstractmethod
    def balance_table(self) -> pd.DataFrame:
        """Each term's correlation with the dose, before and after weighting.

        Returns
        -------
        DataFrame
            A row for each term, with the columns of `BalanceResults.table`.
        """

    @property
    def parts(self) -> tuple[Any, ...]:
        """The fits behind the curve: itself, or one for each imputed data set."""
        return (self,)

    @property
    def model(self) -> ModelNames:
        return ModelNames(self.analysis.outcome, list(self.analysis.param_names))

    @property
    def nobs(self) -> int:
        """The number of rows used."""
        return self.analysis.rows

    @property
    def cov_type(self) -> str:
        """As passed to `fit`."""
        return self.analysis.cov_type

    @property
    def df_resid(self) -> float:
        return self.curve.df

    def predict(self, doses: ArrayLike | None = None, *, extrapolate: bool = False) -> Array:
        """The curve on the outcome's scale, without intervals.

        Parameters
        ----------
        doses : float or array_like of shape (n,), optional
            By default, the doses that `summary` shows.
        extrapolate : bool
            Allow doses outside the observed range.

        Returns
        -------
        ndarray of shape (n,)

        Examples
        --------
        >>> import e2bstat
        >>> data = e2bstat.datasets.simulate()
        >>> fit = e2bstat.DoseResponse.from_formula("outcome ~ dose | age", data, method="entropy").fit()
        >>> fit.predict([4, 5, 6]).shape
        (3,)
        """
        values = self._doses(doses, extrapolate)
        chunks = np.array_split(values, len(values) // 65536 + 1)  # bounds the memory of the basis
        with np.errstate(over="ignore"):
            linear = np.hstack([self.curve.basis(chunk) @ self.curve.params for chunk in chunks])
            return self.curve.scale.mean(linear)

    def get_prediction(self, doses: ArrayLike | None = None, *, extrapolate: bool = False) -> Prediction:
        """The mean outcome had everyone received each dose, with intervals.

        Parameters
        ----------
        doses : float or array_like of shape (n,), optional
            By default, the doses that `summary` shows.
        extrapolate : bool
            Allow doses outside the observed range.

        Returns
        -------
        Prediction
            Call its `summary_frame` for a table.

        Examples
        --------
        >>> import e2bstat
        >>> data = e2bstat.datasets.simulate()
        >>> fit = e2bstat.DoseResponse.from_formula("outcome ~ s(dose) | age", data, method="entropy").fit()
        >>> fit.get_prediction([4, 6]).summary_frame().index.tolist()
        [4.0, 6.0]
        """
        values = self._doses(doses, extrapolate)
        means = self._prediction(values, targets.means(self.curve, values))
        horizon = self.analysis.ceiling
        return replace(means, _compares=False, _may_vanish=not self.analysis.parametric, _horizon=horizon)

    def contrast(
        self, doses: ArrayLike, reference: ArrayLike, scale: str = "difference", *, extrapolate: bool = False
    ) -> Prediction:
        """The curve at each dose against the curve at a reference dose.

        Parameters
        ----------
        doses : float or array_like of shape (n,)
        reference : float or array_like of shape (n,)
        scale : {"difference", "ratio", "odds_ratio"}
            The first two compare means: for a binary outcome, risks. The last needs a curve of risks.
        extrapolate : bool
            Allow doses outside the observed range.

        Returns
        -------
        Prediction

        Examples
        --------
        >>> import e2bstat
        >>> data = e2bstat.datasets.simulate()
        >>> fit = e2bstat.DoseResponse.from_formula("outcome ~ s(dose) | age", data, method="entropy").fit()
        >>> fit.contrast([4, 6], reference=4, scale="ratio").predicted_mean[:1]
        array([1.])
        """
        values = read_doses(doses, self.analysis.dose, self.dose_range, extrapolate)
        references = read_doses(reference, self.analysis.dose, self.dose_range, extrapolate)
        if len(references) not in (1, len(values)):
            raise ValueError(
                f"reference has {len(references)} values for {len(values)} doses. Pass one, or one for each."
            )
        high, low = targets.means_at_each(self.curve, values, references)
        targets.check_comparable(high, scale, values, self.analysis.dose)
        targets.check_comparable(low, scale, references, self.analysis.dose)
        contrast = self._prediction(values, targets.compare(high, low, scale, self.curve.link))
        if (scale, self.curve.link) != ("ratio", "logit") or self.analysis.parametric:
            return contrast
        # A flexible curve's risk ratio takes its limits from the joint distribution of the two log odds.
        log_odds = np.array(np.broadcast_arrays(high.values, low.values))
        base, change = low.gradient @ self._root, (high.gradient - low.gradient) @ self._root
        loadings = np.array(np.broadcast_arrays(base + change, base))  # so that a dose cancels with itself
        return replace(contrast, _risks=(log_odds, loadings))

    def derivative(
        self, doses: ArrayLike | None = None, *, scale: str = "slope", extrapolate: bool = False
    ) -> Prediction:
        """The slope of the curve on the outcome's scale, or its elasticity.

        Parameters
        ----------
        doses : float or array_like of shape (n,), optional
            By default, the doses that `summary` shows.
        scale : {"slope", "elasticity"}
            An elasticity is the slope of the curve's logarithm in that of the dose. A logarithm that the
            formula took is not taken again, so for ``log(y) ~ log(price)`` it is the slope.
        extrapolate : bool
            Allow doses outside the observed range.

        Returns
        -------
        Prediction

        Examples
        --------
        >>> import e2bstat
        >>> data = e2bstat.datasets.simulate()
        >>> fit = e2bstat.DoseResponse.from_formula("outcome ~ dose | age", data, method="entropy").fit()
        >>> print(round(fit.derivative(5).predicted_mean[0] / fit.params["dose"], 6))
        1.0
        """
        one_of("scale", scale, ("slope", "elasticity"))
        self._refuse_steps("slope")
        values, analysis = self._doses(doses, extrapolate), self.analysis
        if scale == "slope":
            return self._prediction(values, targets.slopes(self.curve, values))
        if doses is None and logarithm_in(analysis.dose) is None and values.max() > 0:
            values = values[values > 0]
        return self._prediction(values, elasticities(self.curve, values, analysis))

    def best_dose(
        self, goal: str = "max", *, limits: tuple[float, float] | None = None, alpha: float = 0.05
    ) -> BestDose:
        """The dose at which the curve is highest or lowest, and the doses that cannot be ruled out.

        Parameters
        ----------
        goal : {"max", "min"}
        limits : (float, float), optional
            The doses to choose among; by default, the observed range.
        alpha : float
            The chance that a best dose is ruled out, also when the curve is flat or best at an edge.

        Returns
        -------
        BestDose
            With `dose`, `lower` and `upper`.

        Examples
        --------
        >>> import e2bstat
        >>> data = e2bstat.datasets.simulate()
        >>> fit = e2bstat.DoseResponse.from_formula("outcome ~ s(dose) | age", data, method="entropy").fit()
        >>> best = fit.best_dose("max", limits=(3, 7))
        >>> 3 <= best.lower <= best.dose <= best.upper <= 7
        True
        """
        one_of("goal", goal, GOALS)
        check_alpha(alpha)
        grid.check_limits(limits)
        ends = self._doses(self.dose_range if limits is None else limits, False)
        return best_dose(self.curve, *grid.between(self.curve, *ends), goal, alpha, self._df)

    def test_flat(self) -> WaldTest:
        """Test that the dose has no effect.

        Returns
        -------
        WaldTest
            With `statistic` and `pvalue`.

        Examples
        --------
        >>> import e2bstat
        >>> data = e2bstat.datasets.simulate()
        >>> fit = e2bstat.DoseResponse.from_formula("outcome ~ s(dose) | age", data, method="entropy").fit()
        >>> fit.test_flat().pvalue < 0.05
        True
        """
        return self._test("flat")

    def test_linear(self) -> WaldTest:
        """Test that the curve is straight.

        The scale is that of a named family's link, and otherwise the outcome's own.

        Returns
        -------
        WaldTest
            With `statistic` and `pvalue`.
        """
        return self._test("linear")

    def variance_parts(self, doses: ArrayLike | None = None, *, extrapolate: bool = False) -> pd.DataFrame:
        """Where the uncertainty comes from.

        Parameters
        ----------
        doses : float or array_like of shape (n,), optional
            By default, the doses that `summary` shows.
        extrapolate : bool
            Allow doses outside the observed range.

        Returns
        -------
        DataFrame
            A row for each dose and a column for each part. Each row sums to the square of ``mean_se``.
        """
        values = self._doses(doses, extrapolate)
        _, gradient = on_link(self.curve, values, "identity")
        loadings = {part.name: gradient @ square_root(part.covariance) for part in self.curve.parts}
        columns = {name: np.sum(part**2, axis=1) for name, part in loadings.items()}
        return pd.DataFrame(columns, pd.Index(values, name=self.analysis.dose))

    @property
    def _values(self) -> Array:
        return self.curve.params

    @property
    def _covariance(self) -> Array:
        return self.curve.covariance

    def _df(self, gradient: Array) -> float | Array:
        """The degrees of freedom of each linear combination in the rows of `gradient`."""
        return self.curve.df_of(gradient)

    def _params_df(self) -> float | Array:
        return self._df(np.eye(self.curve.basis.size))

    @cached_property
    def _root(self) -> Array:
        """A square root L of the parameters' covariance L L'."""
        return square_root(self.curve.covariance)

    def _doses(self, doses: ArrayLike | None, extrapolate: bool) -> Array:
        given = self.profile.landmarks if doses is None else doses
        return read_doses(given, self.analysis.dose, self.dose_range, extrapolate)

    def _prediction(self, doses: Array, target: targets.Target) -> Prediction:
        """The estimates in `target`, with their errors by the delta method."""
        index, loadings = pd.Index(doses, name=self.analysis.dose), target.gradient @ self._root
        return Prediction(index, self._df(target.gradient), target.values, loadings, target.scale)

    def _refuse_steps(self, wanted: str) -> None:
        if self.analysis.intervals:
            dose = self.analysis.dose
            raise ValueError(f"The steps of cut() have no {wanted}. Refit with s({dose}), or use contrast().")

    def _test(self, shape: str) -> WaldTest:
        """The Wald test that the curve is "flat", is "linear", or has no "trend"."""
        contrasts, df = self._test_contrasts(shape)
        return simes_with_trend(lambda count: wald_test(contrasts.first(count), df), contrasts.trend_first)

    def _test_contrasts(self, shape: str) -> tuple[Contrasts, float]:
        """The contrasts that are zero under the null, and the degrees of freedom of their covariance."""
        analysis, curve = self.analysis, self.curve
        if shape == "linear":
            self._refuse_steps("curvature to test")
        contrasts = curve.flat.first(1) if shape == "trend" else getattr(curve, shape)
        if not len(contrasts.values):
            raise ValueError(_UNTESTABLE[shape])
        # A joint test under estimated weights gets a small-sample correction. One contrast does not, so as to
        # agree with its interval; nor does a covariance that an outcome model or the clusters have corrected.
        estimated = analysis.weighting.adjusts and analysis.cov_type != "HC0"
        corrected = analysis.doubly_robust or analysis.weighting.trains or contrasts.df is not None
        if len(contrasts.values) < 2 or corrected or not (estimated and curve.small_sample_tests):
            return contrasts, self._test_df
        # A smoother's sandwich is corrected for leverage, but each contrast rests on part of the rows.
        if curve.model_assisted:
            inflation, rows_df = 1.0, variance_rows(self.profile) / 2
        else:
            inflation, rows_df = self._small_sample_correction()
        df = max(1 / (1 / self._test_df + 1 / rows_df), 1.0)
        return replace(contrasts, covariance=inflation * contrasts.covariance), df

    def _small_sample_correction(self) -> tuple[float, float]:
        """The factor that undoes the sandwich's downward bias, and the degrees of freedom of the rows."""
        # Balancing estimates about two parameters for each term and for the constant.
        parameters = 2 * (1 + len(main_terms(self.balance_table())))
        return allowances(self.curve, self.profile, parameters * self.analysis.weighting.adjusts)

    @property
    def _test_df(self) -> float:
        """The degrees of freedom of one fit's covariance: at most a bootstrap's replicates less one."""
        replicates = self.analysis.bootstrap_replicates * self.curve.small_sample_tests
        return min(self.curve.df, (replicates or np.inf) - 1)
