"""Terms for a modifier that the user named, so that its interaction is not put down to other confounders."""

from dataclasses import dataclass

import numpy as np

from e2bstat.outcome.builtin.confounders import FAR, smooth
from e2bstat.outcome.builtin.terms import Features, Kind
from e2bstat.rows.blocks import Array, Block
from e2bstat.rows.ranks import RankTransform

# The slopes on the dose and on the expected dose both change along the modifier, under their own priors.
# Without these terms, a confounder that goes with the modifier would take its interaction.
NAMED_MODIFIER = (
    Kind("named trend", "bounded", "curve"),
    Kind("named trend expected", prior="curve"),
    *(Kind("named trend", dose) for dose in ("shape", "waves", "mass")),
    *(Kind("named curve", dose) for dose in ("one", "bounded", "shape", "waves")),
    Kind("named curve expected"),
)


@dataclass(frozen=True)
class ModifierTerms:
    rank: RankTransform

    @classmethod
    def fit(cls, sample: Block) -> "ModifierTerms | None":
        return None if sample.modifier is None else cls(RankTransform.fit(sample.modifier))

    def features(self, block: Block, expected: Array) -> Features:
        """From the expected dose, as a standardised score."""
        assert block.modifier is not None
        place, expected = self.rank(block.modifier), np.clip(expected, -FAR, FAR)
        own = {"named trend": (place - 0.5)[None, None], "named curve": smooth(place, 5)[None]}
        return own | {f"{name} expected": values * expected for name, values in own.items()}
