"""What summaries say of time at risk and of censoring."""

from e2bstat.data.outcome import FollowUp
from e2bstat.data.papers import CENSORING, cite
from e2bstat.summaries.analysis import CurveFacts
from e2bstat.summaries.summary import number

FEW_EVENTS = 30
FEW_FOLLOWED = 30  # rows at the horizon
MANY_UNLIKELY = 0.05  # of the rows


def figures(facts: CurveFacts) -> dict[str, float]:
    """The counts by name. Over imputations, their means."""
    found = [_figures(each) for member in facts.members if (each := member.analysis.follow_up)]
    return {name: sum(each.get(name, 0) for each in found) / len(found) for name in (found or [{}])[0]}


def lines(facts: CurveFacts) -> dict[str, str]:
    return {name.capitalize(): _count(value) for name, value in figures(facts).items()}


def cautions(facts: CurveFacts) -> list[str]:
    if (follow_up := facts.analysis.follow_up) is None:
        return []
    found = []
    if follow_up.events < FEW_EVENTS:
        found.append(
            f"Caution: with only {_count(follow_up.events)} events, the intervals may be too narrow."
        )
    if follow_up.censored and follow_up.followed < FEW_FOLLOWED:
        found.append(
            f"Caution: only {follow_up.followed} rows are still followed at the horizon, so the intervals "
            "may be too narrow. An earlier horizon is safer."
        )
    elif follow_up.unlikely > MANY_UNLIKELY:
        found.append(
            f"Caution: {follow_up.unlikely:.0%} of the rows had almost no chance of being followed to the "
            "horizon, so their late events come from the model of the hazard. An earlier horizon is safer."
        )
    return found


def assumptions(follow_up: FollowUp | None) -> list[str]:
    if follow_up is not None and follow_up.horizon is None:
        return [
            "Each row's rate is taken to be constant over its time at risk. For the time to a first event, "
            "whose hazard may change, use Surv(time, event)."
        ]
    if follow_up is None or not follow_up.censored:
        return []
    return ["Censoring is assumed to be independent of the event, given the dose and the confounders."]


def methods(facts: CurveFacts) -> list[str]:
    follow_up = facts.analysis.follow_up
    if follow_up is None:
        return []
    counts = {name: _count(value) for name, value in figures(facts).items()}
    seen = f"{counts['events']} events in a time at risk of {counts['time at risk']}"
    if follow_up.horizon is None:
        return [
            f"There were {seen}. The rate at a dose is all events over all time at risk, had every row "
            "received that dose for its own time at risk, so each row counted in proportion to that time.",
            "Each row's rate was taken to be constant over that time, which an analysis of the time to a "
            "first event, Surv(time, event), would not assume.",
        ]
    found = [f"Up to the horizon there were {seen}, and {counts['followed at horizon']} rows reached it."]
    if follow_up.competing:
        found.append(
            f"Another {counts['competing events']} rows had a competing event, and counted as free of the "
            "event from then on."
        )
    if not follow_up.censored:
        return [*found, "No row was censored before the horizon."]
    return [
        *found,
        f"For the {counts['censored earlier']} rows censored earlier, outcomes were weighted by the inverse "
        "chance of staying uncensored and augmented with a model of the event's hazard, a doubly robust "
        f"transformation {cite(CENSORING)}. Both hazards came from penalised regressions whose effects could "
        "change with time.",
        *assumptions(follow_up),
        "Every kind of row is assumed to have some chance of being followed to the horizon.",
    ]


def _figures(follow_up: FollowUp) -> dict[str, float]:
    found = {"events": follow_up.events, "time at risk": follow_up.time_at_risk}
    if follow_up.competing:
        found["competing events"] = follow_up.competing
    if follow_up.horizon is not None:
        found |= {"censored earlier": follow_up.censored, "followed at horizon": follow_up.followed}
    return found


def _count(value: float) -> str:
    return f"{value:,.0f}" if value >= 1000 or value == round(value) else number(value)
