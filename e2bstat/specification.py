"""What a fit is asked to do. Python's formulas, Python's arrays and R all fill this one specification.

An option with a value for each row is declared in `inputs/roles.py`, any other as a field of `FitOptions`.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields, replace
from functools import partial
from typing import Any

from e2bstat.balance.options import BalanceOptions, check_constraints
from e2bstat.curves import CURVES
from e2bstat.inference.survey.reading import SurveyOptions
from e2bstat.inputs import sentences
from e2bstat.inputs.checks import flag, one_of, whole
from e2bstat.inputs.formula.curves import CurveOptions
from e2bstat.inputs.messages import shown, spelt
from e2bstat.inputs.roles import ROLES, kinds_of_cluster
from e2bstat.inputs.source import Source
from e2bstat.records.options import Check, FitOptions
from e2bstat.results.balance import BalanceResults
from e2bstat.studies import checked_options
from e2bstat.weights import METHODS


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
        name = one_of("method", method, _named_methods()) if supplied is None else "given"
        given = source.given | ({"fitted balance"} if isinstance(supplied, BalanceResults) else set())
        return cls(source, checked_options(_curve_options(source, name, balance, arguments), given), supplied)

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
        options = replace(self.options, seed=seed, cov_type=cov_type, cov_kwds=settings)
        return checked_options(options, self.source.given | set(roles)), roles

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
        if cov_type != "cluster" and len(kinds_of_cluster(given.get("groups"))) > 1:
            raise ValueError(sentences.two_way_needs_cluster(cov_type))
        for key in wanted.needs:
            if key not in given:
                needed = spelt(f"cov_kwds={{{key!r}: ...}}", r=f"cov_kwds = list({key} = ...)")
                raise ValueError(f"cov_type={cov_type!r} needs {needed}. Pass it too.")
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
    if source.is_trial:
        _refuse_in_trial(source, balance, plain)
    if not properties.balances:
        _refuse_constraints(source, balance)
    curve = _curve(source.curve(), arguments.get("curve"))
    return FitOptions(method=method, curve=curve, balance=balance, doubly_robust=robust, **plain)


def _balance_given(source: Source, balance: BalanceOptions) -> list[str]:
    changed = [name for name, default in vars(BalanceOptions()).items() if getattr(balance, name) != default]
    return changed + ["base_weights"] * ("base_weights" in source.pieces)


def _refuse_in_trial(source: Source, balance: BalanceOptions, plain: Mapping[str, Any]) -> None:
    for name in _balance_given(source, balance) + [
        key for key in ("outcome_model", "training") if key in plain
    ]:
        raise ValueError(f"{name} has no effect without confounders. Remove it.")


def _refuse_constraints(source: Source, balance: BalanceOptions) -> None:
    for name in _balance_given(source, balance):
        solvers = ", ".join(name for name in _named_methods() if METHODS[name].balances)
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
