"""The options that choose the balance constraints, and the limit on their number."""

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
    """The validated options of `Balance` that say which moments to balance, and how closely."""

    moments: int = 1
    marginal_moments: int = 1
    interactions: bool = False
    tolerance: float | Mapping[str, float] | None = None  # None is exact, unless the default relaxes it

    def __post_init__(self) -> None:
        for name in ("moments", "marginal_moments"):
            value = getattr(self, name)
            if not _is_number(value) or value not in range(1, MAX_MOMENTS + 1):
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
        """Pick these options out of keywords that may hold others too."""
        return cls(**{field.name: options[field.name] for field in fields(cls) if field.name in options})


def _is_number(value: Any) -> bool:
    """Whether it is a real number, and not True or False."""
    return isinstance(value, Real) and not isinstance(value, bool)


def _tolerance(value: Any, name: str) -> float:
    """The tolerance as a float, which must be a correlation."""
    if not _is_number(value) or not 0 <= float(value) <= 1:
        by_term = spelt('dict by term such as {"age": 0.05}', r="named vector such as c(age = 0.05)")
        raise ValueError(
            f"{name} must be a correlation from 0 to 1, not {value!r}. "
            f"Pass one number such as 0.05, or a {by_term}."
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
