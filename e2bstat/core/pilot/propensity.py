"""The dose given the confounders: its normal score has a flexible mean and a constant variance."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from e2bstat.core.pilot.design import Design, Inputs
from e2bstat.core.pilot.expansion import Expansion
from e2bstat.core.pilot.noise import Whitener
from e2bstat.core.pilot.proposals import Library
from e2bstat.core.pilot.ridges import linear_part
from e2bstat.core.pilot.search import grow
from e2bstat.core.pilot.terms import Term
from e2bstat.core.rows import Array


@dataclass(frozen=True)
class Propensity:
    doses: Array  # distinct, in order
    scores: Array  # their normal scores
    expansion: Expansion
    spread: float  # the standard deviation of the expected score
    noise: float  # and of the rest
    direction: Array  # the expected score's slope on each confounder

    @classmethod
    def fit(cls, dose: Array, shares: Array, library: Library) -> "Propensity":
        doses, which = np.unique(dose, return_inverse=True)
        mass = np.bincount(which, shares)
        scores = ndtri(np.clip(np.cumsum(mass) - mass / 2, 0.3 / len(dose), 1 - 0.3 / len(dose)))
        scores -= mass @ scores
        design = Design(library.inputs, scores[which], shares, Whitener(shares / (shares @ shares)))
        model = design.fit([design.standing(term, 0.01) for term in (Term(()), Term.of(library.block))])
        model = grow(model.tuned(2), library, 2)
        expansion = Expansion.of(model.posterior, design)
        expected = expansion.profiles(library.inputs)[0]
        noise = np.sqrt(shares @ (design.response - expected) ** 2)
        spread = max(np.sqrt(shares @ expected**2), 1e-12)
        return cls(doses, scores, expansion, spread, noise, linear_part(model, library.observed))

    def __call__(self, z: Array) -> Array:
        """The expected score, standardised."""
        return self.expansion.profiles(Inputs(z, {"one": np.ones((1, z.shape[1]))}))[0] / self.spread

    def surprise(self, dose: Array, propensity: Array) -> Array:
        """How many standard deviations each dose lies above what its confounders predict."""
        return (self.score(dose) - self.spread * propensity) / self.noise

    def score(self, dose: Array) -> Array:
        return np.interp(dose, self.doses, self.scores)

    def log_density_ratio(self, dose: Array, propensity: Array) -> Array:
        """The log of the dose's conditional density over its marginal density."""
        return (self.score(dose) ** 2 - self.surprise(dose, propensity) ** 2) / 2 - np.log(self.noise)
