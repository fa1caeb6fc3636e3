"""No adjustment: the sampling weights alone."""

from e2bstat.rows.blocks import Block
from e2bstat.weights.interface import Method, Task, Weighting


def weigh(task: Task) -> Weighting:
    return Weighting(task.study.rows.assign(Block.unweighted))


METHOD = Method(weigh, "no weighting", "No balancing weights were used.", adjusts=False)
