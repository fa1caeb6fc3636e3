"""What a curve of steps, from `cut`, shows in place of the dose's quantiles."""

from dataclasses import replace

import numpy as np

from e2bstat.curves.basis import Basis
from e2bstat.rows.blocks import Array, Block, Rows
from e2bstat.rows.profile import DoseProfile


def by_interval(profile: DoseProfile, basis: Basis, rows: Rows) -> DoseProfile:
    """Tables get a round dose near each interval's mean, and contrasts the last against the first."""
    breaks = basis.knots[1:-1]

    def sums(block: Block) -> tuple[Array, ...]:
        which, weights = np.searchsorted(breaks, block.dose, "right"), block.sample_weights
        return tuple(np.bincount(which, each, len(breaks) + 1) for each in (weights * block.dose, weights))

    lows, highs = basis.knots[:-1], np.nextafter(basis.knots[1:], -np.inf)
    doses = np.array(list(map(_rounded, np.clip(np.divide(*rows.sum(sums)), lows, highs), lows, highs)))
    return replace(profile, landmarks=doses, typical=doses[[0, -1]])


def _rounded(dose: float, low: float, high: float) -> float:
    """To the fewest digits, from three, that keep it in its interval."""
    shorter = (float(f"{dose:.{digits}g}") for digits in range(3, 18))
    return next(each for each in shorter if low <= each <= high)
