"""What summaries say of missing outcomes."""

from e2bstat.inputs.messages import counted
from e2bstat.records.analysis import Analysis
from e2bstat.rows.outcome import MissingOutcomes
from e2bstat.studies.censoring.words import FEW_FOLLOWED, MANY_UNLIKELY
from e2bstat.studies.interface import Words

_AT_RANDOM = "Outcomes are assumed to be missing at random, given the dose and the confounders."


class MissingOutcomeWords(Words):
    @staticmethod
    def describes(about: Analysis) -> bool:
        return about.missing_outcomes is not None

    @property
    def missing(self) -> MissingOutcomes:
        assert self.facts.analysis.missing_outcomes is not None
        return self.facts.analysis.missing_outcomes

    def lines(self) -> dict[str, str]:
        return super().lines() | {"Missing outcomes": f"{self.missing.rows:,}, whose rows were kept"}

    def subgroup_rows(self) -> dict[str, dict[str, float]]:
        return super().subgroup_rows() | {"Outcomes": {"missing": self.missing.rows}}

    def cautions(self) -> list[str]:
        missing, cautions = self.missing, super().cautions()
        if missing.observed < FEW_FOLLOWED:
            cautions.append(
                f"Caution: only {missing.observed} rows have an outcome, so the intervals may be too narrow."
            )
        elif missing.unlikely > MANY_UNLIKELY:
            cautions.append(
                f"Caution: {missing.unlikely:.0%} of the rows had almost no chance of having an outcome, so "
                "their outcomes come from the outcome model alone."
            )
        return cautions

    def assumptions(self) -> list[str]:
        return [*super().assumptions(), _AT_RANDOM]

    def methods(self) -> list[str]:
        return [
            *super().methods(),
            f"We retained the {counted(self.missing.rows, 'observation')} whose outcome was missing.",
            "Observed outcomes were weighted by the inverse probability of being observed, from a penalised "
            "logistic regression, and augmented with a Bayesian outcome model, a doubly robust "
            "transformation (Rubin and van der Laan, 2007).",
            _AT_RANDOM,
            "Every outcome is assumed to have had a positive probability of being observed.",
        ]
