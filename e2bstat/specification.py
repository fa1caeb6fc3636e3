"""What a fit is asked to do. Python's formulas, Python's arrays and R all fill this one specification.

An option with a value for each row is declared in `data/roles.py`, any other as a field of `FitOptions`.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields, replace
from functools import partial
from typing import Any

from e2bstat.balance.options import BalanceOptions, check_constraints
from e2bstat.curves import CURVES
from e2bstat.curves.family import FAMILIES
from e2bstat.data import sentences
from e2bstat.data.checks import flag, one_of, whole
from e2bstat.data.follow_up.horizon import MEASURES
from e2bstat.data.follow_up.options import check_follow_up, checked_cause, checked_horizon
from e2bstat.data.formula.terms import CurveOptions
from e2bstat.data.messages import shown, spelt
from e2bstat.data.roles import ROLES
from e2bstat.data.source import Source
from e2bstat.data.survey.reading import SurveyOptions
from e2bstat.learn.options import Training
from e2bstat.results.balance import BalanceResults
from e2bstat.weights import METHODS

Check = Callable[[str, Any], Any]  # from an option's name and the user's value to the value to keep


@dataclass(frozen=True)
class CovType:
    takes: tuple[str, ...] = ()  # keys of cov_kwds: a role's `cov_key`, or one of COV_SETTINGS
    needs: tuple[str, ...] = ()
    for_balance: bool = True
    on_dask: bool = True
    survey: bool = False  # whether its keys describe a survey, and so are read over rows left out too


COV_TYPES = {
    "default": CovType(),
    "robust": CovType(),  # the same, but fixed effects give it no clusters
    "HC0": CovType(for_balance=False),
    "cluster": CovType(("groups",), needs=("groups",)),
    "bootstrap": CovType(("groups", "replicates", "n_jobs"), for_balance=False, on_dask=False),
    "survey": CovType(("strata", "groups", "fpc", "lonely"), on_dask=False, survey=True),
    "replicate": CovType(
        ("weights", "scale", "rscales", "mse", "df"), needs=("weights",), on_dask=False, survey=True
    ),
}
COV_SETTINGS: dict[str, Check] = {
    "replicates": partial(whole, least=2, most=100_000),
    "n_jobs": partial(whole, least=-1024, most=1024),
}


def _option(default: Any, check: Check) -> Any:
    """A field that users set by its name. `check` sees every value but the default."""
    return field(default=default, metadata={"check": check})


def checked_family(name: str, link: str | None = None) -> str:
    if not isinstance(name, str) or name not in FAMILIES:
        raise ValueError(sentences.no_family(name, FAMILIES))
    if link not in (None, FAMILIES[name].link_name):
        raise ValueError(f"family {name} takes the {FAMILIES[name].link_name} link only, not {link}.")
    return name


def _family(_: str, family: Any) -> str:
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
    horizon: float | None = _option(None, checked_horizon)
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


@dataclass(frozen=True)
class Specification:
    """The checked data and options of `DoseResponse`, or without an outcome, of `Balance`."""

    source: Source
    options: FitOptions
    supplied: Any = None  # the weights or the fitted balance that `method` held

    @classmethod
    def of(cls, read: Callable[..., Source], arguments: Mapping[str, Any]) -> "Specification":
        """`read` is a constructor of `Source` that has its data. `arguments` are the model's, by name."""
        method = arguments.get("method", "e2b")
        supplied = None if isinstance(method, str | None) else method
        roles = {name: arguments[name] for name in ROLES if name in arguments}
        if supplied is not None and "weights" not in roles:
            roles["weights"] = supplied.weights if isinstance(supplied, BalanceResults) else supplied
        balance = BalanceOptions.among(arguments)
        source = read(
            missing=arguments["missing"], check=partial(check_constraints, options=balance), **roles
        )
        if source.request.outcome is None:
            return cls(source, FitOptions("entropy", balance=balance, doubly_robust=False))
        if source.has_fixed_effects and isinstance(supplied, BalanceResults):
            raise ValueError(
                "A fitted balance as method cannot be combined with fixed effects, since it does not balance "
                'the variation within them. Use method="entropy", which does.'
            )
        name = one_of("method", method, _named_methods()) if supplied is None else "given"
        return cls(source, _curve_options(source, name, balance, arguments), supplied)

    def for_fit(
        self, seed: Any = 0, cov_type: Any = "default", cov_kwds: Any = None, **whole_survey: Any
    ) -> tuple[FitOptions, dict[str, Any]]:
        """The options with those of `fit`, and the roles in `cov_kwds`, for `Source.study`.

        `whole_survey` comes from R, which has already cut rows: see `SurveyOptions`.
        """
        given = self._checked_keys(cov_type, {} if cov_kwds is None else cov_kwds)
        roles = {name: given[role.cov_key] for name, role in ROLES.items() if role.cov_key in given}
        if COV_TYPES[cov_type].survey:
            roles = {"survey": SurveyOptions(given, **whole_survey)}
        settings = {name: check(name, given[name]) for name, check in COV_SETTINGS.items() if name in given}
        seed = whole("seed", seed, 0, 2**63 - 1)
        return replace(self.options, seed=seed, cov_type=cov_type, cov_kwds=settings), roles

    def _checked_keys(self, cov_type: Any, cov_kwds: Any) -> dict[Any, Any]:
        has_outcome = self.source.request.outcome is not None
        known = {name: each for name, each in COV_TYPES.items() if has_outcome or each.for_balance}
        wanted = known[one_of("cov_type", cov_type, known)]
        if not isinstance(cov_kwds, Mapping):
            raise ValueError(
                f'cov_kwds must be a dict such as {{"groups": "clinic"}}, not {shown(cov_kwds)}.'
            )
        given = {key: value for key, value in cov_kwds.items() if value is not None}
        for key in given:
            one_of("a key of cov_kwds", key, {name: None for each in known.values() for name in each.takes})
            if key not in wanted.takes:
                takers = " or ".join(repr(name) for name, each in known.items() if key in each.takes)
                raise ValueError(
                    f"cov_kwds[{key!r}] has no effect under cov_type={cov_type!r}. It needs {takers}."
                )
        for key in wanted.needs:
            if key not in given:
                needed = spelt(f"cov_kwds={{{key!r}: ...}}", r=f"cov_kwds = list({key} = ...)")
                raise ValueError(f"cov_type={cov_type!r} needs {needed}. Pass it too.")
        if cov_type == "bootstrap" and self.source.has_fixed_effects and "groups" not in given:
            raise ValueError(
                "A bootstrap of single rows cannot be combined with fixed effects, which tie a unit's rows "
                "together. Resample the units, by giving them as the groups."
            )
        if self.source.on_dask and not wanted.on_dask:
            others = " or ".join(repr(name) for name, each in known.items() if each.on_dask)
            raise ValueError(f"cov_type={cov_type!r} cannot run on Dask. Use {others}.")
        return given


