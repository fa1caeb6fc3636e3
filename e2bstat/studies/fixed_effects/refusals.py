"""What cannot go with fixed effects."""

from collections.abc import Collection

from e2bstat.learn.options import Training
from e2bstat.records.options import FitOptions


def refuse_conflicts(options: FitOptions, given: Collection[str]) -> None:
    if "fitted balance" in given:
        raise ValueError(
            "A fitted balance as method cannot be combined with fixed effects, since it does not balance "
            'the variation within them. Use method="entropy", which does.'
        )
    if options.cov_type == "bootstrap" and "groups" not in given:
        raise ValueError(
            "A bootstrap of single rows cannot be combined with fixed effects, which tie a unit's rows "
            "together. Resample the units, by giving them as the groups."
        )
    training = options.training or Training()
    conflicts = [
        (
            "event" in given,
            "A censored outcome (event, or Surv)",
            "Split the follow-up into rows, and fit its rate with exposure.",
        ),
        (
            options.family == "binomial",
            'family="binomial"',
            'Effects from a few rows each bias log odds. Use "gaussian" for risk differences, or '
            '"poisson" for risk ratios.',
        ),
        (options.curve.kind == "local", 'The curve "local"', "Use the spline, s(a)."),
        (options.outcome_model is not None, "outcome_model", "Leave it out to use the built-in model."),
        (options.balance.moments > 1, "moments above 1", "Add the powers as confounders, as in I(x^2)."),
        (options.balance.interactions, "interactions", "Add the products as confounders, as in x1:x2."),
        (
            callable(training.features) or callable(training.responses),
            "A function in training",
            "It would see the data less their fixed effects. Use the built-in features and responses.",
        ),
    ]
    for found, option, advice in conflicts:
        if found:
            raise ValueError(f"{option} cannot be combined with fixed effects. {advice}")
