"""What a kind of study may change. The defaults are those of an ordinary study.

A study can be of several kinds, as a rate in a panel is, so a method that adds to a step calls `super()`.
"""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace

from e2bstat.curves.family import Family
from e2bstat.curves.regression import Regression, WeightedRows
from e2bstat.inference.covariance import Covariance, sandwich
from e2bstat.inference.replication import refitted
from e2bstat.inputs.study import Study
from e2bstat.outcome.tilt import with_tilt
from e2bstat.records.analysis import Analysis, CurveFacts
from e2bstat.records.fit import Fit
from e2bstat.records.options import FitOptions
from e2bstat.rows.blocks import Array, Block, Rows
from e2bstat.rows.dose import Dose
from e2bstat.rows.keys import hold
from e2bstat.rows.outcome import Outcome
from e2bstat.studies.sample import Sample
from e2bstat.weights import METHODS
from e2bstat.weights.interface import Task, Weighting

Residuals = Callable[[], tuple[Block, Array]]
Weigh = Callable[[Study, FitOptions, Residuals | None], Weighting]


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
        """The rows with the keys that draws follow; and the same, perhaps without their confounders."""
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

    def weigh(self, task: Task, options: FitOptions, weigh: Weigh) -> tuple[Weighting, WeightedRows]:
        """The weights, and the rows less the confounding that an outcome model finds.

        A kind that balances a projection of the study hands that to `weigh`, with its own model's residuals.
        """
        if not task.study.labels.terms:  # a trial has nothing to balance or to subtract
            weighting = METHODS[options.method if METHODS[options.method].supplied else "none"].weigh(task)
            return weighting, WeightedRows(weighting.rows.narrow(), task.curve.basis)
        weighting, basis = task.weighting or METHODS[options.method].weigh(task), task.curve.basis
        if weighting.adjustment is None and options.doubly_robust:
            rows, found = weighting.rows, task.adjustment
            if found is None:
                rows, found = task.model_outcome(rows)
            weighting = replace(weighting, rows=rows, adjustment=found)
        if (adjustment := weighting.adjustment) is None:
            return weighting, WeightedRows(weighting.rows.narrow(), basis)
        if basis.degree == 0:
            rows = with_tilt(weighting.rows, adjustment, basis, options.doubly_robust)
            weighting = replace(weighting, rows=rows)
        return weighting, adjustment.to_fit(weighting.rows, basis)

    def covariance(
        self, task: Task, options: FitOptions, weighting: Weighting, data: WeightedRows, fitted: Regression
    ) -> Covariance:
        """Under any `cov_type` but the bootstrap."""
        design, method, fixed = task.study.design, METHODS[options.method], options.cov_type == "HC0"
        return refitted(weighting, design, task.curve, fitted) or sandwich(
            method, weighting, design, task.curve, data, fitted, fixed=fixed
        )

    def widen(self, covariance: Covariance, task: Task, data: WeightedRows, fitted: Regression) -> Covariance:
        """Add errors that no resampling would show. "HC0" goes without."""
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
