"""Fitting the surface by Fisher scoring, and the sandwich's filling for it."""

from dataclasses import replace

import numpy as np

from e2bstat.curves.family import Family
from e2bstat.curves.interface import NormalEquations
from e2bstat.curves.regression import CurveFitError, Regression, WeightedRows
from e2bstat.curves.scoring import FisherScoring
from e2bstat.inference.covariance import Linearised, linearised
from e2bstat.rows.blocks import Array
from e2bstat.rows.design import SamplingDesign
from e2bstat.studies.modifier.priors import SurfaceModel
from e2bstat.studies.modifier.rows import SurfaceRows
from e2bstat.studies.modifier.smoother import tune
from e2bstat.weights.interface import Weighting

_PILOT_ROWS = 20.0  # the ridge penalty, in rows, of the pilot surface whose residuals give the noise
_TUNING_STEPS = (0, 2)
_SETTLED = 0.2  # a root mean square on the link's scale: a surface that moved less keeps its smoother
_MOST_STEPS = 100


def regress_surface(data: SurfaceRows, model: SurfaceModel, family: Family, curve: Array) -> Regression:
    """From the population's `curve`, which holds coefficients on this family's link."""
    # As for a curve, generalised least squares may not converge under a link.
    for gls in (True, False) if data.removed else (False,):
        if (fitted := _scored(data, model, family, curve, gls)) is not None:
            return fitted
    raise CurveFitError(
        f"The surface has no finite {family.link_name} at some doses and values of the modifier: the outcome "
        'is at its limit on all the rows there. Use a simpler curve, or family="gaussian".'
    )


def _scored(
    data: SurfaceRows, model: SurfaceModel, family: Family, curve: Array, gls: bool
) -> Regression | None:
    basis, linear = model.basis, family.link_name == "identity"
    # The level is taken out first, or an outcome far from zero would lose digits.
    offset, coefficients = np.median(curve) * basis.level, np.pad(curve, (0, basis.size - len(curve)))

    def about(rows: WeightedRows) -> tuple[Array, Array]:
        gram, fitted = rows.scoring(family, coefficients)
        return gram, rows.moment - fitted + gram @ (coefficients - offset)

    def equations(rows: WeightedRows, gram: Array, working: Array) -> NormalEquations:
        unweighted = equations(rows.unweighted, *about(rows.unweighted)) if rows.unweighted else None
        noise = rows.covariance(rows.noise(family, coefficients, edf))
        return NormalEquations(gram, working - rows.leftover, noise, gls, unweighted=unweighted)

    gram, working = about(data)
    own = slice(basis.dose.size, None)
    weight = basis.level @ gram @ basis.level
    ridge = gram[own, own] + _PILOT_ROWS * weight / len(data.rows) * np.eye(len(gram[own]))
    pilot = np.linalg.solve(ridge, (working - gram @ (coefficients - offset))[own])
    change, edf, tuned = np.r_[0 * curve, pilot], float(len(pilot)), None
    for step in (scoring := FisherScoring(coefficients, family.longest_step, _MOST_STEPS)):
        scoring.advance(change, longest := basis.largest(change))
        coefficients = scoring.values
        if tuned is not None and (linear or longest < 1e-3):  # Newton's error is about its last step squared
            break
        gram, working = about(data)
        moved = np.inf if tuned is None else (coefficients - tuned) @ gram @ (coefficients - tuned) / weight
        if step in _TUNING_STEPS and moved > _SETTLED**2:
            smoother, tuned = tune(model, equations(data, gram, working)), coefficients
        bread = smoother.bread(gram)
        change, edf = offset + bread @ working - coefficients, np.trace(bread @ gram)
    else:
        return None
    noise = data.noise(family, coefficients, edf)
    return Regression(family, coefficients, smoother, gram, working + gram @ offset, noise)


def linearised_surface(
    weighting: Weighting,
    design: SamplingDesign,
    data: SurfaceRows,
    fitted: Regression,
    fixed: bool,
    noise_map: Array,
) -> Linearised:
    """As for a curve, but each row moves the average over the rows that share its modifier."""
    found = linearised(
        replace(weighting, rows=data.rows, adjustment=None), design, data, fitted, fixed, noise_map
    )
    if (averaged := data.averaged) is None:
        return found
    return replace(found, influence=lambda block: found.influence(block) @ noise_map.T + averaged(block))
