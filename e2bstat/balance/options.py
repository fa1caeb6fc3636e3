"""Which constraints to hold, and how many are too many."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from numbers import Real
from typing import Any

from e2bstat.inputs.checks import flag
from e2bstat.inputs.messages import spelt
from e2bstat.inputs.study import Labels

MAX_MOMENTS = 8
MAX_CONSTRAINTS = 4000


@dataclass(frozen=True)
class BalanceOptions:
    moments: int = 1
    marginal_moments: int = 1
    interactions: bool = False
    tolerance: float | Mapping[str, float] | None = None  # None is exact, unless the default relaxes it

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
        object.__setattr__(self, "interactions", flag("interactions", self.interactions))
        given: Any = self.tolerance
        if hasattr(given, "items"):
            given = {str(term): _tolerance(value, f"tolerance[{term!r}]") for term, value in given.items()}
        elif given is not None:
            given = _tolerance(given, "tolerance")
        object.__setattr__(self, "tolerance", given)

    @classmethod
    def among(cls, options: Mapping[str, Any]) -> "BalanceOptions":
        """From keywords that may hold other options too."""
        return cls(**{each.name: options[each.name] for each in fields(cls) if each.name in options})


def _tolerance(value: Any, name: str) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 <= float(value) <= 1:
        each = spelt('dict by term such as {"age": 0.05}', r="named vector such as c(age = 0.05)")
        raise ValueError(
            f"{name} must be a correlation from 0 to 1, not {value!r}. "
            f"Pass one number such as 0.05, or a {each}."
        )
    return float(value)


def check_constraints(labels: Labels, options: BalanceOptions, continuous: int = 0) -> None:
    """Refuse options that make too many constraints, when at least `continuous` columns are not binary."""
    count, pairs = len(labels.columns), 0
    if options.interactions:
        widths = [len(term.columns) for term in labels.factors]
        pairs = (count * (count - 1) - sum(width * (width - 1) for width in widths)) // 2
    crossed = count + continuous * (options.moments - 1) + pairs
    uncrossed = continuous * max(options.marginal_moments - options.moments, 0) + options.marginal_moments
    if (size := 2 * crossed + uncrossed) > MAX_CONSTRAINTS:
        raise ValueError(
            f"{count:,} confounder columns with moments={options.moments} and interactions="
            f"{options.interactions} make at least {size:,} constraints, and the limit is "
            f"{MAX_CONSTRAINTS:,}. Use fewer confounders or moments, or name the interactions that matter "
            "in the formula."
        )
