"""The doubly robust transformation of a censored outcome (Rubin and van der Laan 2007), in discrete time.

With Q(t) the expected outcome of a row that is still at risk in cell t, and G(t) its probability of being
uncensored through that cell, its pseudo-outcome is Q(0) + Σ (Q(t + 1) − Q(t)) / G(t), over the cells in which
it is at risk. After an event, Q is the outcome itself. The mean is right if either G or Q is.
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
from e2bstat.studies.censoring.extrapolation import truncated_weights
from e2bstat.studies.censoring.horizon import Ending
from e2bstat.studies.censoring.settings import SETTINGS


@dataclass(frozen=True)
class Transformation:
    """The fitted hazards, which turn each row's history into its pseudo-outcome."""

    terms: Terms
    hazards: tuple[Hazard, ...]  # of censoring, of the event, and of a competing one
    cells: Cells
    timed: bool  # whether the outcome is a time, and so the horizon for a row without the event
    n: int  # the rows of the study
    marginal: Array  # Kaplan and Meier's G
    unlikely: Array  # the share of rows whose G is almost zero, by cell

    @classmethod
    def fit(cls, sample: Block, terms: Terms, cells: Cells, timed: bool, n: int) -> "Transformation":
        matrices, counts = terms.matrices(sample), row_counts(sample)
        sets = [(at_risk * counts, exits * counts) for at_risk, exits in cells.histories(sample).risk_sets]
        hazards = tuple(Hazard.fit(terms.design, matrices, at_risk, exits) for at_risk, exits in sets)
        entered, censored = (by_row.sum(axis=1) for by_row in sets[0])
        marginal = np.cumprod(1 - censored / (entered + 1e-300))
        uncensored = np.cumprod(1 - hazards[0].chances(matrices), axis=0)
        unlikely = np.average(uncensored < SETTINGS.unlikely, axis=1, weights=counts)
        return cls(terms, hazards, cells, timed, n, marginal, unlikely)

    def __call__(self, block: Block, ends: Sequence[tuple[float, int]]) -> Array:
        """(horizons, 3, n): the columns of `_until`, for each horizon and the number of cells up to it."""
        matrices, histories = self.terms.matrices(block), self.cells.histories(block)
        hazards = np.array([hazard.chances(matrices) for hazard in self.hazards])
        hazards[2] *= 1 - hazards[1]  # a competing event's was conditional on no event in the cell
        return np.array([self._until(block, histories.first(k), hazards[:, :k], end) for end, k in ends])

    def _until(self, block: Block, histories: Histories, hazards: Array, horizon: float) -> Array:
        """(3, n): the pseudo-outcome, its variance relative to the uncensored outcome's, and `extrapolated`.

        The last is the derivative of its mean in the log odds of all the event's hazards. It is zero unless
        the weights are truncated, since the weighted residuals otherwise correct any error in those hazards.
        """
        censoring, event, competing = hazards
        cells, neither, outcome_if_no_event = len(event), 1 - event - competing, horizon * self.timed
        outcomes = self.cells.outcomes[:cells, None]
        q = np.full((cells + 1, len(block)), outcome_if_no_event)
        on_exit = event * outcomes + competing * outcome_if_no_event
        for cell in reversed(range(cells)):
            q[cell] = on_exit[cell] + neither[cell] * q[cell + 1]
        before, after = q[:-1], q[1:]
        uncensored = np.cumprod(1 - censoring, axis=0)
        weights, uncorrected = truncated_weights(uncensored, self.marginal[:cells, None], self.n)
        observed = np.where(histories.event, block.time if outcome_if_no_event else 1.0, outcome_if_no_event)
        residuals = np.where(histories.event | histories.competing, observed, after) - before
        pseudo = q[0] + np.sum(histories.exposed * weights * residuals, axis=0)
        survival = np.cumprod(np.vstack([np.ones(len(block)), neither[:-1]]), axis=0)
        variances = event * (outcomes - before) ** 2 + competing * (outcome_if_no_event - before) ** 2
        variances = survival * (variances + neither * (after - before) ** 2 + 1e-100)
        extrapolated = np.sum(uncorrected * survival * event * (outcomes - before), axis=0)
        return np.array([pseudo, np.sum(variances * weights, axis=0) / variances.sum(axis=0), extrapolated])


def with_pseudo_outcomes(studies: Sequence[Study], dose: Dose, *, adjusts: bool) -> list[Study]:
    """The same rows at rising horizons, with pseudo-outcomes at each horizon before which any is censored.

    The hazards are fitted once, up to the last. A fit that `adjusts` for nothing averages the models with and
    without the confounders, by how well they predict censoring. The second gives Kaplan and Meier's estimate.
    """
    follow_ups = [study.follow_up for study in studies if study.follow_up and study.follow_up.censored]
    if not follow_ups:
        return list(studies)
    last, horizons = studies[-1], [follow_up.horizon or 0.0 for follow_up in follow_ups]
    timed, n = follow_ups[-1].measure == "mean_time", follow_ups[-1].rows

    def keyed(block: Block) -> Block:
        """A draw hashes the outcome, so make that identify the time and the ending."""
        return replace(block, outcome=block.time / horizons[-1] / len(Ending) + block.event)

    sample = draw(last.rows.derive(keyed), SETTINGS.fitting_rows)
    cells = Cells.fit(sample, horizons[-1], timed, n, horizons)
    ends = [(horizon, int(np.searchsorted(cells.edges, horizon)) + 1) for horizon in horizons]
    choices = ([True] if adjusts else [True, False]) if last.labels.columns else [False]
    candidates = [Terms.fit(sample, dose, with_confounders=choice) for choice in choices]
    models = [Transformation.fit(sample, terms, cells, timed, n) for terms in candidates]
    log_bayes = models[0].hazards[0].log_evidence - models[-1].hazards[0].log_evidence
    posterior = expit((log_bayes + SETTINGS.prior_log_odds) * np.array([1, -1])) if len(models) > 1 else [1.0]

    def transformed(block: Block) -> Array:
        parts = map(block.take, np.array_split(np.arange(len(block)), len(block) // SETTINGS.batch_rows + 1))
        values = [[model(part, ends) for model in models] for part in parts]
        return np.tensordot(posterior, np.concatenate(values, axis=-1), 1)

    def columns(values: Array) -> dict[str, Any]:
        return dict(zip(("outcome", "dispersion", "extrapolated"), values, strict=True))

    done, censored = list(studies[: -len(ends)]), studies[-len(ends) :]
    if len(ends) == 1:  # which may be on Dask
        completed = [last.rows.assign(lambda block: replace(block, **columns(transformed(block)[0])))]
    else:
        by_horizon = zip(censored, np.concatenate(last.rows.map(transformed), axis=-1), strict=True)
        completed = [cast(MemoryRows, study.rows).with_columns(**columns(new)) for study, new in by_horizon]
    for study, rows, follow_up, (_, count) in zip(censored, completed, follow_ups, ends, strict=True):
        follow_up = replace(follow_up, unlikely=float(models[0].unlikely[count - 1]))
        done.append(replace(study, rows=rows, follow_up=follow_up))
    return done
