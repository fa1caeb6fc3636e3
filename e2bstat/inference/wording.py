"""What each estimator of the sampling variance is called: the `wording` and `detail` of its part."""

from e2bstat.inference.bootstrap import Bootstrap
from e2bstat.weights.interface import Method, Weighting


def of_sandwich(method: Method, weighting: Weighting, *, fixed: bool, corrected: bool) -> tuple[str, str]:
    """The name of a sandwich estimator. `fixed` stands for HC0, and `corrected` for a leverage correction."""
    wording, detail = "leverage-corrected sandwich" if corrected else "sandwich", ""
    if fixed:
        wording += " (HC0)" + ", with the weights fixed" * (method.adjusts or method.supplied)
    elif weighting.equations is not None:
        wording += " for estimated weights"
        detail = (
            "which stacks the estimating equations of the weights and the curve (Stefanski and Boos, 2002)"
        )
    elif method.adjusts or method.supplied:
        wording += " given the learned weights" if method.trains else " given the weights"
    if weighting.adjustment is not None:
        wording += ", with the sampling error of the confounders' mean"
    return wording, detail


def of_bootstrap(method: Method, weighting: Weighting, bootstrap: Bootstrap) -> tuple[str, str]:
    """The name of a bootstrap, with what each replicate refitted."""
    steps = {
        "the outcome model": weighting.adjustment is not None,
        "the network": method.trains,
        "the weights": method.adjusts,
    }
    refitted = ", ".join(name for name, done in steps.items() if done)
    counts = f"{len(bootstrap.params):,} replicates, {bootstrap.failures:,} more failed"
    return (
        f"bootstrap, {counts}, each refitting {refitted}{' and ' * bool(refitted)}the curve",
        "under positive random weights (Rubin, 1981)",
    )
