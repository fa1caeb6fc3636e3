"""What rates and censored times have in common: events in a time at risk."""

from e2bstat.inputs.messages import number
from e2bstat.records.options import FitOptions
from e2bstat.rows.outcome import FollowUp
from e2bstat.studies.interface import Words

FEW_EVENTS = 30  # under which the summary cautions


def refuse_classifier(options: FitOptions) -> None:
    """Refuse a classifier as the outcome model, since rates and pseudo-outcomes are not classes."""
    if hasattr(options.outcome_model, "predict_proba"):
        raise ValueError("With follow-up time the outcome has no classes. Pass a regressor as outcome_model.")


class FollowUpWords(Words):
    """What summaries say of any follow-up time."""

    @property
    def follow_up(self) -> FollowUp:
        assert self.facts.analysis.follow_up is not None
        return self.facts.analysis.follow_up

    @property
    def counts(self) -> dict[str, str]:
        """The counts as text, by name."""
        return {name: _formatted(value) for name, value in self._mean_counts().items()}

    @property
    def events_phrase(self) -> str:
        return f"{self.counts['events']} events in a time at risk of {self.counts['time at risk']}"

    def tally(self, follow_up: FollowUp) -> dict[str, float]:
        """One fit's counts, by name."""
        return {"events": follow_up.events, "time at risk": follow_up.time_at_risk}

    def lines(self) -> dict[str, str]:
        return super().lines() | {name.capitalize(): count for name, count in self.counts.items()}

    def subgroup_rows(self) -> dict[str, dict[str, float]]:
        return super().subgroup_rows() | {"Follow-up": self._mean_counts()}

    def cautions(self) -> list[str]:
        events = self.follow_up.events
        few = f"Caution: with only {_formatted(events)} events, the intervals may be too narrow."
        return super().cautions() + [few] * bool(events < FEW_EVENTS)

    def _mean_counts(self) -> dict[str, float]:
        """The counts, averaged over any imputations."""
        tallies = [self.tally(one) for member in self.facts.members if (one := member.analysis.follow_up)]
        return {name: sum(tally.get(name, 0) for tally in tallies) / len(tallies) for name in tallies[0]}


def _formatted(value: float) -> str:
    return f"{value:,.0f}" if value >= 1000 or value == round(value) else number(value)
