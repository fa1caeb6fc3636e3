"""Fitting a curve to weighted rows, by Fisher scoring on its normal equations."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar

import numpy as np

from e2bstat.curves.basis import Basis
from e2bstat.curves.family import Family
from e2bstat.curves.interface import Curve, LeastSquares, NormalEquations, Smoother
from e2bstat.curves.model_error import ModelError
from e2bstat.curves.noise import CurveNoise, MomentNoise
from e2bstat.curves.scoring import FisherScoring
from e2bstat.curves.settings import SETTINGS
from e2bstat.rows.blocks import Array, Block, Rows
from e2bstat.rows.keys import draw

# A risk that falls to zero sinks by one unit a step, and until it has sunk it looks well known.
_TUNING_STEPS = (0, 1, 3, 5, 8, 12)  # the smoother is then held, so that scoring can settle
_SETTLED = 0.25  # on the link's scale: a curve that moved less since the smoother was tuned keeps it
_MOST_STEPS = 100
_WORST_CONDITION = 1e13


class CurveFitError(ValueError):
    """The weighted rows do not determine the curve."""


@dataclass(frozen=True)
class Regression:
    """A fitted curve. Its `coefficients` is `smoother.bread(gram) @ moment`."""

    family: Family
    coefficients: Array
    smoother: Smoother
    gram: Array
    moment: Array  # of the working response
    noise: MomentNoise | None  # None for plain least squares without an outcome model


@dataclass(frozen=True)
class WeightedRows:
    """What a curve on this basis is fitted to: rows with their weights, less what was `subtracted`."""

    rows: Rows
    basis: Basis
    used: float = 0.0  # the share of the degrees of freedom that an outcome model took
    model_error: ModelError | None = None
    removed: bool = False  # whether its `confounding` is what was subtracted
    unweighted: "WeightedRows | None" = None  # the same rows without balancing weights, if there is a model
    guess: tuple[str, Array] | None = (
        None  # a link, and on it a similar curve's coefficients less its `level`
    )
    free_slope: ClassVar[bool] = False  # see `NormalEquations`

    @cached_property
    def sample(self) -> Block:
        return draw(self.rows, SETTINGS.sample_rows)

    @property
    def gram(self) -> Array:
        """B'WB."""
        return self._totals[0]

    @property
    def moment(self) -> Array:
        """B'W times the outcome less what was subtracted."""
        return self._totals[1][0]

    @property
    def leftover(self) -> Array:
        """The part of the moment that is known confounding, which was neither subtracted nor balanced."""
        return self._totals[1][1]

    def noise(self, family: Family, coefficients: Array, edf: float) -> MomentNoise:
        """About a curve that spent `edf` parameters."""
        used = self.used + edf / len(self.sample)
        return CurveNoise.fit(self.sample, self.basis, family, coefficients, used).of_moment(self.rows)

    def covariance(self, noise: MomentNoise) -> Array:
        """Of the moment, for the smoother. Noise that the model absorbs takes shape too, so it all counts.

        The model's product bias bears on which shapes are likely, which the `unweighted` rows judge. In the
        fit itself it would let a prior's shape decide the slope.
        """
        if self.model_error is None:
            return noise.total
        errors = self.model_error.confounding[: -1 if self.unweighted else None]
        return noise.total + errors.T @ errors

    def level(self, family: Family) -> Array:
        """The coefficients of the flat curve at the mean outcome."""
        mean = np.average(self.sample.outcome, weights=self.sample.weights)
        mean = mean if family.lower < mean < family.upper else self._totals[1][2].sum() / self.gram.sum()
        return np.full(
            self.basis.size, family.link(np.clip(mean, family.lower + 1e-300, family.upper - 1e-9))
        )

    def in_range(self, family: Family, always: bool) -> Array:
        """The moment, kept half a typical event from the ends of the range under each B-spline.

        Subtracting can push a thin stretch of doses out of the range, where no link can follow. Unless
        `always`, a stretch whose outcomes are themselves nearer to an end is left there.
        """
        mass, observed, sample = self.gram.sum(axis=0), self._totals[1][2], self.sample
        boundary_margin = (
            np.minimum(
                np.median(sample.outcome[sample.outcome > 0]) if sample.outcome.any() else 1.0,
                self.moment.sum() / self.gram.sum() * mass,
            )
            / 2
        )
        lowest = family.lower * mass + boundary_margin
        highest = family.upper * (mass + 1e-300) - np.minimum(
            0.5, (1 - self.moment.sum() / self.gram.sum()) * mass / 2
        )
        if not always:
            lowest, highest = np.minimum(observed, lowest), np.maximum(observed, highest)
        return np.clip(self.moment, lowest, highest)

    def excess(self, family: Family) -> Array:
        """How far the moment lies beyond the family's range under each B-spline."""
        mass = self.gram.sum(axis=0) + 1e-300
        return self.moment - np.clip(self.moment, family.lower * mass, family.upper * mass)

    def scoring(self, family: Family, coefficients: Array) -> tuple[Array, Array]:
        """The gram under the link's slope at a curve, and the moment of that curve."""
        if family.link_name == "identity":
            return self.gram, self.gram @ coefficients
        basis = self.basis

        def sums(block: Block) -> tuple[Array, Array]:
            design, weights = basis.banded(block), block.weights
            linked = design @ coefficients
            return design.gram(weights * family.slope(linked)), (weights * family.mean(linked)) @ design

        gram, fitted = self.rows.sum(sums)
        return gram, fitted

    @cached_property
    def _totals(self) -> tuple[Array, ...]:
        basis = self.basis

        def sums(block: Block) -> tuple[Array, Array]:
            design, adjusted = basis.banded(block), block.adjusted
            responses = np.array([adjusted, adjusted - block.unconfounded, block.outcome])
            return design.gram(block.weights), (block.weights * responses) @ design

        return self.rows.sum(sums)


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
    """None if scoring does not settle."""
    linear, coefficients = family.link_name == "identity", data.level(family)
    guessed = data.guess is not None and data.guess[0] == family.link_name
    coefficients = coefficients + data.guess[1] if data.guess and guessed else coefficients
    # A penalty keeps the spline finite wherever its moment lies.
    moment = data.moment if linear or curve.is_spline else data.in_range(family, always=not curve.parametric)
    # But it must be tuned within the range, or a stretch beyond it would loosen the penalty without end.
    excess = data.excess(family) if curve.is_spline else 0.0
    smoother: Smoother = LeastSquares()
    moved = np.inf
    for step in (scoring := FisherScoring(coefficients, family.longest_step, _MOST_STEPS)):
        offset, withheld = _offset(coefficients), excess * (step <= _TUNING_STEPS[-1])
        gram, working = _about(data, family, coefficients, moment - withheld)
        if curve.tune is None and step == 0 and np.linalg.cond(gram) > _WORST_CONDITION:
            raise CurveFitError(
                "Some doses have too little weight, or lie too far out, to determine this curve. Use "
                'curve="spline" or a simpler curve.'
            )
        if curve.tune is not None and step in _TUNING_STEPS and moved > _SETTLED:
            edf = len(gram) if linear else np.trace(smoother.bread(gram) @ gram) * (step > 0)
            equations = _equations(data, family, coefficients, edf, gram, working)
            # The first tuning took the whole curve for noise, so it is done again however little that moves.
            smoother, moved = (
                curve.tune(replace(equations, unconfounded=gls)),
                0.0 if step or guessed else np.inf,
            )
        bread = smoother.bread(gram)
        change = offset + bread @ working - coefficients
        longest = np.abs(change[gram.diagonal() > 0]).max()
        scoring.advance(change, longest)
        coefficients, moved = scoring.values, moved + longest
        if linear or (longest < 1e-9 and not np.any(withheld)):
            modelled = curve.tune is not None or data.model_error is not None
            about = data.noise(family, coefficients, np.trace(bread @ gram)) if modelled else None
            return Regression(family, coefficients, smoother, gram, working + gram @ offset, about)
    return None


