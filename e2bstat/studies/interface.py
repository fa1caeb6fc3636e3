"""What a kind of study may change. The defaults are those of an ordinary study.

A study can be of several kinds, as a rate in a panel is, so a method that adds to a step calls `super()`.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from e2bstat.curves.family import Family
from e2bstat.curves.interface import Regression
from e2bstat.curves.weighted_rows import WeightedRows
from e2bstat.inference.covariance import Covariance
from e2bstat.inputs.study import Study
from e2bstat.outcome.adjustment import with_tilt
from e2bstat.records.analysis import Analysis, CurveFacts
from e2bstat.records.fit import Fit
from e2bstat.records.options import FitOptions
from e2bstat.rows.blocks import Rows
from e2bstat.rows.dose import Dose
from e2bstat.rows.keys import hold
from e2bstat.rows.outcome import Outcome
from e2bstat.studies.sample import Sample
from e2bstat.weights import METHODS
from e2bstat.weights.interface import Task, Weighting


@dataclass(frozen=True)
class Words:
    """What summaries say of a kind of study. They come from records alone, so a saved result has them too."""

    facts: CurveFacts

    @staticmethod
    def describes(about: Analysis) -> bool:
        """Whether the fit is of this kind."""
        return False

    def lines(self) -> dict[str, str]:
        """For the head of one curve's summary."""
        return {}

    def subgroup_lines(self) -> dict[str, str]:
        """For the head of a summary of subgroups."""
        return {}

    def subgroup_rows(self) -> dict[str, dict[str, float]]:
        """This subgroup's row in further tables, by their captions."""
        return {}

    def cautions(self) -> list[str]:
        return []

    def notes(self) -> list[str]:
        return []

    def assumptions(self) -> list[str]:
        return []

    def methods(self) -> list[str]:
        """Sentences for the methods paragraph."""
        return []


class StudyKind:
    """The steps, in the order in which a fit takes them."""

    words: type[Words] = Words

    @staticmethod
    def refuse_own_options(options: FitOptions) -> None:
        """In a study of any other kind, where they would have no effect."""

    def check(self, options: FitOptions, given: Collection[str]) -> FitOptions:
        """Refuse what cannot go with this kind, and add the options that it implies.

        `given` names the roles, and "fitted balance" if the method is one. `fit` checks again, with its own.
        """
        return options

    def prepare(self, sample: Sample, options: FitOptions) -> tuple[Sample, FitOptions]:
        """Transform the data once, with all the subgroups in view."""
        return sample, options

    def settle(self, study: Study, options: FitOptions) -> FitOptions:
        """The options to fit one study under, where the data decide them."""
        return options

    def hold(self, study: Study) -> tuple[Rows, Rows]:
        """The rows with the hashes that subsamples follow; and the same, perhaps without confounders."""
        return hold(study.rows)

    def outcome(self, study: Study, rows: Rows) -> Outcome:
        """The outcome's range."""
        return Outcome.of(rows, str(study.labels.outcome))

    def complete(self, study: Study, dose: Dose, options: FitOptions) -> Study:
        """A transformation of the outcome that is estimated, and so is repeated in each bootstrap sample."""
        return study

    def complete_each(self, studies: Sequence[Study], dose: Dose, options: FitOptions) -> list[Study]:
        """As `complete`, for the same rows at several horizons, in rising order."""
        return [self.complete(study, dose, options) for study in studies]

    def weigh(self, task: Task, options: FitOptions) -> tuple[Weighting, WeightedRows]:
        """The weights, and what the curve is fitted to. A kind may project the study for both."""
        weighting, basis = with_outcome_model(balanced(task, options), task, options), task.curve.basis
        if (adjustment := weighting.adjustment) is None:
            return weighting, WeightedRows.of(weighting.rows, basis)
        if basis.degree == 0:
            rows = with_tilt(weighting.rows, adjustment, basis, options.doubly_robust)
            weighting = replace(weighting, rows=rows)
        return weighting, adjustment.to_fit(weighting.rows, basis)

    def widen(self, covariance: Covariance, task: Task, data: WeightedRows, fitted: Regression) -> Covariance:
        """Add the variance of errors that resampling would miss, such as extrapolation's. Not for "HC0"."""
        return covariance

    def report(
        self, fit: Fit, task: Task, asked: FitOptions, fitted: Regression, covariance: Covariance
    ) -> Fit:
        """The fit in the terms that were `asked` for, before `settle` changed them."""
        return fit

    def small_sample(self, study: Study, family: Family, slopes: int) -> float:
        """The factor on the sandwich of a regression with an intercept and this many slopes."""
        if study.design.survey is not None:
            return 1.0
        (count,) = study.rows.sum(lambda block: (int((block.sample_weights > 0).sum()),))
        return (count - (study.design.clusters is not None)) / max(count - slopes - 1, 1)


def balanced(task: Task, options: FitOptions) -> Weighting:
    """By the method. Without confounders, as in a trial, there are no weights but the user's own."""
    method = METHODS[options.method]
    if not task.study.labels.terms:
        return (method if method.supplied else METHODS["none"]).weigh(task)
    return task.weighting or method.weigh(task)


def with_outcome_model(weighting: Weighting, task: Task, options: FitOptions) -> Weighting:
    """If the fit is doubly robust, and the method fitted no model for its own ends."""
    if weighting.adjustment or not (options.doubly_robust and task.study.labels.terms):
        return weighting
    rows, adjustment = weighting.rows, task.adjustment
    if adjustment is None:
        rows, adjustment = task.model_outcome(rows)
    return replace(weighting, rows=rows, adjustment=adjustment)
