"""Fitting a curve or a surface to weighted rows, by penalised Fisher scoring."""

from dataclasses import replace

import numpy as np

from e2bstat.curves.family import Family
from e2bstat.curves.interface import Curve, LeastSquares, NormalEquations, Regression, Smoother
from e2bstat.curves.scoring import FisherScoring
from e2bstat.curves.weighted_rows import WeightedRows
from e2bstat.rows.blocks import Array

_RETUNE = 0.25  # on the link's scale: a curve that moved less since the smoother was tuned keeps it
_MOST_STEPS = 100
_WORST_CONDITION = 1e13


class CurveFitError(ValueError):
    """The weighted rows do not determine the curve."""


def regress(data: WeightedRows, curve: Curve, family: Family) -> Regression:
    # Under a link, the generalised least-squares update may not converge in a sparse tail of the doses. So
    # fall back to penalised iteratively reweighted least squares, whose problem is convex.
    for gls in (True, False) if data.removed else (False,):
        if (fitted := _scored(data, curve, family, gls)) is not None:
            return fitted
    raise CurveFitError(
        f"The curve has no finite {family.link_name} at some doses: the outcome is at its limit on all the "
        'rows there. Use curve="spline" or a simpler curve, or family="gaussian".'
    )


def _scored(data: WeightedRows, curve: Curve, family: Family, gls: bool) -> Regression | None:
    """None if scoring does not converge."""
    linear, start = family.link_name == "identity", data.level(family)
    warm = False
    if data.start is not None and data.start[0] == family.link_name:
        start, warm = start + data.start[1], True
    # A penalty keeps the spline finite wherever its moment lies. But it must be tuned within the range, or a
    # stretch beyond it would loosen the penalty without end.
    excess = _excess(data, family) if curve.is_spline else 0.0
    lift = 0.0 if linear or curve.is_spline else _continuity_correction(data, family, not curve.parametric)
    smoother: Smoother = LeastSquares()
    scoring, moved = FisherScoring(start, family.longest_step, _MOST_STEPS, data.tolerance), np.inf
    for step in scoring:
        coefficients, withheld = scoring.values, excess * (step <= data.tuning_steps[-1])
        gram, working = _working(data, family, coefficients, lift - withheld)
        if curve.tune is None and step == 0 and np.linalg.cond(gram) > _WORST_CONDITION:
            raise CurveFitError(
                "Some doses have too little weight, or lie too far out, to determine this curve. Use "
                'curve="spline" or a simpler curve.'
            )
        if curve.tune is not None and step in data.tuning_steps and moved > _RETUNE:
            edf = len(gram) if linear else np.trace(smoother.bread(gram) @ gram) * (step > 0)
            equations = _equations(data, family, coefficients, edf, gram, working)
            smoother = curve.tune(replace(equations, unconfounded=gls))
            # From a flat start the whole curve passed for noise, so it is always tuned again.
            moved = 0.0 if step or warm else np.inf
        bread, level = smoother.bread(gram), _level(data, coefficients)
        change = level + bread @ working - coefficients
        length = data.basis.largest(change * (gram.diagonal() > 0))
        scoring.advance(change, length)
        moved += length
        scoring.converged = linear or (scoring.converged and not np.any(withheld))
    if not scoring.converged:
        return None
    modelled = curve.tune is not None or data.model_error is not None
    noise = data.noise(family, scoring.values, np.trace(bread @ gram)) if modelled else None
    predictor = data.predictor(scoring.values)
    return Regression(family, scoring.values, predictor, smoother, gram, working + gram @ level, noise)


def _level(data: WeightedRows, coefficients: Array) -> Array:
    """A flat curve near this one. It is taken out first, or an outcome far from zero would lose digits."""
    return np.median(coefficients[data.basis.level > 0]) * data.basis.level


def _working(
    data: WeightedRows, family: Family, coefficients: Array, correction: Array | float
) -> tuple[Array, Array]:
    """The information at a curve, and the moment of the working response less its `_level`."""
    gram, score = data.score(family, coefficients)
    return gram, score + correction + gram @ (coefficients - _level(data, coefficients))


def _equations(
    data: WeightedRows, family: Family, coefficients: Array, edf: float, gram: Array, working: Array
) -> NormalEquations:
    """What a smoother is tuned to. Under the identity, the residuals are those of the unsmoothed curve."""
    moment, unweighted = working - data.imbalance, None
    if (plain := data.unweighted) is not None:
        sums = _working(plain, family, coefficients, -_excess(plain, family))
        unweighted = _equations(plain, family, coefficients, edf, *sums)
    if family.link_name == "identity":
        coefficients = _level(data, coefficients) + np.linalg.lstsq(gram, moment, rcond=1e-12)[0]
    noise = data.covariance(data.noise(family, coefficients, edf))
    return NormalEquations(gram, moment, noise, False, data.free_slope, data.dose_share, unweighted)


def _excess(data: WeightedRows, family: Family) -> Array | float:
    """How far the moment lies beyond the family's range under each B-spline."""
    if not data.local:
        return 0.0
    mass = data.gram.sum(axis=0) + 1e-300
    return data.moment - np.clip(data.moment, family.lower * mass, family.upper * mass)


def _continuity_correction(data: WeightedRows, family: Family, always: bool) -> Array | float:
    """What keeps the moment half a typical event from the ends of the range, under each B-spline.

    Subtracting can push a thin stretch of doses out of the range, where no link can follow. Unless `always`,
    a stretch whose outcomes are themselves nearer to an end is left there.
    """
    if not data.local:
        return 0.0
    mass, mean, outcomes = data.gram.sum(axis=0), data.moment.sum() / data.gram.sum(), data.sample.outcome
    event = np.median(outcomes[outcomes > 0]) if outcomes.any() else 1.0
    lowest = family.lower * mass + np.minimum(event, mean * mass) / 2
    highest = family.upper * (mass + 1e-300) - np.minimum(0.5, (1 - mean) * mass / 2)
    if not always:
        lowest, highest = np.minimum(data.observed, lowest), np.maximum(data.observed, highest)
    return np.clip(data.moment, lowest, highest) - data.moment
