"""A fitted surface in the dose and a modifier, as plain data, and its curve at any value of the modifier."""

from dataclasses import dataclass, replace

import numpy as np

from e2bstat.curves.basis import Basis
from e2bstat.curves.surface import SurfaceBasis
from e2bstat.inference.estimate import LINKS, Contrasts, CurveEstimate, VariancePart, total_covariance
from e2bstat.inference.links import change_link
from e2bstat.rows.blocks import Array


@dataclass(frozen=True)
class Surface:
    """On the link's scale."""

    basis: SurfaceBasis
    coefficients: Array
    link: str
    shown: Basis  # of the parameters that users see
    to_shown: Array  # takes coefficients on the dose's basis to those
    ceiling: float | None  # at which those coefficients stop, on the outcome's scale

    def to_curve(self, value: float) -> Array:
        """The linear map from the coefficients to the parameters of the curve at this value."""
        return self.to_shown @ self.basis.at(value)

    def params(self, value: float) -> Array:
        top = np.inf if self.ceiling is None else LINKS[self.link].link(np.array(self.ceiling))
        return self.to_shown @ np.minimum(self.basis.at(value) @ self.coefficients, top)


@dataclass(frozen=True)
class SurfaceEstimate:
    surface: Surface
    parts: tuple[VariancePart, ...]  # of the coefficients' covariance
    effective_df: float
    equal: Contrasts
    parallel: dict[str, Contrasts]  # by link, for those whose range holds the surface
    # Each row sums a curve's values at the `places` to zero, if it is flat or straight.
    places: Array
    flat: Array
    linear: Array

    def covariance(self, values: list[float]) -> Array:
        """Of the parameters of the curves at these values, end to end."""
        to_curve = np.vstack([self.surface.to_curve(value) for value in values])
        return to_curve @ total_covariance(self.parts) @ to_curve.T

    def curve(self, value: float, overall: CurveEstimate, straight_on: str) -> CurveEstimate:
        """With the doses of the population's curve. Its shape is tested on the smoothed estimate."""
        surface, to_curve = self.surface, self.surface.to_curve(value)
        params, parts = surface.params(value), tuple(part.mapped(to_curve) for part in self.parts)
        design = surface.shown(self.places)

        def contrasts(sums: Array, link: str) -> Contrasts:
            heights, slopes = change_link(design @ params, surface.link, link)
            tested = Contrasts.of(sums @ heights, sums * slopes @ design, parts)
            return replace(tested, trend_first=overall.flat.trend_first)

        return CurveEstimate(
            basis=surface.shown,
            params=params,
            parts=parts,
            df=overall.df,
            effective_df=self.effective_df,
            flat=contrasts(self.flat, surface.link),
            linear=contrasts(self.linear, straight_on),
            support=overall.support,
            link=surface.link,
        )
