"""The doubly robust transformation of an outcome that some rows lack.

The pseudo-outcome is m + R (Y − m) / π, where R indicates that Y was observed, π is the probability of that
and m the mean of Y, both given the dose and the confounders. Its mean is right if the model of π or of m is.
"""

from dataclasses import replace

import numpy as np

from e2bstat.curves.scale import model_family
from e2bstat.inputs.study import Study
from e2bstat.outcome.adjustment import builtin_model
from e2bstat.outcome.hazards import Hazard, Terms, row_counts
from e2bstat.rows.blocks import Array, Block
from e2bstat.rows.dose import Dose
from e2bstat.rows.keys import draw
from e2bstat.rows.outcome import Outcome
from e2bstat.studies.censoring.extrapolation import truncated_weights
from e2bstat.studies.censoring.horizon import Ending
from e2bstat.studies.censoring.settings import SETTINGS

_LOGISTIC_SD = np.pi / np.sqrt(3)


def with_pseudo_outcomes(study: Study, dose: Dose, family: str | None) -> Study:
    """The study with a pseudo-outcome for every row."""
    missing, sample = study.missing_outcomes, draw(study.rows, SETTINGS.fitting_rows)
    assert missing is not None
    # Nonresponse is the hazard of censoring, in one cell of time.
    sample = replace(sample, event=np.where(sample.seen, Ending.FOLLOWED, Ending.CENSORED))
    terms = Terms.fit(sample, dose, with_confounders=sample.confounders.shape[1] > 0)
    counts = row_counts(sample)
    hazard = Hazard.fit(terms.design, terms.matrices(sample), counts[None], (counts * ~sample.seen)[None])
    marginal = float(np.average(sample.seen, weights=counts))
    recorded = Outcome.of(study.rows.derive(Block.as_recorded), "")
    rows, model = builtin_model(study.rows, dose, model_family(recorded, family))
    # The extrapolation's prior error is in log odds. Under the identity, convert it to the outcome's units.
    unit = _observed_sd(sample) / _LOGISTIC_SD if model.family.link_name == "identity" else 1.0

    def response_probability(block: Block) -> Array:
        return 1 - hazard.chances(terms.matrices(block))[0]

    def transformed(block: Block) -> Block:
        predictor = model.linear_predictor(block, model.basis.doses_of(block))
        means, n = model.family.mean(predictor), missing.rows + missing.observed
        weights, uncorrected = truncated_weights(response_probability(block), marginal, n)
        return replace(
            block,
            outcome=means + block.seen * weights * (block.recorded - means),
            response_weights=weights,
            extrapolated=uncorrected * model.family.slope(predictor) * unit,
        )

    share = float(np.average(response_probability(sample) < SETTINGS.unlikely, weights=sample.sample_weights))
    return replace(study, rows=rows.assign(transformed), missing_outcomes=replace(missing, unlikely=share))


def _observed_sd(sample: Block) -> float:
    """The standard deviation of the observed outcomes."""
    weights = sample.sample_weights * sample.seen + 1e-300
    return float(np.sqrt(np.cov(sample.recorded, aweights=weights, ddof=0)))
