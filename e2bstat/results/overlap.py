"""Violations of positivity with the rows that they affect, which decide whether a shift is identified."""

from dataclasses import dataclass

import numpy as np

from e2bstat.balance.gaps import SAMPLE_ROWS, Gap, find_gaps
from e2bstat.balance.moments import weighted_rows
from e2bstat.balance.subsample import at_most
from e2bstat.estimands.shifts.moves import RULES
from e2bstat.inputs.messages import setting
from e2bstat.inputs.study import Study
from e2bstat.rows.blocks import Array
from e2bstat.summaries.gaps import gap_clause

MOST_MOVED = 0.05  # of the population, into gaps


@dataclass(frozen=True, eq=False)
class Overlap:
    """A sample of the rows, and the gaps in the doses of each kind of row."""

    doses: Array
    weights: Array
    members: dict[Gap, Array]  # which rows are of each gap's kind
    dose_range: tuple[float, float]

    @classmethod
    def of(cls, study: Study, dose_range: tuple[float, float]) -> "Overlap":
        sample = weighted_rows(at_most(study.rows, SAMPLE_ROWS))
        return cls(sample.dose, sample.sample_weights, find_gaps(study, sample, dose_range), dose_range)

    def require_support(self, rule: str, value: float, dose: str) -> None:
        """Refuse a shift that takes many rows to doses that rows of their own kind never get."""
        with np.errstate(over="ignore"):
            moved = np.clip(RULES[rule](self.doses, value), *self.dose_range)
        slack = 1e-9 * np.ptp(self.dose_range)  # a dose that lands on a gap's end may pass it by rounding
        moves = np.abs(moved - self.doses) > slack
        in_gap = {}
        for gap, members in self.members.items():
            low = -np.inf if gap.side == "below" else gap.low + slack
            high = np.inf if gap.side == "above" else gap.high - slack
            in_gap[gap] = moves & members & (low < moved) & (moved < high)
        share = np.average(np.any(list(in_gap.values()), axis=0), weights=self.weights) if in_gap else 0
        if share > MOST_MOVED:
            worst = max(in_gap, key=lambda gap: self.weights @ in_gap[gap])
            raise ValueError(
                f"The shift {rule} = {value:g} would move {share:.1%} of the rows to doses that their "
                f"kind never gets: {gap_clause(worst, dose)}. Ask for a smaller move, or pass "
                f"{setting('extrapolate', True)} to rely on the outcome model there."
            )
