"""Random response functions on the training rows, each with the true curve that weights should recover."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from e2bstat.curves.family import FAMILIES
from e2bstat.curves.interface import Curve, LeastSquares, NormalEquations, Smoother
from e2bstat.curves.knots import cubic_splines
from e2bstat.curves.noise import CurveNoise
from e2bstat.learn.options import Response
from e2bstat.learn.settings import PRIOR, SETTINGS
from e2bstat.outcome.adjustment import Adjustment
from e2bstat.rows.blocks import Array, Block
from e2bstat.rows.dose import Dose
from e2bstat.rows.ranks import cosine_basis

_ORDERS = np.arange(1, 7)[:, None]  # of the cosines that random curves are made of


@dataclass(frozen=True)
class Responses:
    """A response is a mix of the rows of `values`; its true curve is that mix of their `curves`."""

    values: Array  # (r, n)
    curves: Array  # (c, n): of the last c, as functions of the dose alone; the others' are zero
    noise: Array  # (n,): each row's variance
    smoother: Smoother | None  # tuned to a typical response; None if it adapts to the weights
    design_effect_power: float = 0.0  # the power of the weights' design effect that multiplies the error
    mixed: bool = True  # the multiples are independent standard normals; otherwise one row is picked

    @classmethod
    def apart(
        cls,
        confounding: Sequence[Array],
        curves: Array,
        noise: Array,
        smoother: Smoother | None,
        design_effect_power: float,
    ) -> "Responses":
        """Confounding, which is zero on average at every dose, and curves that vary independently of it."""
        return cls(np.vstack([*confounding, curves]), curves, noise, smoother, design_effect_power)


@dataclass(frozen=True)
class TrainingSample:
    """The training rows, under their first weights."""

    sample: Block
    dose: Dose
    curve: Curve  # the one that the weights are for
    adjustment: Adjustment

    def residuals(self) -> Array:
        """Of the outcome model, enlarged for the degrees of freedom that it took."""
        residual_df_share = max(1 - self.adjustment.posterior.df_share, 0.2)
        return self.adjustment.builtin_residuals(self.sample) / np.sqrt(residual_df_share)

    def smoother(self, typical: Array, noise: Array) -> Smoother:
        """The curve's own, tuned to a typical response."""
        if self.curve.tune is None:
            return LeastSquares()
        design = self.curve.basis(self.sample.dose)
        weighted = design.T * self.sample.weights
        moment = weighted @ (typical - typical.mean())
        return self.curve.tune(NormalEquations(weighted @ design, moment, (weighted * noise) @ weighted.T))


def from_posterior(training_sample: TrainingSample) -> Responses:
    """The outcome model's posterior: confounding found but not subtracted, and what it is unsure of."""
    sample, adjustment = training_sample.sample, training_sample.adjustment
    posterior, basis = adjustment.posterior, cubic_splines(training_sample.dose)
    # Fewer rows may train than the model saw, so the confounding grows to keep its proportion to the noise.
    enlarged, errors = np.sqrt(max(posterior.rows / len(sample), 1.0)), adjustment.errors(sample)
    errors *= enlarged
    confounding = enlarged * (sample.confounding - sample.subtracted), errors

    design = basis(sample.dose)
    weighted, used = design.T * sample.sample_weights, posterior.df_share + basis.size / len(sample)
    rough = np.linalg.lstsq(weighted @ design, weighted @ sample.unconfounded, rcond=1e-12)[0]
    at = basis.predictor(rough)(sample)
    noise = CurveNoise.fit(sample, at, FAMILIES["gaussian"], used).variance(sample, at)
    # The model's own curve, and bends a little larger than the rows could show.
    found = design @ adjustment.curve
    bends = _bends(training_sample) / _ORDERS * np.sqrt(SETTINGS.bends * noise.mean() / len(sample))
    curves = np.vstack([found - found.mean(), bends])
    if not (training_sample.curve.is_spline and adjustment.removes):
        smoother = training_sample.smoother(sample.unconfounded, noise)
        return Responses.apart(confounding, curves, noise, smoother, SETTINGS.design_effect_power)
    # The final smoother is a generalised least-squares fit, whose intercept is unpenalised.
    level = np.full(len(sample), np.sqrt(np.mean(noise + np.sum(curves**2, axis=0))))
    return Responses.apart(confounding, np.vstack([curves, level]), noise, None, SETTINGS.design_effect_power)


