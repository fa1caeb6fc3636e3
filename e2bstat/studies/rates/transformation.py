"""A rate as an ordinary outcome: each row's events over its time at risk, weighted by that time."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.optimize import brentq

from e2bstat.inputs.messages import counted, shown
from e2bstat.inputs.study import Study
from e2bstat.rows.blocks import Array, Block, Rows
from e2bstat.rows.keys import draw
from e2bstat.rows.outcome import FollowUp

_SAMPLE_ROWS = 20_000  # from which the overdispersion is estimated


def over_time(study: Study) -> Study:
    """The study with each row's rate as its outcome. A row without time at risk has no weight."""
    name, time_name = str(study.labels.outcome), study.roles["exposure"][0].name
    negative, infinite, events, time, weighted_time = study.rows.sum(_totals)
    if negative:
        raise ValueError(
            f"{shown(name)} is negative in {counted(negative, 'row')}, but with an exposure it counts "
            "events. Mend those rows."
        )
    if infinite:
        raise ValueError(
            f"{shown(name)} has events in {counted(infinite, 'row')} whose exposure {shown(time_name)} is "
            "zero, so their rate is infinite. Give those rows their time at risk, or drop them."
        )
    if not events:
        raise ValueError(f"{shown(name)} has no events, so there is no rate to estimate.")
    mean_time = weighted_time / len(study.rows)

    def as_rate(block: Block) -> Block:
        return replace(block, outcome=block.per_time(block.outcome), exposure=_time(block) / mean_time)

    rows = _weighted_by_exposure(study.rows.derive(as_rate))
    share = _overdispersion_share(draw(rows, _SAMPLE_ROWS).complete_cases())
    rows = rows.derive(lambda block: replace(block, dispersion=_dispersion(block, share)))
    return replace(study, rows=rows, follow_up=FollowUp("rate", time_name, float(events), float(time)))


def _time(block: Block) -> Array:
    assert block.exposure is not None
    return block.exposure


def _totals(block: Block) -> tuple[Any, ...]:
    """The rows with a negative and with an infinite rate, the events, and the time: plain and weighted."""
    used = (block.sample_weights > 0) & block.seen
    events, time = block.outcome[used], _time(block)[used]
    infinite = np.sum((events > 0) & (time == 0))
    return np.sum(events < 0), infinite, events.sum(), time.sum(), block.sample_weights @ _time(block)


def _weighted_by_exposure(rows: Rows) -> Rows:
    """With the sampling weights, and any that the user supplied, times the exposure and again of mean one."""

    def totals(block: Block) -> tuple[Array, Array]:
        supplied = block.weights if len(block.weights) else block.sample_weights
        return block.sample_weights @ _time(block), supplied @ _time(block)

    sampling, supplied = (total / len(rows) for total in rows.sum(totals))
    if not supplied > 0:
        raise ValueError("No row has both a positive weight and some time at risk.")

    def scaled(block: Block) -> Block:
        weights = block.weights * _time(block) / supplied if len(block.weights) else block.weights
        return replace(block, survey_weights=block.sample_weights * _time(block) / sampling, weights=weights)

    return rows.derive(scaled)


def _dispersion(block: Block, share: float) -> Array:
    """The variance of a row's rate relative to one of mean exposure: share + (1 − share) / exposure."""
    return share + (1 - share) / np.where(_time(block) > 0, _time(block), 1.0)


def _overdispersion_share(sample: Block) -> float:
    """The share of a rate's variance that does not fall with exposure. It is zero for Poisson counts.

    Its estimating equation makes the squared Pearson residuals uncorrelated with the log exposure.
    """
    weights, logarithms = sample.sample_weights, np.log(_time(sample))
    squares = weights * (sample.outcome - np.average(sample.outcome, weights=weights)) ** 2
    centred = logarithms - np.average(logarithms, weights=weights)

    def trend(share: float) -> float:
        return float(centred @ (squares / _dispersion(sample, share)))

    if trend(0.0) <= 0:
        return 0.0
    return 1.0 if trend(1.0) >= 0 else brentq(trend, 0.0, 1.0)
