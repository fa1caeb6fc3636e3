"""A rate as an ordinary outcome: each row's events over its time at risk, weighted by that time."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.optimize import brentq

from e2bstat.inputs.messages import counted, shown
from e2bstat.inputs.study import Study
from e2bstat.rows.blocks import Array, Block
from e2bstat.rows.keys import draw
from e2bstat.rows.outcome import FollowUp

_SAMPLE_ROWS = 20_000  # from which the overdispersion is estimated


def to_rates(study: Study) -> Study:
    """The study with each row's rate as its outcome. A row without time at risk has no weight."""
    name, time_name = str(study.labels.outcome), study.roles["exposure"][0].name
    negative, infinite, events, time, sampled_time, supplied_time = study.rows.sum(_totals)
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
    if not supplied_time > 0:
        raise ValueError("No row has both a positive weight and some time at risk.")
    mean_time, supplied_mean = sampled_time / len(study.rows), supplied_time / len(study.rows)

    def as_rate(block: Block) -> Block:
        """The sampling weights, and any supplied ones, are multiplied by the time and keep a mean of one."""
        exposure, rate = _time(block) / mean_time, block.per_time(block.outcome)
        if len(block.weights):
            block = replace(block, weights=block.weights * _time(block) / supplied_mean)
        return replace(block, outcome=rate, exposure=exposure, survey_weights=block.sample_weights * exposure)

    rows = study.rows.derive(as_rate)
    share = _overdispersion_share(draw(rows, _SAMPLE_ROWS).complete_cases())
    rows = rows.derive(lambda block: replace(block, dispersion=_dispersion(block, share)))
    return replace(study, rows=rows, follow_up=FollowUp("rate", time_name, float(events), float(time)))


def _time(block: Block) -> Array:
    assert block.exposure is not None
    return block.exposure


def _totals(block: Block) -> tuple[Any, ...]:
    """The rows with a negative and with an infinite rate, the events, and the time at risk.

    The time is summed three ways: plainly, under the sampling weights, and under any supplied weights.
    """
    used = (block.sample_weights > 0) & block.seen
    events, time = block.outcome[used], _time(block)[used]
    infinite = np.sum((events > 0) & (time == 0))
    supplied = block.weights if len(block.weights) else block.sample_weights
    weighted_times = block.sample_weights @ _time(block), supplied @ _time(block)
    return np.sum(events < 0), infinite, events.sum(), time.sum(), *weighted_times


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
