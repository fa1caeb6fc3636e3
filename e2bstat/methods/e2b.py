"""End-to-End Balancing: entropy balancing from base weights that a network learned."""

import numpy as np

from e2bstat.balancing import solve_balance
from e2bstat.core.density import DoseDensity
from e2bstat.core.rows import Array, Block
from e2bstat.core.training import Training
from e2bstat.fit import Trained, Weighting
from e2bstat.options import FitOptions
from e2bstat.preparation import choose_curve, model_outcome
from e2bstat.study import Study


def weigh(study: Study, options: FitOptions) -> Weighting:
    doses, curve = choose_curve(study, options)
    balanced = solve_balance(study, options.balance, spike=doses.spike, lenient=True)
    rows, adjustment = model_outcome(balanced.rows, doses, options)

    # Only now is torch loaded, so that data that cannot be balanced are refused at once.
    from e2bstat.learn.learning import learn_base_weights, training_rows

    sample = training_rows(rows, adjustment, len(balanced.slack), options.seed)
    density = DoseDensity.fit(sample.dose, sample.sample_weights)
    learned, losses = learn_base_weights(
        options.training or Training(),
        sample,
        constraints=(balanced.matrix(sample), balanced.slack, balanced.multipliers),
        curve=curve,
        adjustment=adjustment,
        density=density,
        rows=len(rows),
        seed=options.seed,
    )

    def log_base_weights(block: Block) -> dict[str, Array]:
        return {"log_base_weights": block.columns.get("log_base_weights", 0.0) + learned(block)}

    balanced = balanced.resolve(rows.assign(log_base_weights))
    marginal = density.log_density(sample.dose)
    conditional = marginal + adjustment.pilot.propensity.log_density_ratio(sample.dose, sample["propensity"])
    trained = Trained(learned.network, np.asarray(losses), learned(sample), marginal, conditional)
    return Weighting(balanced.rows, balanced=balanced, trained=trained, adjustment=adjustment)
