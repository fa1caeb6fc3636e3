"""Times to an event, cut at a horizon: how each row's follow-up ended, and its outcome if that is known."""

from collections.abc import Iterable
from dataclasses import replace
from enum import IntEnum
from typing import Any

import numpy as np

from e2bstat.inputs.follow_up import code_of, means_censored
from e2bstat.inputs.messages import counted, listing, shown, spelt, written
from e2bstat.inputs.roles import RoleColumn
from e2bstat.inputs.study import Study
from e2bstat.inputs.text import level_order
from e2bstat.rows.blocks import Array, Block
from e2bstat.rows.outcome import FollowUp


class Ending(IntEnum):
    """How a row's follow-up ended: what `Block.event` holds after `to_horizon`."""

    CENSORED = 0
    EVENT = 1
    COMPETING = 2
    FOLLOWED = 3  # to the horizon, and free of all events


def cause_of_interest(studies: Iterable[Study], cause: str | None) -> str:
    """The code of the event of interest, after checking the codes of all the subgroups together."""
    columns = [study.roles["event"][0] for study in studies]
    name = shown(columns[0].name)
    codes = sorted({code for column in columns for code in _codes(column.levels)}, key=level_order)
    events, listed = [code for code in codes if not means_censored(code)], listing(codes)
    if any(value < 0 or value % 1 for _, value, _ in map(level_order, codes)):
        raise ValueError(
            f"The event {name} has values such as {listed}, which are no codes. Use 0 for censored and 1 for "
            "the event, and check that the time comes first."
        )
    if not events:
        raise ValueError(f"There are no events: {name} is censored on every row. Check its coding.")
    if events == codes and (len(codes) > 1 or level_order(codes[0])[0]):
        raise ValueError(_none_censored(columns[0], codes))
    if cause is None and len(events) > 1:
        raise ValueError(
            f"The event {name} is coded {listed}, but only 0 means censored. For competing events, "
            "name the one of interest with cause."
        )
    if cause is not None and cause not in events:
        raise ValueError(
            f"cause is {shown(cause)}, but the events in {name} are {listing(events)}. Pass one."
        )
    return events[0] if cause is None else cause


def to_horizon(study: Study, horizon: float, cause: str, measure: str) -> Study:
    """The study censored at the horizon, with each row's `time` and `Ending`. In a tie, events come first."""
    column, time_name = study.roles["event"][0], str(study.labels.outcome)
    endings = np.array([_ending(code, cause) for code in _codes(column.levels)], np.int8)
    name = column.name if cause == "1" and Ending.COMPETING not in endings else f"{column.name}[{cause}]"

    def cut(block: Block) -> Block:
        time, ending = block.outcome, endings[block.event]
        followed = (time > horizon) | (time == horizon) & (ending == Ending.CENSORED)
        ending, time = np.where(followed, np.int8(Ending.FOLLOWED), ending), np.minimum(time, horizon)
        happened = ending == Ending.EVENT
        outcome = happened.astype(float) if measure == "risk" else np.where(happened, time, horizon)
        return replace(block, outcome=outcome, time=time, event=ending)

    def tally(block: Block) -> tuple[Array, float, float]:
        block = block.take(block.sample_weights > 0)
        time = block.outcome
        counts = np.bincount(cut(block).event, minlength=len(Ending))
        first = time[endings[block.event] == Ending.EVENT].min(initial=np.inf)
        totals = np.r_[counts, np.sum(time < 0), np.minimum(time, horizon).sum()]
        return totals, time.max(initial=-np.inf), first

    totals, lasts, firsts = zip(*study.rows.map(tally), strict=True)
    censored, events, competing, followed, negative, time = np.sum(totals, axis=0).tolist()
    if negative:
        raise ValueError(
            f"The time {shown(time_name)} is negative in {counted(int(negative), 'row')}. Count it from the "
            "start of follow-up, or drop those rows."
        )
    _check_horizon(horizon, name, time_name, np.min(firsts), np.max(lasts))
    counts = int(competing), int(censored), int(followed)
    return replace(
        study,
        rows=study.rows.derive(cut),
        labels=replace(study.labels, outcome=name),
        follow_up=FollowUp(measure, time_name, events, time, horizon, *counts),
    )


def _check_horizon(horizon: float, name: str, time_name: str, first_event: float, last_time: float) -> None:
    if horizon > last_time:
        raise ValueError(
            f"The horizon {horizon:.10g} is past the end of follow-up: the longest {shown(time_name)} is "
            f"{last_time:.10g}. Pass a horizon that some rows reach, in the time's own units."
        )
    if first_event > horizon:
        advice = f"The first is at {first_event:.10g}: pass a later horizon." * bool(first_event < np.inf)
        raise ValueError(
            f"There are no events of {shown(name)} by the horizon {horizon:.10g}. {advice}".strip()
        )


def _none_censored(event: RoleColumn, codes: list[str]) -> str:
    """The message for codes without a 0. R's survival reads the first as censored, which may be wrong."""
    column = event.expression or written(event.name)
    first, *others = values = [repr(code) if level_order(code)[0] else code for code in codes]
    recoded = f"ifelse({column} == {first}, 0, {column})"
    if len(others) == 1:
        recoded = f"{column} == {others[0]}, with no cause"
    return (
        f"The event {shown(event.name)} is coded {listing(codes)}, and none of these means censored, as 0, "
        f'false and "censored" do. If {first} means censored, write it as {recoded}. If no row is censored, '
        f"give it an unused level 0: factor({column}, levels=c(0, {listing(values)}))"
        + spelt(", or a pd.Categorical with those categories.", r=".")
    )


def _codes(levels: Any) -> list[str]:
    return [code_of(level) for level in levels]


def _ending(code: str, cause: str) -> Ending:
    return Ending.EVENT if code == cause else Ending.CENSORED if means_censored(code) else Ending.COMPETING
