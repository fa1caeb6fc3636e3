"""What was done to which data, as plain values: all that summaries and reports say about a fit."""

from dataclasses import dataclass
from functools import cache
from importlib.metadata import version

from e2bstat.fit import Fit

METHOD_NAMES = {
    "e2b": "End-to-End Balancing",
    "entropy": "entropy balancing",
    "entropy-sw": "entropy balancing with stabilised base weights",
    "ipw": "stabilised inverse probability weighting",
    "permutation": "permutation weighting",
    "none": "no weighting",
    "given": "weights supplied by the user",
}
CURVE_NAMES = {
    "spline": "penalised spline",
    "linear": "straight line",
    "polynomial": "polynomial of degree {degree}",
    "piecewise": "piecewise linear curve",
    "local": "local linear smoother",
}


@dataclass(frozen=True)
class Analysis:
    outcome: str
    dose: str
    confounders: tuple[str, ...]
    param_names: tuple[str, ...]
    rows: int
    rows_dropped: int
    missing: dict[str, int]
    clusters: int | None
    sample_weights: bool
    base_weights: bool
    method: str
    curve: str
    degree: int
    family: str
    balanced: bool  # whether the next four took effect
    moments: int
    marginal_moments: int
    interactions: bool
    tolerance: float  # the largest, when there is one per term
    doubly_robust: bool
    outcome_model: str | None  # its class
    training: str | None  # a sentence
    seed: int
    cov_type: str
    weights_estimated: bool  # whether the sandwich stacks the weights' equations
    bootstrap_replicates: int  # that succeeded
    bootstrap_failures: int
    notes: tuple[str, ...]
    version: str  # of the package that made the fit
    smoothed: bool = True  # whether the curve trades bias for variance

    @classmethod
    def from_fit(cls, fit: Fit) -> "Analysis":
        study, options, balanced = fit.study, fit.options, fit.weighting.balanced
        tolerance = options.balance.tolerance
        tolerances = [tolerance] if isinstance(tolerance, int | float) else tolerance.values()
        return cls(
            outcome=str(study.labels.outcome),
            dose=str(study.labels.dose),
            confounders=tuple(term.name for term in study.labels.terms),
            param_names=tuple(fit.param_names),
            rows=len(study.rows),
            rows_dropped=int(study.rows_dropped),
            missing={str(name): int(count) for name, count in study.missing.items() if count},
            clusters=study.clusters,
            sample_weights="sample_weights" in study.rows.names,
            base_weights="log_base_weights" in study.rows.names,
            method=options.method,
            curve=options.curve.kind,
            degree=int(options.curve.degree),
            family=options.family,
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
            weights_estimated=fit.weighting.equations is not None,
            bootstrap_replicates=len(fit.bootstrap.params) if fit.bootstrap else 0,
            bootstrap_failures=int(fit.bootstrap.failures) if fit.bootstrap else 0,
            notes=(*study.notes, *(() if balanced is None else balanced.notes)),
            version=_version(),
            smoothed=bool(fit.curve.effective_df < len(fit.param_names) - 1e-4),
        )

    @property
    def method_name(self) -> str:
        return METHOD_NAMES.get(self.method, self.method)

    @property
    def curve_name(self) -> str:
        return CURVE_NAMES.get(self.curve, f"{self.curve} curve").format(degree=self.degree)

    @property
    def parametric(self) -> bool:
        """Whether the curve's parameters can be read on their own."""
        return self.curve in ("linear", "polynomial")

    @property
    def piloted(self) -> bool:
        """Whether a model of the outcome was fitted."""
        return self.method == "e2b" or self.doubly_robust

    @property
    def adjusts(self) -> bool:
        """Whether the curve depends on the confounders at all."""
        return self.doubly_robust or self.method not in ("none", "given")


@cache
def _version() -> str:
    return version("e2bstat")
