"""The tuned numbers of the surface. benchmarks/accuracy/modifiers.py measures what they give."""

from dataclasses import dataclass


@dataclass(frozen=True)
class SurfaceSettings:
    # The modifier's spline has the knots that this share of the rows would give a dose's. Each knot leaves
    # a little of the confounders' noise in the outcome.
    resolving_share: float = 0.05
    # A product has the cosines of each rank up to this many times the fifth root of the rows, which is the
    # rate for a smooth function. The prior gives later ones next to no room.
    waves: float = 1.25
    most_waves: int = 10
    sizes: int = (
        8  # of the modification, from the least that the rows resolve to more than all that they show
    )
    least_size: float = 0.5  # in resolved variances; none is zero, so intervals allow for one that is unseen
    rough: float = 0.1  # of a simple modification's variance along each variable, for departures from it


SETTINGS = SurfaceSettings()
