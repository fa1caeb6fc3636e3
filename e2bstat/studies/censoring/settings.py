"""The tuned numbers of the models of censoring. They act only where rows are censored before the horizon."""

from dataclasses import dataclass


@dataclass(frozen=True)
class CensoringSettings:
    # The grid's error goes with the product of a cell's two hazards, and so with the square of its width.
    # Cells that grow as the fourth root of the rows keep it in step with the standard error.
    event_cells: int = 20
    censoring_cells: int = 6
    coarse_rows: int = 10_000  # up to which those are the counts: their error is about 0.001 in a risk
    most_refinement: float = 3.0  # which bounds the time and the memory
    fitting_rows: int = 30_000
    batch_rows: int = 1024  # transformed at once, since each has a dozen numbers for each cell
    # A row's inverse chance of being followed is at most the usual one times this power of the rows.
    limit_power: float = 0.25
    unseen_hazard: float = 0.7  # the prior SD of the log hazard where no such row is followed: a factor of 2
    log_odds: float = -5.0  # that censoring depends on the confounders, if the fit otherwise ignores them
    unlikely: float = 0.05  # a chance of being followed to the horizon that the summary warns of


SETTINGS = CensoringSettings()
