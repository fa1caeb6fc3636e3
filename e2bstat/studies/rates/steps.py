"""The steps of a fit that an exposure changes."""

from collections.abc import Collection
from dataclasses import replace

from e2bstat.records.options import FitOptions
from e2bstat.studies.follow_up import refuse_classifier
from e2bstat.studies.interface import StudyKind
from e2bstat.studies.rates.transformation import over_time
from e2bstat.studies.rates.words import RateWords
from e2bstat.studies.sample import Sample


class Rates(StudyKind):
    """A study of event counts with an exposure."""

    words = RateWords

    def check(self, options: FitOptions, given: Collection[str]) -> FitOptions:
        if options.family not in (None, "poisson"):
            raise ValueError('An exposure makes the curve a rate, whose family is "poisson". Remove family.')
        refuse_classifier(options)
        return super().check(replace(options, family="poisson"), given)

    def prepare(self, sample: Sample, options: FitOptions) -> tuple[Sample, FitOptions]:
        return super().prepare(sample.map(over_time), options)
