"""The steps of a fit that a time to an event changes."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import partial

from e2bstat.inputs.study import Study
from e2bstat.records.options import FitOptions
from e2bstat.rows.blocks import Rows
from e2bstat.rows.dose import Dose
from e2bstat.rows.outcome import Outcome
from e2bstat.studies.censoring.extrapolation import Extrapolating
from e2bstat.studies.censoring.horizon import cause_of_interest, to_horizon
from e2bstat.studies.censoring.transformation import with_pseudo_outcomes
from e2bstat.studies.censoring.words import CensoringWords
from e2bstat.studies.follow_up import refuse_classifier
from e2bstat.studies.sample import Sample
from e2bstat.weights import METHODS


class Censoring(Extrapolating):
    """A study of a right-censored time to an event."""

    words = CensoringWords
    part_names = ("hazard_model", "the extrapolation of the hazard past follow-up")

    @staticmethod
    def refuse_own_options(options: FitOptions) -> None:
        for name in ("horizon", "cause", "measure"):
            if getattr(options, name) != getattr(FitOptions, name):
                raise ValueError(
                    f"{name} has no effect without an event. Make the outcome Surv(time, event)."
                )

    def check(self, options: FitOptions, given: Collection[str]) -> FitOptions:
        if "exposure" in given:
            raise ValueError(
                "An event with a time gives a risk, and an exposure gives a rate. Drop the exposure, or make "
                "the event itself the outcome."
            )
        if options.horizon is None:
            raise ValueError(
                "A time to an event needs a horizon. Pass as horizon the time by which to take the risk."
            )
        if isinstance(options.horizon, tuple) and "by" in given:
            raise ValueError("by and a list of horizons each make a family of curves. Pass one of them.")
        if options.measure == "mean_time" and options.family == "binomial":
            raise ValueError('A mean time is no risk, so its family cannot be "binomial". Remove family.')
        refuse_classifier(options)
        return super().check(options, given)

    def prepare(self, sample: Sample, options: FitOptions) -> tuple[Sample, FitOptions]:
        assert isinstance(options.horizon, float)
        cause = cause_of_interest(sample.studies.values(), options.cause)
        cut = partial(to_horizon, horizon=options.horizon, cause=cause, measure=options.measure)
        return super().prepare(sample.map(cut), options)

    def outcome(self, study: Study, rows: Rows) -> Outcome:
        """The range of the uncensored outcome. Pseudo-outcomes may leave it, so they are not read."""
        follow_up = study.follow_up
        assert follow_up is not None
        ceiling = follow_up.ceiling
        if not follow_up.censored:
            return replace(super().outcome(study, rows), ceiling=ceiling)
        return Outcome(str(study.labels.outcome), 0.0, ceiling or 1.0, ceiling is None, ceiling)

    def complete(self, study: Study, dose: Dose, options: FitOptions) -> Study:
        return super().complete(self.complete_each([study], dose, options)[0], dose, options)

    def complete_each(self, studies: Sequence[Study], dose: Dose, options: FitOptions) -> list[Study]:
        adjusts = options.doubly_robust or METHODS[options.method].adjusts
        return with_pseudo_outcomes(studies, dose, adjusts=adjusts)
