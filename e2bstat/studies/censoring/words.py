"""What summaries say of a time to an event."""

from e2bstat.records.analysis import Analysis
from e2bstat.rows.outcome import FollowUp
from e2bstat.studies.censoring.settings import SETTINGS
from e2bstat.studies.follow_up import FollowUpWords

_INDEPENDENT = "Censoring is assumed to be independent of the event, given the dose and the confounders."


class CensoringWords(FollowUpWords):
    @staticmethod
    def describes(about: Analysis) -> bool:
        return about.follow_up is not None and about.follow_up.horizon is not None

    def tally(self, follow_up: FollowUp) -> dict[str, float]:
        counts = super().tally(follow_up)
        if follow_up.competing:
            counts["competing events"] = follow_up.competing
        return counts | {"censored earlier": follow_up.censored, "followed at horizon": follow_up.followed}

    def cautions(self) -> list[str]:
        follow_up, cautions = self.follow_up, super().cautions()
        if follow_up.censored and follow_up.followed < SETTINGS.few_followed:
            cautions.append(
                f"Caution: only {follow_up.followed} rows are still followed at the horizon, so the "
                "intervals may be too narrow. An earlier horizon is safer."
            )
        elif follow_up.unlikely > SETTINGS.many_unlikely:
            cautions.append(
                f"Caution: {follow_up.unlikely:.0%} of the rows had almost no chance of being followed to "
                "the horizon, so their late events come from the model of the hazard. An earlier horizon is "
                "safer."
            )
        return cautions

    def assumptions(self) -> list[str]:
        return super().assumptions() + [_INDEPENDENT] * bool(self.follow_up.censored)

    def methods(self) -> list[str]:
        counts, sentences = self.counts, super().methods()
        sentences.append(
            f"There were {self.events_phrase} up to the horizon, and {counts['followed at horizon']} "
            "individuals remained at risk at that time."
        )
        if self.follow_up.competing:
            sentences.append(
                f"A further {counts['competing events']} had a competing event, which was treated as a "
                "competing risk and not as censoring."
            )
        if not self.follow_up.censored:
            return [*sentences, "No individual was censored earlier."]
        return [
            *sentences,
            f"To account for the {counts['censored earlier']} who were censored earlier, outcomes were "
            "weighted by the inverse probability of remaining uncensored and augmented with a model of the "
            "event's hazard, a doubly robust transformation (Rubin and van der Laan, 2007).",
            "Both hazards were estimated by penalised regression with time-varying coefficients.",
            _INDEPENDENT,
            "Every individual is assumed to have had a positive probability of complete follow-up.",
        ]
