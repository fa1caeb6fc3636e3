"""What summaries say of a rate."""

from e2bstat.records.analysis import Analysis
from e2bstat.studies.follow_up import FollowUpWords


class RateWords(FollowUpWords):
    @staticmethod
    def describes(about: Analysis) -> bool:
        return about.follow_up is not None and about.follow_up.measure == "rate"

    def assumptions(self) -> list[str]:
        return super().assumptions() + [
            "Each row's rate is taken to be constant over its time at risk. For the time to a first event, "
            "whose hazard may change, use Surv(time, event)."
        ]

    def methods(self) -> list[str]:
        return super().methods() + [
            f"There were {self.events_phrase}.",
            "The rate at a dose was defined as the total number of events over the total time at risk, had "
            "every observation received that dose.",
            "Each observation's rate was taken to be constant over its time at risk.",
        ]
