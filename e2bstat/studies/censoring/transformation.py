"""The doubly robust transformation of a censored outcome, on a few cells of time.

A row's outcome is what was expected of it at the start, plus each cell's surprise over its chance of being
there to be seen. Its mean is right if the model of censoring or that of the events is.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit

from e2bstat.inputs.study import Study
from e2bstat.outcome.hazards import Hazard, Terms, row_counts
from e2bstat.rows.blocks import Array, Block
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
    spared: float  # the outcome of a row without the event
    floor: Array  # for the chance of being uncensored in each cell
    unlikely: float  # the share of rows that have almost no chance of that at the horizon

    @classmethod
    def fit(cls, sample: Block, terms: Terms, cells: Cells, spared: float, rows: int) -> "Transformation":
        matrices, counts = terms.matrices(sample), row_counts(sample)
        steps = [(at_risk * counts, left * counts) for at_risk, left in cells.histories(sample).steps]
        hazards = tuple(Hazard.fit(terms.design, matrices, *step) for step in steps)
        entered, censored = (each.sum(axis=1) for each in steps[0])
        usual = np.cumprod(1 - censored / (entered + 1e-300))
        floor = np.maximum(usual / rows**SETTINGS.limit_power, 1 / rows)
        followed = np.prod(1 - hazards[0].chances(matrices), axis=0)
        unlikely = float(np.average(followed < SETTINGS.unlikely, weights=counts))
        return cls(terms, hazards, cells.outcomes, spared, floor, unlikely)

    def __call__(self, block: Block, histories: Histories) -> Array:
        """(3, n): the transformed outcome; its variance over that of the uncensored one; and `extrapolated`.

        The last is the derivative of its mean in the log odds of all the event's hazards. It is zero unless
        the floor binds, since the weighted surprises otherwise undo any error in the model of the events.
        """
        matrices = self.terms.matrices(block)
        censoring, event, competing = (hazard.chances(matrices) for hazard in self.hazards)
        competing *= 1 - event
        staying, outcomes = 1 - event - competing, self.outcomes[:, None]
        expected = np.full((len(event) + 1, len(block)), self.spared)
        leaving = event * outcomes + competing * self.spared
        for cell in reversed(range(len(event))):
            expected[cell] = leaving[cell] + staying[cell] * expected[cell + 1]
        before, after = expected[:-1], expected[1:]
        followed = np.cumprod(1 - censoring, axis=0)
        surviving = np.cumprod(np.vstack([np.ones(len(block)), staying[:-1]]), axis=0)
        weights = 1 / np.maximum(followed, self.floor[:, None])
        own = np.where(histories.event, block.time if self.spared else 1.0, self.spared)
        surprises = np.where(histories.event | histories.competing, own, after) - before
        variances = event * (outcomes - before) ** 2 + competing * (self.spared - before) ** 2
        variances = surviving * (variances + staying * (after - before) ** 2 + 1e-100)
        unseen = np.maximum(1 - followed / self.floor[:, None], 0) * surviving * event * (outcomes - before)
        outcome = expected[0] + np.sum(histories.exposed * weights * surprises, axis=0)
        return np.array([outcome, np.sum(variances * weights, axis=0) / variances.sum(axis=0), unseen.sum(0)])


def complete(study: Study, dose: Dose, *, adjusts: bool) -> Study:
    """The study with an outcome for every row, if any was censored before the horizon.

    A fit that `adjusts` for nothing uses the confounders only as far as censoring is seen to depend on them,
    and so is otherwise Kaplan and Meier's.
    """
    follow_up = study.follow_up
    if follow_up is None or follow_up.horizon is None or not follow_up.censored:
        return study
    horizon, timed = follow_up.horizon, follow_up.measure == "mean_time"

    def keyed(block: Block) -> Block:
        return replace(block, outcome=block.time / horizon / len(Ending) + block.event)

    sample = draw(study.rows.derive(keyed), SETTINGS.fitting_rows)
    cells, rows = Cells.fit(sample, horizon, timed, follow_up.rows), follow_up.rows
    choices = ([True] if adjusts else [True, False]) if study.labels.columns else [False]
    terms = [Terms.fit(sample, dose, with_confounders=each) for each in choices]
    models = [Transformation.fit(sample, each, cells, horizon * timed, rows) for each in terms]
    evidence = models[0].hazards[0].log_evidence - models[-1].hazards[0].log_evidence
    shares = expit((evidence + SETTINGS.log_odds) * np.array([1, -1])) if len(models) > 1 else [1.0]

    def completed(block: Block) -> Block:
        parts = map(block.take, np.array_split(np.arange(len(block)), len(block) // SETTINGS.batch_rows + 1))
        found = np.dstack([[model(part, cells.histories(part)) for model in models] for part in parts])
        outcome, dispersion, unseen = np.tensordot(shares, found, 1)
        return replace(block, outcome=outcome, dispersion=dispersion, extrapolated=unseen)

    follow_up = replace(follow_up, unlikely=models[0].unlikely)
    return replace(study, rows=study.rows.assign(completed), follow_up=follow_up)
