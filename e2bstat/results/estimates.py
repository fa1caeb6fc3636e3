"""What is read off a fitted curve: predictions, contrasts, slopes and tests."""

from abc import abstractmethod
from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from e2bstat.balance.gaps import Gap
from e2bstat.estimands import e_value, grid, targets
from e2bstat.estimands.best_dose import GOALS, BestDose, best_dose
from e2bstat.estimands.e_value import EValue
from e2bstat.estimands.elasticity import elasticities, logarithm_in
from e2bstat.inference.bands import square_root
from e2bstat.inference.estimate import Contrasts, CurveEstimate
from e2bstat.inference.links import on_link
from e2bstat.inference.wald import WaldTest, wald_test, with_trend
from e2bstat.inputs.checks import one_of
from e2bstat.records.analysis import Analysis
from e2bstat.results.coefficients import Coefficients, ModelNames
from e2bstat.results.prediction import Prediction, check_alpha, read_doses
from e2bstat.rows.blocks import Array
from e2bstat.rows.profile import DoseProfile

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
        """Where the doses lie, and the weight that they carry."""

    @property
    @abstractmethod
    def gaps(self) -> tuple[Gap, ...]:
        """The doses that some kind of row never gets: each has `kind`, `share`, `low` and `high`."""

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
        parts = np.array_split(values, len(values) // 65536 + 1)  # bounds the memory of the basis
        with np.errstate(over="ignore"):
            return self.curve.scale.mean(
                np.hstack([self.curve.basis(part) @ self.curve.params for part in parts])
            )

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
        both = targets.means_at_each(self.curve, values, references)
        for found, at in zip(both, (values, references), strict=True):
            targets.check_comparable(found, scale, at, self.analysis.dose)
        compared = self._prediction(values, targets.compare(both[0], both[1], scale, self.curve.link))
        if (scale, self.curve.link) != ("ratio", "logit") or self.analysis.parametric:
            return compared
        log_odds = np.array(np.broadcast_arrays(*(each.values for each in both)))
        low, apart = both[1].gradient @ self._root, (both[0].gradient - both[1].gradient) @ self._root
        loadings = np.array(np.broadcast_arrays(low + apart, low))  # so that a dose cancels with itself
        return replace(compared, _risks=(log_odds, loadings))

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
        values, about = self._doses(doses, extrapolate), self.analysis
        if scale == "slope":
            return self._prediction(values, targets.slopes(self.curve, values))
        if doses is None and logarithm_in(about.dose) is None and values.max() > 0:
            values = values[values > 0]
        return self._prediction(values, elasticities(self.curve, values, about))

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
        columns = {
            part.name: np.sum((gradient @ square_root(part.covariance)) ** 2, axis=1)
            for part in self.curve.parts
        }
        return pd.DataFrame(columns, pd.Index(values, name=self.analysis.dose))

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
        >>> found = fit.e_value(6, reference=4)
        >>> 1 <= found.limit < found.estimate
        True
        """
        low, high = self.profile.typical
        dose, reference = high if dose is None else dose, low if reference is None else reference
        if np.size(dose) != 1 or np.size(reference) != 1:
            raise ValueError("An E-value is for one contrast: pass a single dose and a single reference.")
        continuous = self.analysis.values_family == "gaussian"
        contrast = self.contrast(dose, reference, "difference" if continuous else "ratio")
        sizes = np.r_[contrast.predicted_mean, contrast.conf_int()[0]]
        ratios = e_value.as_ratios(sizes, self.profile.outcome_sd) if continuous else sizes
        return e_value.of_contrast(
            *(float(np.ravel(value)[0]) for value in (dose, reference)), *ratios.tolist()
        )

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
        return square_root(self.curve.covariance)

    def _doses(self, doses: ArrayLike | None, extrapolate: bool) -> Array:
        given = self.profile.landmarks if doses is None else doses
        return read_doses(given, self.analysis.dose, self.dose_range, extrapolate)

    def _prediction(self, doses: Array, target: targets.Target) -> Prediction:
        index = pd.Index(doses, name=self.analysis.dose)
        return Prediction(
            index, self._df(target.gradient), target.values, target.gradient @ self._root, target.scale
        )

    def _refuse_steps(self, wanted: str) -> None:
        if self.analysis.intervals:
            dose = self.analysis.dose
            raise ValueError(f"The steps of cut() have no {wanted}. Refit with s({dose}), or use contrast().")

    def _test(self, shape: str) -> WaldTest:
        contrasts, df = self._tested(shape)
        return with_trend(lambda count: wald_test(contrasts.first(count), df), contrasts.trend_first)

    def _tested(self, shape: str) -> tuple[Contrasts, float]:
        """The contrasts, and the degrees of freedom of their covariance."""
        if shape == "linear":
            self._refuse_steps("curvature to test")
        contrasts = self.curve.flat.first(1) if shape == "trend" else getattr(self.curve, shape)
        if not len(contrasts.values):
            raise ValueError(_UNTESTABLE[shape])
        return contrasts, self._test_df

    @property
    def _test_df(self) -> float:
        """Of the covariance of one fit, which has no more than the bootstrap gave it."""
        replicates = self.analysis.bootstrap_replicates * self.curve.small_sample_tests
        return min(self.curve.df, (replicates or np.inf) - 1)
