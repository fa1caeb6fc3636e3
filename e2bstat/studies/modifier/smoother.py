"""The surface's smoother: the products, then the modifier's curve, and then the dose's.

Each part is fitted to what the earlier ones leave, with the later ones unpenalised. So shrinking a curve
cannot pass for modification, and the two curves have the smoothers of any other.
"""

from dataclasses import dataclass, replace

import numpy as np

from e2bstat.curves.averaging import Penalised
from e2bstat.curves.interface import LeastSquares, NormalEquations, Smoother
from e2bstat.curves.matrices import orthogonal
from e2bstat.rows.blocks import Array
from e2bstat.studies.modifier.priors import SurfaceModel


@dataclass(frozen=True)
class SurfaceStage:
    own: Array  # (size, m): the part's functions, in the surface's coefficients
    kept: Array  # the same, as they enter the surface
    free: Array  # (size, f): those of the later parts


@dataclass(frozen=True)
class Progress:
    """The smoother of the stages so far, for one set of normal equations."""

    equations: NormalEquations
    bread: Array
    bias_covariance: Array

    def reduced(self, stage: SurfaceStage) -> NormalEquations:
        """Those of the stage's part alone. The earlier parts' smoothing bias is noise to it."""
        whole, apart = self.equations, self._apart(stage)
        left, reach = self._left(apart), apart @ whole.gram
        noise = left @ whole.noise @ left.T + reach @ self.bias_covariance @ reach.T
        return NormalEquations(reach @ stage.own, left @ whole.moment, noise, whole.unconfounded)

    def after(self, stage: SurfaceStage, smoother: Smoother) -> "Progress":
        apart, whole = self._apart(stage), self.equations.gram
        gram = apart @ whole @ stage.own
        bread = stage.kept @ smoother.bread(gram)
        carried = np.eye(len(whole)) - bread @ apart @ whole
        bias_covariance = carried @ self.bias_covariance @ carried.T
        bias_covariance += stage.kept @ smoother.bias(gram) @ stage.kept.T
        return replace(self, bread=self.bread + bread @ self._left(apart), bias_covariance=bias_covariance)

    def _apart(self, stage: SurfaceStage) -> Array:
        return orthogonal(stage.own, stage.free, self.equations.gram).T

    def _left(self, apart: Array) -> Array:
        return apart - apart @ self.equations.gram @ self.bread


def tune(model: SurfaceModel, equations: NormalEquations) -> Penalised:
    nothing = np.zeros_like(equations.gram)
    sets = [Progress(each, nothing, nothing) for each in (equations, equations.unweighted) if each]
    tuners = model.shrink, model.curves[1].tune, model.curves[0].tune
    for stage, tuner in zip(_stages(model), tuners, strict=True):
        own, *unweighted = (each.reduced(stage) for each in sets)
        smoother = tuner(replace(own, unweighted=next(iter(unweighted), None))) if tuner else LeastSquares()
        sets = [each.after(stage, smoother) for each in sets]
    return Penalised(equations.gram, sets[0].bread, nothing, sets[0].bias_covariance)


def _stages(model: SurfaceModel) -> list[SurfaceStage]:
    basis = model.basis
    doses, main, products = np.hsplit(np.eye(basis.size), [basis.dose.size, basis.additive])
    # The modifier's B-splines hold a level too, which is left for the dose's curve.
    level, *centred = np.linalg.inv(np.column_stack([np.ones(basis.modifier.size), basis.main]))
    kept = main @ np.array(centred)
    return [
        SurfaceStage(products, products, np.hstack([doses, main])),
        SurfaceStage(kept + np.outer(basis.level, level), kept, doses @ model.factors[0].whole),
        SurfaceStage(doses, doses, doses[:, :0]),
    ]
