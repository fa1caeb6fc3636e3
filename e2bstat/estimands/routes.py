"""One contrast under each of the estimators ("routes") that `compare` shows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from e2bstat.inference.bands import pointwise_critical
from e2bstat.inference.rubin import pool_errors

ROUTES = ("unadjusted", "regression", "outcome model", "entropy weights", "this fit")


@dataclass(frozen=True)
class RouteEstimate:
    """One estimator's contrast, with its standard error and 95% interval."""

    estimate: float
    se: float
    lower: float
    upper: float
    df: float

    @classmethod
    def pooled(cls, fits: Sequence["RouteEstimate"], ratio: bool) -> "RouteEstimate":
        """Pool over imputed data sets by Rubin's rules, on the log scale for a `ratio`."""
        if len(fits) == 1:
            return fits[0]
        values, errors, df = np.array([[part.estimate, part.se, part.df] for part in fits]).T
        values, errors = (np.log(values), errors / values) if ratio else (values, errors)
        loadings, df = pool_errors(list(values[:, None]), list(errors[:, None, None]), df.min(keepdims=True))
        se, critical = float(np.linalg.norm(loadings)), pointwise_critical(0.05, df).item()
        limits = values.mean() + np.array([0, -critical, critical]) * se
        estimate, lower, upper = (np.exp(limits) if ratio else limits).tolist()
        return cls(estimate, se * estimate if ratio else se, lower, upper, df.item())


@dataclass(frozen=True)
class Routes:
    """By estimator, the contrast of `dose` with `reference`, or the reason why it failed."""

    dose: float
    reference: float
    scale: str
    estimates: dict[str, RouteEstimate]
    failures: dict[str, str]

    @classmethod
    def pooled(cls, fits: Sequence["Routes"]) -> "Routes":
        """Pool over imputed data sets. An estimator that fails in any of them has no estimate."""
        first = fits[0]
        failures = {route: reason for part in fits for route, reason in part.failures.items()}
        estimates = {
            route: RouteEstimate.pooled([part.estimates[route] for part in fits], first.scale != "difference")
            for route in first.estimates
            if route not in failures
        }
        return replace(first, estimates=estimates, failures=failures)
