"""What summaries say of a time to an event."""

from e2bstat.records.analysis import Analysis
from e2bstat.rows.outcome import FollowUp
from e2bstat.studies.follow_up import FollowUpWords

FEW_FOLLOWED = 30  # rows at the horizon
MANY_UNLIKELY = 0.05  # of the rows
_INDEPENDENT = "Censoring is assumed to be independent of the event, given the dose and the confounders."


class CensoringWords(FollowUpWords):
    @staticmethod
    def describes(about: Analysis) -> bool:
        return about.follow_up is not None and about.follow_up.horizon is not None

    def tally(self, follow_up: FollowUp) -> dict[str, float]:
        found = super().tally(follow_up)
        if follow_up.competing:
            found["competing events"] = follow_up.competing
        return found | {"censored earlier": follow_up.censored, "followed at horizon": follow_up.followed}

    def cautions(self) -> list[str]:
        follow_up, found = self.follow_up, super().cautions()
        if follow_up.censored and follow_up.followed < FEW_FOLLOWED:
            found.append(
                f"Caution: only {follow_up.followed} rows are still followed at the horizon, so the "
                "intervals may be too narrow. An earlier horizon is safer."
            )
        elif follow_up.unlikely > MANY_UNLIKELY:
            found.append(
                f"Caution: {follow_up.unlikely:.0%} of the rows had almost no chance of being followed to "
                "the horizon, so their late events come from the model of the hazard. An earlier horizon is "
                "safer."
            )
        return found

    def assumptions(self) -> list[str]:
        return super().assumptions() + [_INDEPENDENT] * bool(self.follow_up.censored)

    def methods(self) -> list[str]:
        counts, found = self.counts, super().methods()
        found.append(
            f"There were {self.seen} up to the horizon, and {counts['followed at horizon']} "
            "individuals remained at risk at that time."
        )
        if self.follow_up.competing:
            found.append(
                f"A further {counts['competing events']} had a competing event, which was treated as a "
                "competing risk and not as censoring."
            )
        if not self.follow_up.censored:
            return [*found, "No individual was censored earlier."]
        return [
            *found,
            f"To account for the {counts['censored earlier']} who were censored earlier, outcomes were "
            "weighted by the inverse probability of remaining uncensored and augmented with a model of the "
            "event's hazard, a doubly robust transformation (Rubin and van der Laan, 2007).",
            "Both hazards were estimated by penalised regression with time-varying coefficients.",
            _INDEPENDENT,
            "Every individual is assumed to have had a positive probability of complete follow-up.",
        ]
