"""The `Analysis` record of a fit: its data and options, as summaries and saved files hold them."""

from functools import cache
from importlib.metadata import version

from e2bstat.inference.bootstrap import Bootstrap
from e2bstat.inputs.study import Study
from e2bstat.records.analysis import Analysis
from e2bstat.records.options import FitOptions
from e2bstat.rows.outcome import Outcome
from e2bstat.weights.interface import Weighting


def describe(
    study: Study,
    outcome: Outcome,
    options: FitOptions,
    weighting: Weighting,
    names: tuple[str, ...],
    bootstrap: Bootstrap | None,
) -> Analysis:
    """Describe a fit in plain Python values. `names` are those of the curve's parameters."""
    balanced = weighting.balanced
    tolerance = options.balance.tolerance or 0.0
    tolerances = [tolerance] if isinstance(tolerance, int | float) else tolerance.values()
    return Analysis(
        outcome=str(study.labels.outcome),
        binary=bool(outcome.binary),
        dose=str(study.labels.dose),
        confounders=tuple(term.name for term in study.labels.terms),
        param_names=tuple(names),
        rows=len(study.rows),
        rows_dropped=int(study.rows_dropped),
        missing={str(name): int(count) for name, count in study.missing.items() if count},
        clusters=study.design.clusters,
        two_way=study.design.two_way or (),
        survey=study.design.wording,
        follow_up=study.follow_up,
        missing_outcomes=study.missing_outcomes,
        fixed_effects=weighting.absorbed,
        sample_weights=study.design.weighted,
        base_weights=study.has_base_weights,
        method=options.method,
        curve=options.curve.kind,
        degree=int(options.curve.degree),
        curve_size=options.curve.size,
        intervals=options.curve.labels,
        family=options.family or "gaussian",
        balanced=balanced is not None,
        moments=int(options.balance.moments),
        marginal_moments=int(options.balance.marginal_moments),
        interactions=bool(options.balance.interactions),
        tolerance=float(max(tolerances, default=0.0)),
        doubly_robust=bool(options.doubly_robust),
        outcome_model=None if options.outcome_model is None else type(options.outcome_model).__name__,
        training=None if options.training is None else options.training.describe(),
        seed=int(options.seed),
        cov_type=options.cov_type,
        bootstrap_replicates=len(bootstrap.params) if bootstrap else 0,
        bootstrap_failures=int(bootstrap.failures) if bootstrap else 0,
        notes=(*(weighting.within or study).notes, *(() if balanced is None else balanced.notes)),
        version=_version(),
    )


@cache
def _version() -> str:
    """The installed version, cached since looking it up reads the disk."""
    return version("e2bstat")
