"""Results built on statsmodels' regressions, so that statsmodels can check what is read off them."""

from dataclasses import replace

import numpy as np
import statsmodels.api as sm

from e2bstat.curves.basis import Basis
from e2bstat.description import describe
from e2bstat.inference.estimate import Contrasts, CurveEstimate, VariancePart
from e2bstat.inputs.formula.curves import CurveOptions
from e2bstat.inputs.source import Source
from e2bstat.records.fit import Fit
from e2bstat.records.options import FitOptions
from e2bstat.results import DoseResponseResults
from e2bstat.rows.outcome import Outcome
from e2bstat.weights.interface import Weighting

FAMILIES = {
    "gaussian": sm.families.Gaussian,
    "binomial": sm.families.Binomial,
    "poisson": sm.families.Poisson,
}


def draw(family="gaussian", rows=400, seed=0):
    rng = np.random.default_rng(seed)
    dose = rng.uniform(0, 4, rows)
    signal = np.sin(dose)
    outcomes = {
        "gaussian": 5 + signal + rng.normal(size=rows),
        "binomial": rng.binomial(1, 1 / (1 + np.exp(2 - signal))),
        "poisson": rng.poisson(np.exp(signal - 1)),
    }
    return outcomes[family], dose


def regress(outcome, dose, *, family="gaussian", df=np.inf, pieces=2, degree=3):
    """Our results and statsmodels', for one unweighted regression on B-splines."""
    basis = Basis.splines(np.quantile(dose, np.linspace(0, 1, pieces + 1)), degree)
    theirs = sm.GLM(outcome, basis(dose), FAMILIES[family]()).fit(cov_type="HC0")
    params, covariance = theirs.params, theirs.cov_params()
    steps = np.diff(np.eye(basis.size), axis=0)
    bends = np.diff(steps / np.diff(basis.centres)[:, None], axis=0)
    flat, linear = (Contrasts(matrix @ params, matrix @ covariance @ matrix.T) for matrix in (steps, bends))
    curve = CurveEstimate(
        basis,
        params,
        (VariancePart("sampling", "sandwich (HC0)", covariance),),
        df,
        basis.size,
        flat,
        linear,
        None,
        type(theirs.family.link).__name__.lower(),
    )
    study = Source.from_arrays(outcome, dose, np.cos(np.arange(len(dose)))[:, None]).study()
    rows = study.rows.assign(lambda block: replace(block, weights=np.ones(len(block))))
    options = FitOptions("none", CurveOptions("spline"), family, doubly_robust=False, cov_type="HC0")
    names = tuple(f"b{place}" for place in range(basis.size))
    analysis = describe(study, Outcome.of(rows, "y"), options, Weighting(rows), names, None)
    return DoseResponseResults.from_fit(Fit(study, analysis, Weighting(rows), curve, None)), theirs
