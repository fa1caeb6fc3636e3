"""A rate as an ordinary outcome: each row's events over its time, in a population of time at risk."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.optimize import brentq

from e2bstat.inputs.messages import counted, shown
from e2bstat.inputs.study import Study
from e2bstat.rows.blocks import Array, Block
from e2bstat.rows.keys import draw
from e2bstat.rows.outcome import FollowUp
from e2bstat.studies.rates.population import reweighted

_SAMPLE_ROWS = 20_000


def over_time(study: Study) -> Study:
    """The study of the rate. A row without time has no weight."""
    name, time_name = str(study.labels.outcome), study.roles["exposure"][0].name
    negative, timeless, events, time, weighted_time = study.rows.sum(_totals)
    if negative:
        raise ValueError(
            f"{shown(name)} is negative in {counted(negative, 'row')}, but with an exposure it counts "
            "events. Mend those rows."
        )
    if timeless:
        raise ValueError(
            f"{shown(name)} has events in {counted(timeless, 'row')} whose exposure {shown(time_name)} is "
            "zero, so their rate is infinite. Give those rows their time at risk, or drop them."
        )
    if not events:
        raise ValueError(f"{shown(name)} has no events, so there is no rate to estimate.")
    mean_time = weighted_time / len(study.rows)

    def as_rate(block: Block) -> Block:
        return replace(block, outcome=block.per_time(block.outcome), exposure=_time(block) / mean_time)

    rows = reweighted(study.rows.derive(as_rate), _time)
    lasting = _lasting_share(draw(rows, _SAMPLE_ROWS).complete_cases())
    rows = rows.derive(lambda block: replace(block, dispersion=_dispersion(block, lasting)))
    return replace(study, rows=rows, follow_up=FollowUp("rate", time_name, float(events), float(time)))


def _time(block: Block) -> Array:
    assert block.exposure is not None
    return block.exposure


def _totals(block: Block) -> tuple[Any, ...]:
    events, time = (
        values[(block.sample_weights > 0) & block.seen] for values in (block.outcome, _time(block))
    )
    timeless = np.sum((events > 0) & (time == 0))
    return np.sum(events < 0), timeless, events.sum(), time.sum(), block.sample_weights @ _time(block)


def _dispersion(block: Block, lasting: float) -> Array:
    """The variance of a row's rate, over that of a row with the mean time."""
    return lasting + (1 - lasting) / np.where(_time(block) > 0, _time(block), 1.0)


def _lasting_share(sample: Block) -> float:
    """How much of a rate's variance does not fall with time: none if counts are Poisson, more if rows differ.

    It is the share under which the standardised squares have no trend in the time's logarithm.
    """
    weights, logarithms = sample.sample_weights, np.log(_time(sample))
    squares = weights * (sample.outcome - np.average(sample.outcome, weights=weights)) ** 2
    centred = logarithms - np.average(logarithms, weights=weights)

    def trend(lasting: float) -> float:
        return float(centred @ (squares / _dispersion(sample, lasting)))

    if trend(0.0) <= 0:
        return 0.0
    return 1.0 if trend(1.0) >= 0 else brentq(trend, 0.0, 1.0)
