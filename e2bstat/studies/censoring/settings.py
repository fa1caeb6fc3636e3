"""The tuned numbers of the models of censoring. They act only where rows are censored before the horizon."""

from dataclasses import dataclass


@dataclass(frozen=True)
class CensoringSettings:
    # The discretisation error goes with the product of a cell's two hazards, and so with its squared width.
    # Cells that grow as the fourth root of the rows keep it in step with the standard error.
    event_cells: int = 20
    censoring_cells: int = 6
    coarse_rows: int = 10_000  # up to which those are the counts: their error is about 0.001 in a risk
    most_refinement: float = 3.0  # which bounds the time and the memory
    fitting_rows: int = 30_000
    batch_rows: int = 1024  # transformed at once, since each has a dozen numbers for each cell
    # An inverse probability of censoring weight is truncated at the marginal one times n to this power.
    truncation_power: float = 0.25
    extrapolation_sd: float = 0.7  # the prior SD of the log hazard where positivity fails: a factor of 2
    # That censoring depends on the confounders, if the fit otherwise ignores them.
    prior_log_odds: float = -5.0
    unlikely: float = 0.05  # a probability of being followed to the horizon that the summary warns of
    many_unlikely: float = 0.05  # the share of such rows over which it does
    few_followed: int = 30  # rows at risk at the horizon, or with an outcome, under which it cautions


SETTINGS = CensoringSettings()
