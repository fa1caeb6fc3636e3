"""Stabilised inverse probability weights, f(a) / f(a | x), from normal linear models."""

from e2bstat.inputs.study import Study
from e2bstat.weights.equations import Normalisation, Stacked, tilt
from e2bstat.weights.interface import Method, Task, Weighting
from e2bstat.weights.normal_dose import NormalDose


def weigh(task: Task) -> Weighting:
    """The weights, with the dose model's estimating equations stacked on that of their normalisation."""
    refuse_base_weights(task.study, "ipw")
    model = fit_dose_model(task.study, "ipw")
    rows = tilt(task.study.rows, model.log_weights)
    return Weighting(rows, Stacked.at(rows, model, Normalisation(len(rows))))


def fit_dose_model(study: Study, method: str) -> NormalDose:
    """The normal linear model of the dose. Raises if it has no residual variance or degrees of freedom."""
    model = NormalDose.fit(study.rows)
    if model.residual_df < 1:
        raise ValueError(
            f"method={method!r} fits {len(model.coefficients) + 1} coefficients to the dose, and has only "
            f"{model.nobs} rows. Use fewer confounders."
        )
    if model.unexplained < 1e-10:
        raise ValueError(
            f"The confounders determine the dose {study.labels.dose!r} exactly, so method={method!r} has no "
            "rows to compare. Leave out the confounders that the dose was computed from."
        )
    return model


def refuse_base_weights(study: Study, method: str) -> None:
    """Raise if the study has base weights, which only a balancing method can use."""
    if study.has_base_weights:
        raise ValueError(
            f"base_weights are a starting point for balancing, which method={method!r} does not do. "
            "Pass survey weights as sample_weights, or use method='entropy-sw'."
        )


METHOD = Method(
    weigh,
    "stabilised inverse probability weighting",
    "We used stabilised inverse probability weights, from a normal linear model of the dose.",
    papers=("Robins et al., 2000",),
)
