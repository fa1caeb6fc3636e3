"""The density of the dose: a binned kernel estimate, in time linear in the rows."""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import gaussian_filter1d

from e2bstat.rows.blocks import Array
from e2bstat.rows.interpolation import interpolate

GRID_POINTS = 1024
TAIL_START = 2.0  # in robust standard deviations from the centre


@dataclass(frozen=True)
class DoseDensity:
    """A Gaussian kernel estimate on an axis that is linear in the bulk and logarithmic in the tails.

    The kernel thus widens where the doses thin out, and a far outlier cannot stretch the grid.
    """

    centre: float  # the median
    scale: float  # the multiple of the median absolute deviation at which the tails start
    grid: Array  # on the compressed axis
    log_values: Array  # the log-density there

    @classmethod
    def fit(cls, doses: Array, sample_weights: Array) -> "DoseDensity":
        """Estimate the density from `doses`, (n,), which must not all be equal."""
        positive = sample_weights > 0
        doses, weights = doses[positive], sample_weights[positive] / sample_weights.mean()
        centre = _median(doses, weights)
        away = doses != centre  # A point mass at the median would otherwise make the scale zero.
        scale = TAIL_START * 1.4826 * _median(np.abs(doses[away] - centre), weights[away])
        points = np.arcsinh((doses - centre) / scale)
        spread = np.sqrt(np.cov(points, aweights=weights, ddof=0))
        effective_rows = weights.sum() ** 2 / (weights @ weights)
        # Silverman's rule; the robust standard deviation is 1 / TAIL_START on this axis.
        bandwidth = 0.9 * min(spread, 1 / TAIL_START) * effective_rows**-0.2
        grid = np.linspace(points.min() - 4 * bandwidth, points.max() + 4 * bandwidth, GRID_POINTS)
        step = grid[1] - grid[0]
        shares = _linear_bins((points - grid[0]) / step, weights) / weights.sum()
        density = gaussian_filter1d(shares, bandwidth / step, mode="constant", truncate=8.0) / step
        # A hundredth of one row's peak keeps the logarithm finite in the gaps.
        floor = 0.01 / (effective_rows * bandwidth * np.sqrt(2 * np.pi))
        return cls(centre, scale, grid, np.log(density + floor))

    def log_density(self, doses: Array) -> Array:
        """(n,): the log density on the dose's own scale, which is finite at any finite dose."""
        standard = (doses - self.centre) / self.scale
        on_axis = interpolate(np.arcsinh(standard), self.grid, self.log_values)
        return on_axis - np.log(self.scale * np.hypot(1.0, standard))


def _median(values: Array, weights: Array) -> float:
    """The weighted median."""
    # Averaging the two sides of an exact half keeps rounding in the weights from choosing between them.
    halves = [0.5 - 1e-9, 0.5 + 1e-9]
    return float(np.quantile(values, halves, weights=weights, method="inverted_cdf").mean())


def _linear_bins(positions: Array, weights: Array) -> Array:
    """Linear binning: share each weight between the two grid points around it."""
    left = np.minimum(positions.astype(np.intp), GRID_POINTS - 2)
    right_share = weights * (positions - left)
    to_left = np.bincount(left, weights - right_share, GRID_POINTS)
    return to_left + np.bincount(left + 1, right_share, GRID_POINTS)
