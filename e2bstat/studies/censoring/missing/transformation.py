"""The doubly robust transformation of an outcome that some rows lack.

With one cell of time it is m + R (Y − m) / π, where R says whether Y was seen, π is the chance of that and m
the mean of Y, both given the dose and the confounders. Its mean is m if the model of π or that of m is right.
"""

from dataclasses import dataclass, replace

import numpy as np

from e2bstat.curves.scale import model_family
from e2bstat.inputs.study import Study
from e2bstat.outcome.adjustment import builtin_model
from e2bstat.outcome.hazards import Hazard, Terms, row_counts
from e2bstat.rows.blocks import Array, Block
from e2bstat.rows.dose import Dose
from e2bstat.rows.keys import draw
from e2bstat.rows.outcome import Outcome
from e2bstat.studies.censoring.horizon import Ending
from e2bstat.studies.censoring.settings import SETTINGS

_LOGISTIC_SD = np.pi / np.sqrt(3)


@dataclass(frozen=True)
class Response:
    """Each row's chance of having an outcome: one less the hazard of censoring."""

    terms: Terms
    hazard: Hazard
    usual: float

    @classmethod
    def fit(cls, sample: Block, dose: Dose) -> "Response":
        sample = replace(sample, event=np.where(sample.seen, Ending.FOLLOWED, Ending.CENSORED))
        terms = Terms.fit(sample, dose, with_confounders=sample.confounders.shape[1] > 0)
        counts = row_counts(sample)
        hazard = Hazard.fit(terms.design, terms.matrices(sample), counts[None], (counts * ~sample.seen)[None])
        return cls(terms, hazard, float(np.average(sample.seen, weights=counts)))

    def __call__(self, block: Block) -> Array:
        return 1 - self.hazard.chances(self.terms.matrices(block))[0]


def complete(study: Study, dose: Dose, family: str | None) -> Study:
    """The study with an outcome for every row."""
    missing = study.missing_outcomes
    assert missing is not None
    sample = draw(study.rows, SETTINGS.fitting_rows)
    response, count = Response.fit(sample, dose), missing.rows + missing.observed
    recorded = Outcome.of(study.rows.derive(Block.as_recorded), "")
    rows, model = builtin_model(study.rows, dose, model_family(recorded, family))
    floor = max(response.usual / count**SETTINGS.limit_power, 1 / count)
    # The prior error below the floor is in log odds, which are a logistic variable's units.
    unit = _spread(sample) / _LOGISTIC_SD if model.family.link_name == "identity" else 1.0

    def completed(block: Block) -> Block:
        linked = model.linked(block, model.basis.doses_of(block))
        means, chances = model.family.mean(linked), response(block)
        weights = 1 / np.maximum(chances, floor)
        return replace(
            block,
            outcome=means + block.seen * weights * (block.recorded - means),
            response_weights=weights,
            extrapolated=np.maximum(1 - chances / floor, 0) * model.family.slope(linked) * unit,
        )

    unlikely = float(np.average(response(sample) < SETTINGS.unlikely, weights=sample.sample_weights))
    return replace(study, rows=rows.assign(completed), missing_outcomes=replace(missing, unlikely=unlikely))


def _spread(sample: Block) -> float:
    """The standard deviation of the outcomes that were seen."""
    weights = sample.sample_weights * sample.seen + 1e-300
    return float(np.sqrt(np.cov(sample.recorded, aweights=weights, ddof=0)))
