"""The smoother's tuned numbers. benchmarks/accuracy/settings.py halves and doubles each."""

from dataclasses import dataclass


@dataclass(frozen=True)
class SmootherSettings:
    pieces: float = 3.2  # of the spline, times the rows to the power 0.22
    spread: float = 0.7  # of the way from quantiles to an even spacing in the smoothed rank, that knots go
    # The prior odds of each kind of curve, against a straight line.
    flat: float = 1.0
    bent: float = 0.4  # a quadratic, and likewise a cubic
    wiggly: float = 1.0  # any of these plus a Gaussian process, against the same without
    broken: float = 0.3  # a jump or a kink, wherever it lies
    jump_at_mass: float = (
        5.0  # a jump at a point mass, against none: times the share of the rows that are there
    )
    length: float = (
        1.2  # the Gaussian processes' length scale, in standard deviations of the dose or its rank
    )
    # The prior sample size that shrinks each stretch's dispersion toward the pooled one, for each unit of the
    # residuals' kurtosis above one. A skewed outcome's own squares would make its low stretches look exact.
    prior_rows: float = 50.0
    # Beside fixed effects, every prior allows curvature of this many times the mean's sampling variance. A
    # wide contrast adds up imprecise local slopes, and would undercover if the curve were taken as straight.
    unseen_bends: float = 3.0
    unseen_hole: float = 0.5  # of the outcome's standard deviation: the bump in a gap two of the dose's wide
    sample_rows: int = 30_000  # that the dispersion is estimated from


SETTINGS = SmootherSettings()
