"""The tuned numbers of `compare` and `robustness`."""

from dataclasses import dataclass


@dataclass(frozen=True)
class CheckSettings:
    scoring_steps: int = 60  # the coefficient of a level without events falls by one a step, and needs 25
    tolerance: float = 1e-10  # on the mean square of the last step in the linear predictor
    benchmark_rows: int = 20_000  # enough to estimate a partial R² of 5% to within a sixteenth of itself
    cosines: int = 3  # of a column's rank; with its square, they can follow a threshold or two turning points
    nonlinear_columns: int = 60  # at most, to bound the time; any others enter linearly


SETTINGS = CheckSettings()
