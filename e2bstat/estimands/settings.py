"""The numbers behind `compare` and `robustness`."""

from dataclasses import dataclass


@dataclass(frozen=True)
class CheckSettings:
    scoring_steps: int = 60  # a level without events sinks by one unit a step, and needs about 25
    settled: float = 1e-10  # the mean square of the last step on the link's scale, about its remaining error
    benchmark_rows: int = 20_000  # give a partial R² of 5% to within a sixteenth of itself
    cosines: int = 3  # of a column's rank, which with its square follow a threshold or two turns
    bent_columns: int = 60  # at the most, to bound the time; any others count by their slopes


SETTINGS = CheckSettings()
