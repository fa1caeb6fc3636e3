"""Confounding that is finer than the model's terms.

The kernel's eigenfunctions stop, and real confounding does not. To the model, what lies beyond them looks
like an effect of the dose. It is judged from the finest band, as a series' remainder is from its last terms.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from e2bstat.curves.basis import Basis
from e2bstat.data.rows import Array, Block
from e2bstat.outcome.builtin.effects import without_effects
from e2bstat.outcome.builtin.reader import Reader
from e2bstat.outcome.builtin.settings import SETTINGS
from e2bstat.outcome.builtin.terms import Features


@dataclass(frozen=True)
class Unresolved:
    """Its mean at each dose, on the link's scale, as coefficients on the model's basis."""

    expected: Array
    doubt: Array  # its error is this times one standard normal

    @classmethod
    def none(cls, basis: Basis) -> "Unresolved":
        return cls(*np.zeros((2, basis.size)))

    @classmethod
    def judge(
        cls, read: Reader, basis: Basis, sample: Block, features: Features, fit: Callable[[Features], Array]
    ) -> "Unresolved":
        """`fit` gives the model's sum of the terms on the sample's rows, from their features."""
        weights, model, coarse = sample.sample_weights, read.dose_model, read.without_finest(features)
        scores = model.score(sample.dose)
        # What the band adds to the outcome's fit, and the dose's residuals with and without it.
        parts = np.array(
            [
                fit(features) - fit(coarse),
                *(scores - model.spread * each["expected rank"][0, 0] for each in (features, coarse)),
            ]
        )
        parts -= np.average(parts, axis=1, weights=weights)[:, None]
        added, residual, coarser = without_effects(sample, parts, weights)
        slopes = np.array([residual, coarser - residual]) @ (weights * added) / (weights @ coarser**2 + 1e-9)
        # Signal too faint for the dose's model to keep is spread wide, and so goes on past the band.
        # Signal that it kept may as well end there.
        faint, kept = read.beyond_finest(features) * slopes
        along = basis.interpolation @ model.score(basis.places)
        return cls(faint * along, SETTINGS.doubt * kept * along)
