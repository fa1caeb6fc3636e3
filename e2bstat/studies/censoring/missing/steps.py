"""The steps of a fit that missing outcomes change, and what summaries say of them."""

from dataclasses import replace

import numpy as np

from e2bstat.inputs.messages import counted, shown
from e2bstat.inputs.study import Study
from e2bstat.records.analysis import Analysis
from e2bstat.records.options import FitOptions
from e2bstat.rows.blocks import Block, Rows
from e2bstat.rows.dose import Dose
from e2bstat.rows.outcome import MissingOutcomes, Outcome
from e2bstat.rows.profile import dose_range
from e2bstat.studies.censoring.extrapolation import Extrapolating
from e2bstat.studies.censoring.missing.transformation import with_pseudo_outcomes
from e2bstat.studies.censoring.settings import SETTINGS
from e2bstat.studies.interface import Words
from e2bstat.studies.sample import Sample

_AT_RANDOM = "Outcomes are assumed to be missing at random, given the dose and the confounders."
LEAST_OUTCOMES = 10  # among the rows that the models are fitted to: fewer cannot give a residual variance


class MissingOutcomeWords(Words):
    @staticmethod
    def describes(about: Analysis) -> bool:
        return about.missing_outcomes is not None

    @property
    def missing(self) -> MissingOutcomes:
        assert self.facts.analysis.missing_outcomes is not None
        return self.facts.analysis.missing_outcomes

    def lines(self) -> dict[str, str]:
        return super().lines() | {"Missing outcomes": f"{self.missing.rows:,}, whose rows were kept"}

    def subgroup_rows(self) -> dict[str, dict[str, float]]:
        return super().subgroup_rows() | {"Outcomes": {"missing": self.missing.rows}}

    def cautions(self) -> list[str]:
        missing, cautions = self.missing, super().cautions()
        if missing.observed < SETTINGS.few_followed:
            cautions.append(
                f"Caution: only {missing.observed} rows have an outcome, so the intervals may be too narrow."
            )
        elif missing.unlikely > SETTINGS.many_unlikely:
            cautions.append(
                f"Caution: {missing.unlikely:.0%} of the rows had almost no chance of having an outcome, so "
                "their outcomes come from the outcome model alone."
            )
        return cautions

    def assumptions(self) -> list[str]:
        return [*super().assumptions(), _AT_RANDOM]

    def methods(self) -> list[str]:
        return [
            *super().methods(),
            f"We retained the {counted(self.missing.rows, 'observation')} whose outcome was missing.",
            "Observed outcomes were weighted by the inverse probability of being observed, from a penalised "
            "logistic regression, and augmented with a Bayesian outcome model, a doubly robust "
            "transformation (Rubin and van der Laan, 2007).",
            _AT_RANDOM,
            "Every outcome is assumed to have had a positive probability of being observed.",
        ]


class Nonresponse(Extrapolating):
    """A study that keeps the rows whose outcome is missing."""

    words = MissingOutcomeWords
    part_names = ("missing_outcomes", "the extrapolation to rows whose outcomes are all but never seen")

    def prepare(self, sample: Sample, options: FitOptions) -> tuple[Sample, FitOptions]:
        """Runs after the other kinds, so that it records the outcome as they leave it."""
        sample, options = super().prepare(sample, options)
        return sample.map(_with_placeholders), options

    def hold(self, study: Study) -> tuple[Rows, Rows]:
        """A refit starts again from the outcomes that were recorded."""
        return super().hold(replace(study, rows=study.rows.derive(Block.as_recorded)))

    def complete(self, study: Study, dose: Dose, options: FitOptions) -> Study:
        return super().complete(with_pseudo_outcomes(study, dose, options.family), dose, options)


def _with_placeholders(study: Study) -> Study:
    """Check and count the missing outcomes, and fill them with the lowest one, which keeps the range."""
    if "missing" not in study.roles:
        return study
    name = str(study.labels.outcome)
    by_block = study.rows.map(lambda block: np.bincount(block.seen[block.sample_weights > 0], minlength=2))
    lacking, observed = np.sum(by_block, axis=0).tolist()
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

    counts = MissingOutcomes(lacking, observed)
    return replace(study, rows=study.rows.derive(recorded), missing_outcomes=counts)
