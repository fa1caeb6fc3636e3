"""One contrast by five routes."""

from dataclasses import astuple, dataclass
from typing import TYPE_CHECKING

import pandas as pd

from e2bstat.estimands.routes import ROUTES, Routes
from e2bstat.records.analysis import Analysis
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

    _about: Analysis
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
        rows = {route: astuple(found)[:4] for route, found in self._routes.estimates.items()}
        table = pd.DataFrame.from_dict(rows, "index", columns=["estimate", "se", "lower", "upper"])
        return table.reindex(ROUTES).rename_axis("route")

    def summary(self) -> Summary:
        """Each route's answer, or why it has none, and where the answer moved most.

        Returns
        -------
        Summary
        """
        return summarise(self._about, self._routes)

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
        return axis_label(self._about, self._routes)
