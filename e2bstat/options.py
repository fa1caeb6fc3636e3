"""The options of a fit, as frozen records."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from numbers import Real
from typing import Any

import numpy as np

from e2bstat.core.training import Training

MAX_MOMENTS = 8


@dataclass(frozen=True)
class BalanceOptions:
    moments: int = 1
    marginal_moments: int = 1
    interactions: bool = False
    tolerance: float | Mapping[str, float] = 0.0

    def __post_init__(self) -> None:
        for name in ("moments", "marginal_moments"):
            value = getattr(self, name)
            if (
                isinstance(value, bool)
                or not isinstance(value, Real)
                or value not in range(1, MAX_MOMENTS + 1)
            ):
                raise ValueError(f"{name} must be a whole number from 1 to {MAX_MOMENTS}, not {value!r}.")
            object.__setattr__(self, name, int(float(value)))
        if not isinstance(self.interactions, bool | np.bool_):
            raise ValueError(f"interactions must be True or False, not {self.interactions!r}.")
        object.__setattr__(self, "interactions", bool(self.interactions))
        given: Any = 0.0 if self.tolerance is None else self.tolerance
        if hasattr(given, "items"):
            given = {str(term): _tolerance(value, f"tolerance[{term!r}]") for term, value in given.items()}
        else:
            given = _tolerance(given, "tolerance")
        object.__setattr__(self, "tolerance", given)

    @classmethod
    def among(cls, options: Mapping[str, Any]) -> "BalanceOptions":
        """From keywords that may hold other options too."""
        return cls(**{each.name: options[each.name] for each in fields(cls) if each.name in options})


def _tolerance(value: Any, name: str) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 <= float(value) <= 1:
        raise ValueError(
            f"{name} must be a correlation from 0 to 1, not {value!r}. Pass one number such as 0.05, or a "
            'dict by term such as {"age": 0.05}.'
        )
    return float(value)


@dataclass(frozen=True)
class CurveOptions:
    kind: str = "spline"  # a key of CURVES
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
    training: Training | None = None  # under "e2b"
    seed: int = 0
    cov_type: str = "default"  # or "HC0", "cluster", "bootstrap"
    cov_kwds: Mapping[str, Any] = field(default_factory=dict)  # all but the groups, which the study holds

    def __post_init__(self) -> None:
        if self.method == "e2b":
            training = (self.training or Training()).settled(doubly_robust=self.doubly_robust)
            object.__setattr__(self, "training", training)
