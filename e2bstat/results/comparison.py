"""One contrast by five estimators, or routes, from the unadjusted to the fit's own."""

from collections.abc import Callable
from dataclasses import astuple, dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from e2bstat.curves.intercepts import Columns
from e2bstat.estimands import targets
from e2bstat.estimands.routes import ROUTES, RouteEstimate, Routes
from e2bstat.estimands.textbook import StandardisedGLM
from e2bstat.records.analysis import Analysis
from e2bstat.records.fit import Fit
from e2bstat.results.estimates import CurveEstimates
from e2bstat.results.prediction import Prediction
from e2bstat.rows.blocks import Array
from e2bstat.summaries.comparison import axis_label, summarise
from e2bstat.summaries.summary import Summarised, Summary

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, repr=False, eq=False)
class Comparison(Summarised):
    """What `compare()` returns.

    Attributes
    ----------
    failures : dict of str to str
        By route, why it has no estimate.
    """

    _analysis: Analysis
    _routes: Routes

    @property
    def failures(self) -> dict[str, str]:
        return dict(self._routes.failures)

    def table(self) -> pd.DataFrame:
        """A row for each route, which is NaN if the route failed.

        Returns
        -------
        DataFrame
            ``estimate``, ``se``, and the 95% limits ``lower`` and ``upper``.
        """
        rows = {route: astuple(estimate)[:4] for route, estimate in self._routes.estimates.items()}
        table = pd.DataFrame.from_dict(rows, "index", columns=["estimate", "se", "lower", "upper"])
        return table.reindex(ROUTES).rename_axis("route")

    def summary(self) -> Summary:
        """Each route's answer, or why it has none, and where the answer moved most.

        Returns
        -------
        Summary
        """
        return summarise(self._analysis, self._routes)

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw each route's estimate and interval.

        Parameters
        ----------
        ax : matplotlib Axes, optional

        Returns
        -------
        matplotlib Axes
        """
        from e2bstat.plots.checks import draw_routes

        return draw_routes(self.table(), self._label, self._routes.scale != "difference", ax)

    @property
    def _label(self) -> tuple[str, str]:
        return axis_label(self._analysis, self._routes)


def estimate_routes(
    fit: Fit,
    refit: Callable[[str], CurveEstimates],
    population: Columns,
    pair: tuple[float, float],
    scale: str,
) -> Routes:
    """A contrast by every route but the fit's own.

    `refit` gives the curve by a route. `population` weights the rows over which the regression is averaged.
    """
    fit.study.require_unchanged()
    estimates, failures = {}, {}
    for route in ROUTES[:-1]:
        try:
            if route == "regression":
                estimates[route] = route_estimate(_by_regression(fit, population, np.array(pair), scale))
            else:
                estimates[route] = route_estimate(refit(route).contrast(*pair, scale))
        except ValueError as error:
            failures[route] = str(error)
    return Routes(*pair, scale, estimates, failures)


def _by_regression(fit: Fit, population: Columns, pair: Array, scale: str) -> Prediction:
    """The contrast by standardisation of the textbook regression."""
    link, analysis = fit.curve.link, fit.analysis
    high, low = StandardisedGLM.fit(fit.study, link, fixed=analysis.cov_type == "HC0").means(pair, population)
    targets.check_comparable(high, scale, pair[:1], analysis.dose)
    targets.check_comparable(low, scale, pair[1:], analysis.dose)
    target = targets.compare(high, low, scale, link)
    return Prediction(pd.Index(pair[:1]), fit.study.design.df, target.values, target.gradient, target.scale)


def route_estimate(contrast: Prediction) -> RouteEstimate:
    """One contrast's estimate, standard error, 95% limits and degrees of freedom."""
    estimate, se, lower, upper = contrast.summary_frame().iloc[0].tolist()
    return RouteEstimate(estimate, se, lower, upper, float(np.min(contrast.df)))
