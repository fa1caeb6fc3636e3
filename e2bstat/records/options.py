"""The options of a fit, each with the check of its value."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from e2bstat.balance.options import BalanceOptions
from e2bstat.curves.family import FAMILIES
from e2bstat.inputs import sentences
from e2bstat.inputs.checks import one_of
from e2bstat.inputs.follow_up import MEASURES, checked_cause, checked_horizons
from e2bstat.inputs.formula.curves import CurveOptions
from e2bstat.inputs.messages import shown
from e2bstat.learn.options import Training
from e2bstat.weights import METHODS

Check = Callable[[str, Any], Any]  # from an option's name and the user's value to the value to keep


def _option(default: Any, check: Check) -> Any:
    """A field that users set by its name. `check` sees every value but the default."""
    return field(default=default, metadata={"check": check})


def checked_family(name: str, link: str | None = None) -> str:
    """The name of a family, if it is known and takes this link."""
    if not isinstance(name, str) or name not in FAMILIES:
        raise ValueError(sentences.no_family(name, FAMILIES))
    if link not in (None, FAMILIES[name].link_name):
        raise ValueError(f"family {name} takes the {FAMILIES[name].link_name} link only, not {link}.")
    return name


def _family(_: str, family: Any) -> str:
    """A family's name, from that name or from a statsmodels family or its class."""
    if isinstance(family, type):
        return checked_family(family.__name__.lower())
    if hasattr(family, "link"):
        return checked_family(type(family).__name__.lower(), type(family.link).__name__.lower())
    return checked_family(family)


def _regressor(name: str, model: Any) -> Any:
    # A stack shows its `predict` only once it is fitted.
    if isinstance(model, type) or not {"fit", "predict", "get_params"} <= set(dir(model) + dir(type(model))):
        raise ValueError(f"{name} must be a scikit-learn regressor such as Ridge(), not {shown(model)}.")
    return model


def _training(name: str, training: Any) -> Training:
    if not isinstance(training, Training):
        raise ValueError(f"{name} must be an e2bstat.Training, not {shown(training)}.")
    return training


@dataclass(frozen=True)
class FitOptions:
    """Everything besides the data that decides a fit."""

    method: str = "e2b"  # a key of METHODS
    curve: CurveOptions = CurveOptions()
    family: str | None = _option(None, _family)
    balance: BalanceOptions = BalanceOptions()
    doubly_robust: bool = True
    outcome_model: Any = _option(None, _regressor)
    training: Training | None = _option(None, _training)  # under a method that trains
    horizon: float | tuple[float, ...] | None = _option(None, checked_horizons)
    cause: str | None = _option(None, checked_cause)
    measure: str = _option("risk", partial(one_of, known=MEASURES))
    seed: int = 0
    cov_type: str = "default"  # a key of COV_TYPES
    cov_kwds: Mapping[str, Any] = field(default_factory=dict)  # all but the roles, which the study holds

    def __post_init__(self) -> None:
        if METHODS[self.method].trains:
            refining = self.doubly_robust and self.outcome_model is None
            training = (self.training or Training()).settled(refining=refining)
            object.__setattr__(self, "training", training)
