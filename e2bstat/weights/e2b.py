"""End-to-End Balancing: entropy balancing from base weights that a network learned."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial

from tqdm import tqdm

from e2bstat.balance.plan import BalancePlan, plan_balance
from e2bstat.learn.density import DoseDensity
from e2bstat.learn.responses import TrainingSample
from e2bstat.learn.settings import SETTINGS
from e2bstat.outcome.adjustment import Adjustment
from e2bstat.rows.blocks import Array, Block, Rows
from e2bstat.rows.keys import draw
from e2bstat.rows.point_mass import find_point_mass
from e2bstat.weights.interface import Method, Task, Trained, Weighting


def weigh(task: Task) -> Weighting:
    with tqdm(desc="End-to-End Balancing", total=4, unit="stage", delay=3, leave=False) as progress:
        modelled = cache(partial(task.model_outcome, task.study.rows))  # once the data are not refused

        def residuals() -> tuple[Block, Array]:
            return modelled()[1].residuals(modelled()[0])

        # Outcome-blind training promises weights that never saw the outcome, so the residuals stay out.
        judged = task.doubly_robust and task.training is not None and task.training.responses == "pilot"
        plan = plan_balance(
            task.study,
            task.balance,
            point_mass=find_point_mass(task.dose.sample),
            augmented=task.doubly_robust,
            residuals=residuals if judged else None,
        )
        progress.update()
        rows, adjustment = modelled()
        progress.update()
        learned, trained = _learn(rows, plan, adjustment, task)
        progress.update()

        def log_base_weights(block: Block) -> Block:
            return replace(block, log_base_weights=block.log_base + learned(block))

        balanced = plan.solve(rows.derive(log_base_weights))
    return Weighting(balanced.rows, balanced=balanced, trained=trained, adjustment=adjustment)


def _learn(
    rows: Rows, plan: BalancePlan, adjustment: Adjustment, task: Task
) -> tuple[Callable[[Block], Array], Trained]:
    # Only now is torch loaded, so that data that cannot be balanced are refused at once.
    from e2bstat.learn.learning import learn_base_weights

    assert task.training is not None
    size = SETTINGS.augmented_rows if adjustment.removes else SETTINGS.weights_only_rows
    sample = plan.weigh(draw(rows, max(size, SETTINGS.rows_per_constraint * len(plan.slack))))
    density = DoseDensity.fit(sample.dose, sample.sample_weights)
    training_sample = TrainingSample(sample, task.dose, task.curve, adjustment)
    learned, losses = learn_base_weights(task.training, training_sample, plan, density, task.seed)
    marginal, ratio = density.log_density(sample.dose), adjustment.residual_and_log_ratio(sample)[1]
    return learned, Trained(learned.network, losses, learned(sample), marginal, marginal + ratio)


METHOD = Method(
    weigh,
    "End-to-End Balancing",
    "We weighted the observations by End-to-End Balancing, a form of entropy balancing whose base weights "
    "are learned by a neural network.",
    balances=True,
    trains=True,
    random=True,
    papers=("Bahadori et al., 2022", "Hainmueller, 2012"),
)
