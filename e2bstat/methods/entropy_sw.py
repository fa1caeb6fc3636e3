"""Entropy balancing that starts from the stabilised weights, times any base weights of the user's."""

from dataclasses import replace

from e2bstat.balancing import solve_balance
from e2bstat.core.rows import Array, Block
from e2bstat.core.tilting import Stacked
from e2bstat.fit import Plan, Weighting
from e2bstat.methods.ipw import fit_dose_model
from e2bstat.options import FitOptions
from e2bstat.study import Study


def weigh(study: Study, options: FitOptions, plan: Plan) -> Weighting:
    model = fit_dose_model(study, "entropy-sw")

    def start(block: Block) -> dict[str, Array]:
        return {"log_base_weights": model.log_weights(block) + block.columns.get("log_base_weights", 0.0)}

    balanced = solve_balance(replace(study, rows=study.rows.assign(start)), options.balance)
    return Weighting(balanced.rows, Stacked.at(balanced.rows, model, balanced.equations), balanced)