def _bends(training_sample: TrainingSample) -> Array:
    return cosine_basis(training_sample.dose.rank(training_sample.sample.dose), len(_ORDERS))


def from_prior(training_sample: TrainingSample, rng: np.random.Generator) -> Responses:
    """Smooth functions of confounders and dose, as large in all as the outcome's variance less its noise."""
    sample = training_sample.sample
    z = training_sample.adjustment.standardised(sample)
    shares = sample.sample_weights / sample.sample_weights.sum()
    noise = shares @ training_sample.residuals() ** 2
    signal = max(np.cov(sample.outcome, aweights=shares) - noise, PRIOR.least_signal * noise)

    def sized(values: Array, share: float) -> Array:
        """Centred, and scaled so that the rows' variances sum to `share`."""
        centred = values - (values @ shares)[:, None]
        return centred * np.sqrt(share / max(np.sum(centred**2 @ shares), 1e-12))

    directions = rng.normal(size=(PRIOR.ridges, len(z))) * rng.uniform(0.5, 1.5, (PRIOR.ridges, 1))
    ridges = np.cos(directions @ z / np.sqrt(max(len(z), 1)) + rng.uniform(0, 2 * np.pi, (PRIOR.ridges, 1)))
    with_dose = np.clip(sample.expected_dose, -3, 3) ** np.array([[1], [2], [3]]) / [[1], [2], [6]]
    straight = np.vstack([sized(z, PRIOR.slopes), sized(with_dose, PRIOR.expected_dose)])
    along = _bends(training_sample)
    curved = [sized(np.clip(z, -3, 3) ** 2, PRIOR.bends), sized(ridges, PRIOR.bends)]
    interactions = (straight * wave for wave in sized(along[:2], PRIOR.modified))
    confounding = np.vstack([straight, *curved, *interactions])
    if len(confounding) > PRIOR.most:
        confounding = rng.normal(size=(PRIOR.most, len(confounding))) @ confounding / PRIOR.most**0.5
    curves = sized(along / _ORDERS**PRIOR.smoothness, PRIOR.curve * signal)
    even = np.full(len(sample), noise)
    smoother = training_sample.smoother(curves.sum(axis=0), even)
    return Responses.apart([np.sqrt(signal) * confounding], PRIOR.emphasis * curves, even, smoother, 0.0)


def from_user(
    generator: Callable[[np.random.Generator], Response],
    training_sample: TrainingSample,
    rng: np.random.Generator,
) -> Responses:
    """Draws from the user's generator. The true curve is the response averaged over the rows at each dose."""
    sample, basis = training_sample.sample, cubic_splines(training_sample.dose)
    interpolate = (basis(sample.dose) @ basis.interpolation).T

    def evaluate(response: Response, dose: Array) -> Array:
        values = np.asarray(response(dose.copy(), sample.confounders.copy()), dtype=float)
        if values.shape != dose.shape or not np.isfinite(values).all():
            raise ValueError(
                f"A response must return {len(dose)} finite values, one for each row; it returned shape "
                f"{values.shape} with {np.sum(~np.isfinite(values))} values not finite."
            )
        return values

    values, curves = np.empty((2, PRIOR.draws, len(sample)))
    for draw in range(PRIOR.draws):
        response = generator(rng)
        at_places = [evaluate(response, np.full(len(sample), place)) for place in basis.sites]
        curves[draw] = np.average(at_places, axis=1, weights=sample.sample_weights) @ interpolate
        values[draw] = evaluate(response, sample.dose)
    scale = PRIOR.draws**-0.5
    noise = np.full(len(sample), np.average(training_sample.residuals() ** 2, weights=sample.sample_weights))
    smoother = training_sample.smoother(curves[0], noise)
    return Responses(scale * values, scale * curves, noise, smoother, mixed=False)
