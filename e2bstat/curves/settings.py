"""The smoother's tuned numbers. benchmarks/accuracy/settings.py halves and doubles each."""

from dataclasses import dataclass


@dataclass(frozen=True)
class SmootherSettings:
    pieces: float = 3.2  # of the spline, times the rows to the power 0.22
    spread: float = 0.7  # of the way from quantiles to an even spacing in the smoothed rank, that knots go
    # The prior odds of each kind of curve, against a straight line.
    flat: float = 1.0
    bent: float = 0.4  # a quadratic, and likewise a cubic
    wiggly: float = 1.0  # any of these with wiggles, against the same without
    broken: float = 0.3  # a jump or a corner, wherever it lies
    jump_at_mass: float = (
        5.0  # a jump at a point mass, against none: times the share of the rows that are there
    )
    length: float = 1.2  # of the wiggles, in standard deviations of the dose or of its rank
    # Rows' worth of the overall noise that each stretch of doses starts with, for each unit of excess in the
    # residuals' fourth moment. A skewed outcome's own squares would make its low stretches look exact.
    prior_rows: float = 50.0
    # Beside fixed effects, every curve may bend by this many times the variance that the rows resolve. Wide
    # contrasts add up faintly seen slopes, and one that was taken for straight would often be missed.
    unseen_bends: float = 3.0
    unseen_hole: float = 0.5  # of the outcome's standard deviation: the bend in a hole two of the dose's wide
    sample_rows: int = 30_000  # that the noise's level and the prior's scale are read from


SETTINGS = SmootherSettings()
