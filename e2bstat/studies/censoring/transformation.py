"""The doubly robust transformation of a censored outcome, on a few cells of time.

A row's outcome is what was expected of it at the start, plus each cell's martingale residual over its
probability of being uncensored. Its mean is right if the model of censoring or that of the events is.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np
from scipy.special import expit

from e2bstat.inputs.study import Study
from e2bstat.outcome.hazards import Hazard, Terms, row_counts
from e2bstat.rows.blocks import Array, Block, MemoryRows
from e2bstat.rows.dose import Dose
from e2bstat.rows.keys import draw
from e2bstat.studies.censoring.cells import Cells, Histories
from e2bstat.studies.censoring.horizon import Ending
from e2bstat.studies.censoring.settings import SETTINGS


@dataclass(frozen=True)
class Transformation:
    terms: Terms
    hazards: tuple[Hazard, ...]  # of censoring, of the event, and of a competing one
    outcomes: Array  # of an event in each cell
    timed: bool  # whether the outcome is a time, and so the horizon for a row without the event
    floor: Array  # for the chance of being uncensored in each cell
    unlikely: Array  # the share of rows that have almost no chance of that, by the end of each cell

    @classmethod
    def fit(cls, sample: Block, terms: Terms, cells: Cells, timed: bool, rows: int) -> "Transformation":
        matrices, counts = terms.matrices(sample), row_counts(sample)
        steps = [(at_risk * counts, left * counts) for at_risk, left in cells.histories(sample).steps]
        hazards = tuple(Hazard.fit(terms.design, matrices, *step) for step in steps)
        entered, censored = (each.sum(axis=1) for each in steps[0])
        usual = np.cumprod(1 - censored / (entered + 1e-300))
        floor = np.maximum(usual / rows**SETTINGS.limit_power, 1 / rows)
        followed = np.cumprod(1 - hazards[0].chances(matrices), axis=0)
        unlikely = np.average(followed < SETTINGS.unlikely, axis=1, weights=counts)
        return cls(terms, hazards, cells.outcomes, timed, floor, unlikely)

    def __call__(self, block: Block, histories: Histories, ends: Sequence[tuple[float, int]]) -> Array:
        """(horizons, 3, n), for each horizon and the number of cells up to it."""
        matrices = self.terms.matrices(block)
        chances = np.array([hazard.chances(matrices) for hazard in self.hazards])
        chances[2] *= 1 - chances[1]
        return np.array(
            [
                self._until(block, histories.first(n), chances[:, :n], horizon * self.timed)
                for horizon, n in ends
            ]
        )

    def _until(self, block: Block, histories: Histories, chances: Array, outcome_if_no_event: float) -> Array:
        """(3, n): the transformed outcome; its variance over that of the uncensored one; and `extrapolated`.

        The last is the derivative of its mean in the log odds of all the event's hazards. It is zero unless
        the floor binds, since the weighted residuals otherwise undo any error in the model of the events.
        """
        censoring, event, competing = chances
        staying = 1 - event - competing
        outcomes, floor = self.outcomes[: len(event), None], self.floor[: len(event), None]
        expected = np.full((len(event) + 1, len(block)), outcome_if_no_event)
        leaving = event * outcomes + competing * outcome_if_no_event
        for cell in reversed(range(len(event))):
            expected[cell] = leaving[cell] + staying[cell] * expected[cell + 1]
        before, after = expected[:-1], expected[1:]
        followed = np.cumprod(1 - censoring, axis=0)
        surviving = np.cumprod(np.vstack([np.ones(len(block)), staying[:-1]]), axis=0)
        weights = 1 / np.maximum(followed, floor)
        own = np.where(histories.event, block.time if outcome_if_no_event else 1.0, outcome_if_no_event)
        residuals = np.where(histories.event | histories.competing, own, after) - before
        variances = event * (outcomes - before) ** 2 + competing * (outcome_if_no_event - before) ** 2
        variances = surviving * (variances + staying * (after - before) ** 2 + 1e-100)
        unseen = np.maximum(1 - followed / floor, 0) * surviving * event * (outcomes - before)
        outcome = expected[0] + np.sum(histories.exposed * weights * residuals, axis=0)
        return np.array([outcome, np.sum(variances * weights, axis=0) / variances.sum(axis=0), unseen.sum(0)])


def complete(study: Study, dose: Dose, *, adjusts: bool) -> Study:
    """The study with an outcome for every row, if any was censored before the horizon.

    A fit that `adjusts` for nothing uses the confounders only as far as censoring is seen to depend on them,
    and so is otherwise Kaplan and Meier's.
    """
    follow_up = study.follow_up
    if follow_up is None or follow_up.horizon is None:
        return study
    return complete_each([study], dose, adjusts=adjusts)[0]


def complete_each(studies: Sequence[Study], dose: Dose, *, adjusts: bool) -> list[Study]:
    """As `complete`, for the same rows at rising horizons. The hazards are fitted once, up to the last."""
    follow_ups = [study.follow_up for study in studies if study.follow_up and study.follow_up.censored]
    if not follow_ups:
        return list(studies)
    last, horizons = studies[-1], [each.horizon or 0.0 for each in follow_ups]
    timed, rows = follow_ups[-1].measure == "mean_time", follow_ups[-1].rows

    def keyed(block: Block) -> Block:
        return replace(block, outcome=block.time / horizons[-1] / len(Ending) + block.event)

    sample = draw(last.rows.derive(keyed), SETTINGS.fitting_rows)
    cells = Cells.fit(sample, horizons[-1], timed, rows, horizons)
    ends = [(horizon, int(np.searchsorted(cells.edges, horizon)) + 1) for horizon in horizons]
    choices = ([True] if adjusts else [True, False]) if last.labels.columns else [False]
    terms = [Terms.fit(sample, dose, with_confounders=each) for each in choices]
    models = [Transformation.fit(sample, each, cells, timed, rows) for each in terms]
    evidence = models[0].hazards[0].log_evidence - models[-1].hazards[0].log_evidence
    shares = expit((evidence + SETTINGS.log_odds) * np.array([1, -1])) if len(models) > 1 else [1.0]

    def transformed(block: Block) -> Array:
        parts = map(block.take, np.array_split(np.arange(len(block)), len(block) // SETTINGS.batch_rows + 1))
        found = [[model(part, cells.histories(part), ends) for model in models] for part in parts]
        return np.tensordot(shares, np.concatenate(found, axis=-1), 1)

    def columns(values: Array) -> dict[str, Any]:
        return dict(zip(("outcome", "dispersion", "extrapolated"), values, strict=True))

    done, censored = list(studies[: -len(ends)]), studies[-len(ends) :]
    if len(ends) == 1:  # which may be on Dask
        completed = [last.rows.assign(lambda block: replace(block, **columns(transformed(block)[0])))]
    else:
        found = np.concatenate(last.rows.map(transformed), axis=-1)
        completed = [
            cast(MemoryRows, study.rows).with_columns(**columns(values))
            for study, values in zip(censored, found, strict=True)
        ]
    for study, own, follow_up, (_, count) in zip(censored, completed, follow_ups, ends, strict=True):
        follow_up = replace(follow_up, unlikely=float(models[0].unlikely[count - 1]))
        done.append(replace(study, rows=own, follow_up=follow_up))
    return done
