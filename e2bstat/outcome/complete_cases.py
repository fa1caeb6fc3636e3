"""The mean outcome given the dose and the confounders, learned from the rows that have an outcome."""

from dataclasses import replace

from e2bstat.curves.scale import model_family
from e2bstat.outcome.builtin import Posterior, fit_builtin
from e2bstat.outcome.builtin.settings import SETTINGS
from e2bstat.rows.blocks import Block, MemoryRows, Rows
from e2bstat.rows.dose import Dose
from e2bstat.rows.keys import draw
from e2bstat.rows.outcome import Outcome


def fit_complete_cases(rows: Rows, dose: Dose, family: str | None) -> Posterior:
    """The built-in model. If outcomes are missing at random, it holds for the other rows too."""
    sample = draw(rows.derive(Block.complete_cases), SETTINGS.fitting_rows)
    weights = sample.sample_weights / sample.sample_weights.mean()
    cases = MemoryRows(replace(sample, survey_weights=weights, response_weights=None))
    return fit_builtin(cases, dose, model_family(Outcome.of(cases, ""), family))[1]
