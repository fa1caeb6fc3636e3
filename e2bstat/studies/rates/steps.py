"""The steps of a fit that an exposure changes, and what summaries say of a rate."""

from collections.abc import Collection
from dataclasses import replace

from e2bstat.records.analysis import Analysis
from e2bstat.records.options import FitOptions
from e2bstat.studies.follow_up import FollowUpWords, refuse_classifier
from e2bstat.studies.interface import StudyKind
from e2bstat.studies.rates.transformation import to_rates
from e2bstat.studies.sample import Sample


class RateWords(FollowUpWords):
    @staticmethod
    def describes(about: Analysis) -> bool:
        return about.follow_up is not None and about.follow_up.measure == "rate"

    def assumptions(self) -> list[str]:
        return super().assumptions() + [
            "Each row's rate is taken to be constant over its time at risk. For the time to a first event, "
            "whose hazard may change, use Surv(time, event)."
        ]

    def methods(self) -> list[str]:
        return super().methods() + [
            f"There were {self.events_phrase}.",
            "The rate at a dose was defined as the total number of events over the total time at risk, had "
            "every observation received that dose.",
            "Each observation's rate was taken to be constant over its time at risk.",
        ]


class Rates(StudyKind):
    """A study of event counts with an exposure."""

    words = RateWords

    def check(self, options: FitOptions, given: Collection[str]) -> FitOptions:
        if options.family not in (None, "poisson"):
            raise ValueError('An exposure makes the curve a rate, whose family is "poisson". Remove family.')
        refuse_classifier(options)
        return super().check(replace(options, family="poisson"), given)

    def prepare(self, sample: Sample, options: FitOptions) -> tuple[Sample, FitOptions]:
        return super().prepare(sample.map(to_rates), options)
