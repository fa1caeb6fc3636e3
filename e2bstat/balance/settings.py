"""The tuned numbers of the default's relaxation. benchmarks/accuracy/settings.py halves and doubles each.

They act only where exact balance is infeasible or inflates the variance. The numbers that steer effort, guard
rounding, or decide a refusal or a note move no estimate, and stand in the files that use them.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class RelaxationSettings:
    # The inflation of the slope's standard error up to which balance stays exact, and that from which bias is
    # traded for variance in full. Both are for untrained weights, which inflate it more than the final ones.
    inflation_start: float = 1.3
    inflation_full: float = 1.4
    chance_imbalance: float = 2.0  # standard errors, within which an imbalance is always removed
    # What the weights must keep.
    min_ess: float = 2.0  # the effective sample size over √n, so that the variance still falls as n grows
    min_spread: float = 0.5  # of the standard deviation of the dose's ranks: a curve needs a range of doses
    # How far constraints are relaxed.
    max_multiplier: float = 8.0  # caps the elastic limit, to restrain rare levels that barely move the ESS
    # The slack, over the imbalance that cannot be removed. Above one, a constraint that is far from feasible
    # becomes inactive, and costs no effective sample size.
    slack_factor: float = 2.0
    offset_factor: float = 1.25  # for the levels that offset the others, to stay strictly feasible
    # The sample that the relaxation is chosen on, so that all the rows are solved only once.
    sample_rows: int = 20_000
    rows_per_constraint: int = 100  # at the least, or chance would make balance look infeasible
    level_count: int = 50  # a level that the sample has fewer rows of is left to the solve on all the rows


SETTINGS = RelaxationSettings()
