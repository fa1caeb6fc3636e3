"""The tuned numbers of the default's relaxation. benchmarks/accuracy/settings.py halves and doubles each.

They act only where balance is impossible or dear. The numbers that steer effort, guard rounding, or decide a
refusal or a note move no estimate, and stand in the files that use them.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class RelaxationSettings:
    # The factor of the standard error up to which balance stays exact, and that from which it must pay in
    # full. Both are for untrained weights, which cost more than the final ones.
    cheap: float = 1.3
    dear: float = 1.4
    chance: float = 2.0  # standard errors, within which an imbalance is too cheap to leave
    # What the weights must keep.
    least_ess: float = 2.0  # times the square root of the rows, so that the noise still shrinks as they grow
    least_spread: float = 0.5  # of the spread of the dose's ranks: a curve needs more than the middle doses
    # How far constraints give way.
    highest_limit: float = 8.0  # on a multiplier. It holds back rare levels, whose failure costs few rows.
    # The slack, over the imbalance that cannot be removed. Above one, a constraint that is far out of reach
    # is left alone, and spends no effective rows on a part of the way.
    generosity: float = 2.0
    room: float = 1.25  # for the levels that offset the others, so that they are not held at the very edge
    # The sample that the relaxation is settled on, so that all the rows are solved only once.
    sample_rows: int = 20_000
    rows_per_constraint: int = 100  # at the least, or chance would make balance look impossible
    level_count: int = 50  # a level that the sample has fewer rows of is left to the solve on all the rows


SETTINGS = RelaxationSettings()
