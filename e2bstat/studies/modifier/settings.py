"""The tuned numbers of the surface. benchmarks/accuracy/modifiers.py measures what they give."""

from dataclasses import dataclass


@dataclass(frozen=True)
class SurfaceSettings:
    # The modifier's spline has the knots that this share of the rows would give a dose's. Each knot leaves
    # a little of the confounders' noise in the outcome.
    resolving_share: float = 0.05
    # A product has the cosines of each rank up to this many times the fifth root of the rows, which is the
    # rate for a smooth function. The prior gives later ones next to no room.
    waves: tuple[float, float] = (1.3, 1.05)  # of the dose, and of the modifier
    most_waves: int = 10
    # The spread of the outcome model's product bias along the modifier, over its standard error. The bound
    # allows one. Without any, test_parallel finds modification where the confounders all but fix the dose.
    varying_bias: float = 0.7
    ridge_rows: float = 20.0  # the penalty, in rows, on the first step under a link
    # The priors on the modification. Variances are in multiples of the sampling variance.
    sizes: int = 8  # from the least to more than the whole observed signal
    least_size: float = 0.5  # none is zero, so that intervals allow for an undetected modification
    unseen: float = 0.5  # of a rough interaction, which every prior has
    trending: float = 0.5  # the odds that a strong straight modification comes on top of the rest


SETTINGS = SurfaceSettings()
