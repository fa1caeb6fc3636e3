"""The steps of a fit that missing outcomes change."""

from dataclasses import replace

import numpy as np

from e2bstat.curves.interface import Regression
from e2bstat.curves.weighted_rows import WeightedRows
from e2bstat.inference.covariance import Covariance
from e2bstat.inputs.messages import counted, shown
from e2bstat.inputs.study import Study
from e2bstat.records.options import FitOptions
from e2bstat.rows.blocks import Block, Rows
from e2bstat.rows.dose import Dose
from e2bstat.rows.outcome import MissingOutcomes, Outcome
from e2bstat.rows.profile import dose_range
from e2bstat.studies.censoring.extrapolation import with_extrapolation_error
from e2bstat.studies.censoring.missing.transformation import with_pseudo_outcomes
from e2bstat.studies.censoring.missing.words import MissingOutcomeWords
from e2bstat.studies.censoring.settings import SETTINGS
from e2bstat.studies.interface import StudyKind
from e2bstat.studies.sample import Sample
from e2bstat.weights.interface import Task

LEAST_OUTCOMES = 10  # among the rows that the models are fitted to: fewer cannot give a residual variance
_PART = ("missing_outcomes", "the extrapolation to rows whose outcomes are all but never seen")


class Nonresponse(StudyKind):
    """A study that keeps the rows whose outcome is missing."""

    words = MissingOutcomeWords

    def prepare(self, sample: Sample, options: FitOptions) -> tuple[Sample, FitOptions]:
        """Runs after the other kinds, so that it records the outcome as they leave it."""
        sample, options = super().prepare(sample, options)
        return sample.map(_with_placeholders), options

    def hold(self, study: Study) -> tuple[Rows, Rows]:
        """A refit starts again from the outcomes that were recorded."""
        return super().hold(replace(study, rows=study.rows.derive(Block.as_recorded)))

    def complete(self, study: Study, dose: Dose, options: FitOptions) -> Study:
        return super().complete(with_pseudo_outcomes(study, dose, options.family), dose, options)

    def widen(self, covariance: Covariance, task: Task, data: WeightedRows, fitted: Regression) -> Covariance:
        covariance = with_extrapolation_error(covariance, data, fitted, task.curve.parametric, _PART)
        return super().widen(covariance, task, data, fitted)


def _with_placeholders(study: Study) -> Study:
    """Check and count the missing outcomes, and fill them with the lowest one, which keeps the range."""
    if "missing" not in study.roles:
        return study
    name = str(study.labels.outcome)
    ((lacking, observed),) = study.rows.sum(
        lambda block: (np.bincount(block.seen[block.sample_weights > 0], minlength=2),)
    )
    least = LEAST_OUTCOMES * max((lacking + observed) // SETTINGS.fitting_rows, 1)
    if observed < least:
        raise ValueError(
            f"The outcome {shown(name)} is known in only {counted(observed, 'row')}, and at least "
            f"{least:,} must stand for the {lacking:,} that lack it. Check how the column was read."
        )
    cases = study.rows.derive(lambda block: replace(block, survey_weights=block.sample_weights * block.seen))
    low, high = dose_range(cases)
    if low == high:
        raise ValueError(
            f"The outcome {shown(name)} is known only where the dose is {low:g}, so it has no curve to "
            "estimate. Check why it is missing at the other doses."
        )
    lowest = Outcome.of(cases, name).low

    def recorded(block: Block) -> Block:
        outcome = np.where(block.seen, block.outcome, lowest)
        return replace(block, outcome=outcome, recorded=outcome)

    counts = MissingOutcomes(int(lacking), int(observed))
    return replace(study, rows=study.rows.derive(recorded), missing_outcomes=counts)
