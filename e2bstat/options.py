"""The options of a fit, as frozen records."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class BalanceOptions:
    moments: int = 1
    marginal_moments: int = 1
    interactions: bool = False
    tolerance: float | Mapping[str, float] = 0.0


@dataclass(frozen=True)
class CurveOptions:
    kind: str = "spline"  # or "linear", "polynomial", "piecewise", "local"
    degree: int = 2  # of a polynomial


@dataclass(frozen=True)
class FitOptions:
    """Everything besides the data that decides a dose-response fit."""

    method: str = "e2b"  # a key of METHODS; "given" reads the column "weights"
    curve: CurveOptions = CurveOptions()
    family: str = "gaussian"
    balance: BalanceOptions = BalanceOptions()
    doubly_robust: bool = True
    outcome_model: Any = None
    training: Any = None  # a Training, under "e2b"
    seed: int = 0
    cov_type: str = "default"  # or "HC0", "cluster", "bootstrap"
    cov_kwds: Mapping[str, Any] = field(default_factory=dict)  # all but the groups, which the study holds
