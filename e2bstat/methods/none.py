"""No adjustment: the sampling weights alone."""

from e2bstat.fit import Plan, Weighting
from e2bstat.options import FitOptions
from e2bstat.study import Study


def weigh(study: Study, options: FitOptions, plan: Plan) -> Weighting:
    return Weighting(study.rows.assign(lambda block: {"weights": block.sample_weights}))
