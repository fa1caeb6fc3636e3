"""Random response functions on the training rows, each with the true curve that the weights should recover."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from e2bstat.core.adjustment import Adjustment
from e2bstat.core.curves.interface import Curve, LeastSquares, NormalEquations, Smoother
from e2bstat.core.curves.shapes import Shapes
from e2bstat.core.curves.spline import average
from e2bstat.core.doses import Doses
from e2bstat.core.pilot.terms import bend, product, waves
from e2bstat.core.rows import Array, Block
from e2bstat.core.training import Response
from e2bstat.core.tune import T

_MOST_RESPONSES = 256
_CURVE_DIRECTIONS = 8


@dataclass(frozen=True)
class Responses:
    """A response is a mix of the rows of `confounding + curves`, and its true curve that mix of `curves`."""

    confounding: Array  # (r, n): zero on average over the confounders, at every dose
    curves: Array  # (r, n): functions of the dose alone
    variance: Array  # (n,): of each row's noise
    typical: Array  # (n,): a curve to set the smoothing by
    mixed: bool = True  # the multiples are independent standard normals; otherwise one row is picked

    @classmethod
    def apart(cls, confounding: Array, curves: Array, variance: Array, typical: Array) -> "Responses":
        """Confounding and curves that vary independently."""
        padded = np.vstack([confounding, np.zeros_like(curves)])
        return cls(padded, np.vstack([np.zeros_like(confounding), curves]), variance, typical)


def from_pilot(sample: Block, adjustment: Adjustment, doses: Doses, rows: int) -> Responses:
    """The pilot's posterior: the confounding that it found and is not subtracted, and what it is unsure of."""
    basis = doses.cubic_splines()
    design, adjusted = basis(sample.dose), adjustment.adjusted(sample)
    adjusted = adjusted - adjusted.mean()
    curves = average(
        Shapes.of(basis, doses), normal_equations(design, sample, adjusted, sample["variance"])
    ).curves
    sizes, directions = np.linalg.eigh(curves)
    draws = design @ (directions * np.sqrt(np.maximum(sizes, 0)))[:, -_CURVE_DIRECTIONS:]
    # Fewer rows train than the pilot saw, so its doubt grows to keep its proportion to the noise.
    enlarged = np.sqrt(rows / len(sample))
    found = T("found", 1.0) * (sample["confounding"] - sample["subtracted"])
    confounding = enlarged * np.vstack([found, T("tdoubt", 1.0) * adjustment.doubt(sample)])
    return Responses.apart(confounding, draws.T, sample["variance"], adjusted)


def from_prior(sample: Block, adjustment: Adjustment, doses: Doses, rng: np.random.Generator) -> Responses:
    """Smooth functions of the confounders and the dose, as large in all as the outcome's variance less its noise."""
    z, shares = adjustment.pilot.scaling(sample), sample.sample_weights / sample.sample_weights.sum()
    noise = shares @ sample["variance"]
    signal = max(np.cov(sample["outcome"], aweights=shares) - noise, 0.2 * noise)
    directions = rng.normal(size=(48, len(z))) / np.sqrt(max(len(z), 1))
    ridges = np.cos(directions @ z * rng.uniform(0.5, 1.5, (48, 1)) + rng.uniform(0, 2 * np.pi, (48, 1)))
    propensity = sample["propensity"]
    with_dose = np.vstack([propensity, bend(np.clip(propensity, -3, 3))])
    kinds = [
        (z, T("plin", 0.4)),
        (np.clip(z, -3, 3) ** 2, T("psq", 0.15)),
        (ridges, T("prid", 0.15)),
        (with_dose, T("pprop", 0.1)),
    ]
    main = np.vstack([_sized(values, shares, share * signal) for values, share in kinds])
    along = waves(doses.warp(sample.dose), 1, 6)
    changing = np.vstack([_sized(values, shares, share) for values, share in (kinds[0], kinds[3])])
    modifiers = product(changing, _sized(along[:2], shares, T("pmod", 0.2) * signal))
    confounding = np.vstack([main, modifiers])
    if len(confounding) > _MOST_RESPONSES:
        confounding = (
            rng.normal(size=(_MOST_RESPONSES, len(confounding))) @ confounding / _MOST_RESPONSES**0.5
        )
    curves = _sized(along / np.arange(1, 7)[:, None] ** T("pdecay", 1.0), shares, 0.25 * signal)
    return Responses.apart(confounding, curves, np.full(len(sample), noise), curves.sum(axis=0))


def from_user(
    sample: Block,
    generator: Callable[[np.random.Generator], Response],
    doses: Doses,
    rng: np.random.Generator,
) -> Responses:
    """Draws from the user's generator. The true curve is the response averaged over the rows at each dose."""
    basis = doses.cubic_splines()
    places = basis.centres if basis.spike is None else np.r_[basis.centres, basis.spike]
    interpolate = np.linalg.solve(basis(places).T, basis(sample.dose).T)

    def evaluate(response: Response, dose: Array) -> Array:
        values = np.asarray(response(dose.copy(), sample.confounders.copy()), dtype=float)
        if values.shape != dose.shape or not np.isfinite(values).all():
            raise ValueError(
                f"A response must return {len(dose)} finite values, one for each row; it returned shape "
                f"{values.shape} with {np.sum(~np.isfinite(values))} values not finite."
            )
        return values

    values, curves = [], []
    for _ in range(_MOST_RESPONSES // 2):
        response = generator(rng)
        at_places = [evaluate(response, np.full(len(sample), place)) for place in places]
        curves.append(np.average(at_places, axis=1, weights=sample.sample_weights) @ interpolate)
        values.append(evaluate(response, sample.dose))
    scale = len(values) ** -0.5
    confounding = scale * (np.array(values) - curves)
    return Responses(confounding, scale * np.array(curves), sample["variance"], curves[0], mixed=False)


def normal_equations(design: Array, sample: Block, response: Array, variance: Array) -> NormalEquations:
    weights = sample["weights"]
    weighted = design.T * weights
    return NormalEquations(weighted @ design, weighted @ response, (weighted * (weights * variance)) @ design)


def training_smoother(curve: Curve, sample: Block, responses: Responses) -> Smoother:
    if curve.tune is None:
        return LeastSquares()
    return curve.tune(
        normal_equations(curve.basis(sample.dose), sample, responses.typical, responses.variance)
    )


def _sized(values: Array, shares: Array, variance: float) -> Array:
    """Centred, and scaled so that the rows' variances sum to `variance`."""
    centred = values - (values @ shares)[:, None]
    return centred * np.sqrt(variance / max(np.sum(centred**2 @ shares), 1e-12))