def _offset(coefficients: Array) -> Array:
    """The level, which is taken out first, or an outcome far from zero would lose digits."""
    return np.full(len(coefficients), np.median(coefficients))


def _about(data: WeightedRows, family: Family, coefficients: Array, moment: Array) -> tuple[Array, Array]:
    """The gram at a curve, and the moment of the working response less its `_offset`."""
    gram, fitted = data.scoring(family, coefficients)
    return gram, moment - fitted + gram @ (coefficients - _offset(coefficients))


def _equations(
    data: WeightedRows, family: Family, coefficients: Array, edf: float, gram: Array, working: Array
) -> NormalEquations:
    """What a smoother is tuned to. Under the identity, the noise is that about the unsmoothed curve."""
    unconfounded, unweighted = working - data.leftover, None
    if (plain := data.unweighted) is not None:
        own = _about(plain, family, coefficients, plain.moment - plain.excess(family))
        unweighted = _equations(plain, family, coefficients, edf, *own)
    if family.link_name == "identity":
        coefficients = _offset(coefficients) + np.linalg.lstsq(gram, unconfounded, rcond=1e-12)[0]
    noise = data.covariance(data.noise(family, coefficients, edf))
    return NormalEquations(gram, unconfounded, noise, free_slope=data.free_slope, unweighted=unweighted)
