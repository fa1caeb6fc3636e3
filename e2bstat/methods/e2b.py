"""End-to-End Balancing: entropy balancing from base weights that a network learned."""

from collections.abc import Callable

from tqdm import tqdm

from e2bstat.balancing import Balanced, solve_balance
from e2bstat.core.adjustment import Adjustment
from e2bstat.core.density import DoseDensity
from e2bstat.core.rows import Array, Block, MemoryRows
from e2bstat.fit import Plan, Trained, Weighting
from e2bstat.options import FitOptions
from e2bstat.preparation import model_outcome
from e2bstat.study import Study

# Weights that must remove the confounding by themselves need more rows than those that only refine.
_TRAINING_ROWS = {True: 2_000, False: 20_000}
_ROWS_PER_CONSTRAINT = 20


def weigh(study: Study, options: FitOptions, plan: Plan) -> Weighting:
    with tqdm(desc="End-to-End Balancing", total=4, unit="stage", delay=3, leave=False) as progress:
        balanced = solve_balance(study, options.balance, spike=plan.doses.spike, lenient=True)
        progress.update()
        rows, adjustment, searched = model_outcome(balanced.rows, plan.doses, options)
        progress.update()
        learned, trained = _learn(searched, balanced, adjustment, options, plan)
        progress.update()

        def log_base_weights(block: Block) -> dict[str, Array]:
            return {"log_base_weights": block.columns.get("log_base_weights", 0.0) + learned(block)}

        balanced = balanced.resolve(rows.assign(log_base_weights))
    return Weighting(balanced.rows, balanced=balanced, trained=trained, adjustment=adjustment)


def _learn(
    searched: Block, balanced: Balanced, adjustment: Adjustment, options: FitOptions, plan: Plan
) -> tuple[Callable[[Block], Array], Trained]:
    # Only now is torch loaded, so that data that cannot be balanced are refused at once.
    from e2bstat.learn.learning import learn_base_weights

    assert options.training is not None
    size = max(_TRAINING_ROWS[options.doubly_robust], _ROWS_PER_CONSTRAINT * len(balanced.slack))
    sample = MemoryRows(searched).sample(size, options.seed)
    density = DoseDensity.fit(sample.dose, sample.sample_weights)
    learned, losses = learn_base_weights(
        options.training,
        sample,
        matrix=balanced.matrix(sample),
        slack=balanced.slack,
        multipliers=balanced.multipliers,
        curve=plan.curve,
        adjustment=adjustment,
        density=density,
        seed=options.seed,
    )
    marginal = density.log_density(sample.dose)
    _, ratio = adjustment.pilot.read.propensity.surprise(sample.dose, sample["propensity"])
    return learned, Trained(learned.network, losses, learned(sample), marginal, marginal + ratio)
