"""What rates and censored times have in common: events in a time at risk."""

from e2bstat.inputs.messages import number
from e2bstat.records.options import FitOptions
from e2bstat.rows.outcome import FollowUp
from e2bstat.studies.interface import Words

FEW_EVENTS = 30


def refuse_classifier(options: FitOptions) -> None:
    if hasattr(options.outcome_model, "predict_proba"):
        raise ValueError("With follow-up time the outcome has no classes. Pass a regressor as outcome_model.")


class FollowUpWords(Words):
    @property
    def follow_up(self) -> FollowUp:
        assert self.facts.analysis.follow_up is not None
        return self.facts.analysis.follow_up

    @property
    def counts(self) -> dict[str, str]:
        return {name: _count(value) for name, value in self._figures().items()}

    @property
    def seen(self) -> str:
        return f"{self.counts['events']} events in a time at risk of {self.counts['time at risk']}"

    def tally(self, follow_up: FollowUp) -> dict[str, float]:
        """One fit's counts, by name."""
        return {"events": follow_up.events, "time at risk": follow_up.time_at_risk}

    def lines(self) -> dict[str, str]:
        return super().lines() | {name.capitalize(): count for name, count in self.counts.items()}

    def subgroup_rows(self) -> dict[str, dict[str, float]]:
        return super().subgroup_rows() | {"Follow-up": self._figures()}

    def cautions(self) -> list[str]:
        events = self.follow_up.events
        few = f"Caution: with only {_count(events)} events, the intervals may be too narrow."
        return super().cautions() + [few] * bool(events < FEW_EVENTS)

    def _figures(self) -> dict[str, float]:
        """Over imputations, the mean counts."""
        found = [self.tally(each) for member in self.facts.members if (each := member.analysis.follow_up)]
        return {name: sum(each.get(name, 0) for each in found) / len(found) for name in found[0]}


def _count(value: float) -> str:
    return f"{value:,.0f}" if value >= 1000 or value == round(value) else number(value)
