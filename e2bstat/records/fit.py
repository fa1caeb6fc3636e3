"""What a finished fit hands to its results."""

from collections.abc import Callable
from dataclasses import dataclass

from e2bstat.curves.basis import Basis
from e2bstat.inference.bootstrap import Bootstrap
from e2bstat.inference.estimate import CurveEstimate
from e2bstat.inference.surface import Surface, SurfaceEstimate
from e2bstat.inputs.study import Study
from e2bstat.records.analysis import Analysis
from e2bstat.rows.blocks import Array
from e2bstat.rows.design import Totals
from e2bstat.weights.interface import Weighting


@dataclass(frozen=True)
class Fit:
    """One curve's estimate, with the data and the weights behind it, and the ways to refit it."""

    study: Study
    analysis: Analysis
    weighting: Weighting
    curve: CurveEstimate
    refit: Callable[[Study], tuple[Basis, Array, str]]  # basis, parameters and link, with fewer confounders
    bootstrap: Bootstrap | None = None
    totals: Callable[[], Totals] | None = None  # the covariance as a sum over clusters or replicates
    # Shifts need one of the next two. The default estimator has its parameters' loadings on the standard
    # normals of the outcome model's posterior. Any other fit has the way to make the default one.
    curve_loadings: Array | None = None
    as_default: Callable[[Study], "Fit"] | None = None
    by_route: Callable[[str], "Fit"] | None = None  # the same curve, adjusted in another way


@dataclass(frozen=True)
class SurfaceFit:
    """A fit with a modifier."""

    overall: Fit  # of the population's curve, whose weights and outcome model the surface has too
    estimate: SurfaceEstimate
    refit: Callable[[Study], Surface]  # with fewer confounders
    by_route: Callable[[Fit], SurfaceEstimate]  # under the weights and the outcome model of another `overall`