def _named_methods() -> list[str]:
    return [name for name, each in METHODS.items() if not each.supplied]


def _curve_options(
    source: Source, method: str, balance: BalanceOptions, arguments: Mapping[str, Any]
) -> FitOptions:
    """Check each option alone, and then against the others."""
    plain = {
        each.name: each.metadata["check"](each.name, arguments[each.name])
        for each in fields(FitOptions)
        if each.metadata and arguments.get(each.name, each.default) is not each.default
    }
    properties, robust = METHODS[method], arguments.get("doubly_robust")
    robust = (
        properties.trains or "outcome_model" in plain if robust is None else flag("doubly_robust", robust)
    )
    if "outcome_model" in plain and not robust:
        raise ValueError("outcome_model has no effect with doubly_robust=False. Remove one of them.")
    if "outcome_model" in plain and source.on_dask:
        raise ValueError("outcome_model cannot run on Dask. Leave it out to use the built-in model.")
    if "training" in plain and not properties.trains:
        raise ValueError(f'training has no effect under method="{method}". Remove it, or use method="e2b".')
    if not properties.balances:
        _refuse_constraints(source, balance)
    plain |= _follow_up_options(source, plain)
    curve = _curve(source.request.curve, arguments.get("curve"))
    options = FitOptions(method=method, curve=curve, balance=balance, doubly_robust=robust, **plain)
    if source.has_fixed_effects:
        _check_fixed_effects(source, options)
    return options


def _check_fixed_effects(source: Source, options: FitOptions) -> None:
    """Refuse what cannot go with them."""
    training = options.training or Training()
    conflicts = [
        (
            "event" in {*source.pieces, *source.request.roles},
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


def _follow_up_options(source: Source, plain: Mapping[str, Any]) -> dict[str, Any]:
    """The options that an exposure implies, once those of follow-up are seen to fit together."""
    given = {*source.pieces, *source.request.roles}
    check_follow_up(plain, has_event="event" in given, has_exposure="exposure" in given)
    return {"family": "poisson"} if "exposure" in given else {}


def _refuse_constraints(source: Source, balance: BalanceOptions) -> None:
    idle = [name for name, default in vars(BalanceOptions()).items() if getattr(balance, name) != default]
    if idle or "base_weights" in source.pieces:
        solvers = ", ".join(name for name in _named_methods() if METHODS[name].balances)
        name = idle[0] if idle else "base_weights"
        raise ValueError(f"{name} has no effect under this method. It needs one of {solvers}.")


def _curve(in_formula: CurveOptions | None, given: str | None) -> CurveOptions:
    if given is None:
        return in_formula or CurveOptions()
    one_of("curve", given, CURVES)
    if in_formula is None or in_formula.kind == "linear":  # a bare dose leaves the choice to the option
        return CurveOptions(given)
    if in_formula.kind != given:
        raise ValueError(
            f'curve="{given}" contradicts the formula, which asks for "{in_formula.kind}". Drop one.'
        )
    return in_formula
