"""Confounding, as an outcome model sees it: how far each row's own curve lies from the average curve."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from e2bstat.core.doses import Doses
from e2bstat.core.pilot import Pilot, fit_pilot
from e2bstat.core.rows import Array, Block, Rows


@dataclass(frozen=True)
class Adjustment:
    """Goes with rows that have these columns, all in the outcome's units but the propensity.

    "confounding": the pilot's. "subtracted": what the estimator takes off the outcome. "profiles": each
    row's curve less the average, as coefficients on `dose_factors`. "propensity": the expected dose.
    """

    pilot: Pilot
    dose_factors: Callable[[Array], Array]
    searched: Block  # the pilot's sample, with the same columns
    freedom: float  # the degrees of freedom lost to the residuals
    trusted: str = "confounding"  # the column that best separates confounding from noise

    def adjusted(self, block: Block) -> Array:
        return block["outcome"] - block[self.trusted]

    def doubt(self, block: Block) -> Array:
        """(r, n): with standard normal multiples, these sum to a draw of the error in "confounding"."""
        return self.pilot.expansion.doubt(self.pilot.inputs(block))


def adjust(rows: Rows, doses: Doses, *, subtract: bool, seed: int) -> tuple[Rows, Adjustment]:
    """Fit the pilot, and give the rows its columns."""
    pilot = fit_pilot(rows, doses, seed)
    light = replace(pilot, sample=pilot.sample.take(slice(0)))

    def profiles(block: Block) -> dict[str, Array]:
        inputs = light.inputs(block)
        return {"profiles": light.expansion.profiles(inputs).T, "propensity": inputs.z[-1].copy()}

    rows = rows.assign(profiles)
    (totals,) = rows.sum(lambda block: (block.sample_weights @ block["profiles"],))
    average = totals / len(rows)

    def confounding(block: Block) -> dict[str, Array]:
        centred = block["profiles"] - average
        found = np.einsum("ij,ij->i", centred, light.dose_factors(block.dose))
        return {"profiles": centred, "confounding": found, "subtracted": found * subtract}

    searched = pilot.sample.with_columns(**profiles(pilot.sample))
    searched = searched.with_columns(**confounding(searched))
    return rows.assign(confounding), Adjustment(light, light.dose_factors, searched, pilot.expansion.freedom)
