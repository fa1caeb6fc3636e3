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
from e2bstat.inference.two_way import crossing
from e2bstat.inputs import sentences
from e2bstat.inputs.checks import flag, one_of, whole
from e2bstat.inputs.formula.curves import CurveOptions
from e2bstat.inputs.messages import shown, spelt
from e2bstat.inputs.roles import ROLES, kinds_of_cluster
from e2bstat.inputs.source import Source
from e2bstat.inputs.study import Study
from e2bstat.records.options import Check, FitOptions
from e2bstat.results.balance import BalanceResults
from e2bstat.studies import checked_options
from e2bstat.studies.sample import Sample
from e2bstat.weights import METHODS


@dataclass(frozen=True)
class CovType:
    """What one value of `cov_type` accepts, and where it can be used."""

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
        """Read the data and check the options.

        `read` is a constructor of `Source` that already has its data. `arguments` are the model's, by name.
        """
        method = arguments.get("method", "e2b")
        supplied = None if isinstance(method, str | None) else method
        roles = {name: arguments[name] for name in ROLES if name in arguments}
        if supplied is not None and "weights" not in roles:
            roles["weights"] = supplied.weights if isinstance(supplied, BalanceResults) else supplied
        balance = BalanceOptions.among(arguments)
        source = read(**roles).checked(arguments["missing"], partial(check_constraints, options=balance))
        if source.request.outcome is None:
            return cls(source, FitOptions("entropy", balance=balance, doubly_robust=False))
        name = one_of("method", method, _named_methods()) if supplied is None else "given"
        given = source.given | ({"fitted balance"} if isinstance(supplied, BalanceResults) else set())
        return cls(source, checked_options(_fit_options(source, name, balance, arguments), given), supplied)

    def for_fit(
        self, seed: Any = 0, cov_type: Any = "default", cov_kwds: Any = None, **whole_survey: Any
    ) -> tuple[Sample, FitOptions]:
        """The rows under the sampling design in `cov_kwds`, and the options with those of `fit`.

        `whole_survey` comes from R, which has already cut rows: see `SurveyOptions`.
        """
        source, given = self.source, self._checked_keys(cov_type, {} if cov_kwds is None else cov_kwds)
        settings = {name: check(name, given[name]) for name, check in COV_SETTINGS.items() if name in given}
        seed = whole("seed", seed, 0, 2**63 - 1)
        options, by = replace(self.options, seed=seed, cov_type=cov_type, cov_kwds=settings), source.by_name
        if COV_TYPES[cov_type].survey:
            options = checked_options(options, source.given | {"survey"})
            studies = _survey_domains(source, SurveyOptions(given, **whole_survey))
            return Sample(studies, by, shared_clusters=True), options
        roles = {name: given[role.cov_key] for name, role in ROLES.items() if role.cov_key in given}
        options = checked_options(options, source.given | set(roles))
        studies = crossing(source.studies(**roles))
        return Sample(studies, by, by is not None and _share_clusters(studies)), options

    def _checked_keys(self, cov_type: Any, cov_kwds: Any) -> dict[Any, Any]:
        """The entries of `cov_kwds` that are not None, checked against `cov_type`."""
        has_outcome = self.source.request.outcome is not None
        known = {name: kind for name, kind in COV_TYPES.items() if has_outcome or kind.for_balance}
        chosen = known[one_of("cov_type", cov_type, known)]
        if not isinstance(cov_kwds, Mapping):
            raise ValueError(
                f'cov_kwds must be a dict such as {{"groups": "clinic"}}, not {shown(cov_kwds)}.'
            )
        given = {key: value for key, value in cov_kwds.items() if value is not None}
        for key in given:
            one_of("a key of cov_kwds", key, {name: None for kind in known.values() for name in kind.takes})
            if key not in chosen.takes:
                accepting = " or ".join(repr(name) for name, kind in known.items() if key in kind.takes)
                raise ValueError(
                    f"cov_kwds[{key!r}] has no effect under cov_type={cov_type!r}. It needs {accepting}."
                )
        if cov_type != "cluster" and len(kinds_of_cluster(given.get("groups"))) > 1:
            raise ValueError(sentences.two_way_needs_cluster(cov_type))
        for key in chosen.needs:
            if key not in given:
                needed = spelt(f"cov_kwds={{{key!r}: ...}}", r=f"cov_kwds = list({key} = ...)")
                raise ValueError(f"cov_type={cov_type!r} needs {needed}. Pass it too.")
        if self.source.on_dask and not chosen.on_dask:
            others = " or ".join(repr(name) for name, kind in known.items() if kind.on_dask)
            raise ValueError(f"cov_type={cov_type!r} cannot run on Dask. Use {others}.")
        return given


def _survey_domains(source: Source, survey: SurveyOptions) -> dict[Any, Study]:
    """The source's studies, each as a domain of the survey. A `.` leaves out the columns of the design."""
    studies = replace(source, request=source.expanded(**survey.names)).studies()
    domains = zip(studies, survey.apply(list(studies.values()), source.survey_columns()), strict=True)
    return {label: source.check_clusters(study, survey.cov_kwds.get("groups")) for label, study in domains}


def _share_clusters(studies: Mapping[Any, Study]) -> bool:
    """Whether a cluster may have rows in two subgroups. For two-way clusters, the joint covariance shows."""
    ways = [column for study in studies.values() for column in study.roles.get("groups", ())]
    labels = [label for column in ways if column.levels is not None for label in column.levels]
    return len(ways) > len(studies) or len(set(labels)) < len(labels)


def _named_methods() -> list[str]:
    """The methods that can be asked for by name."""
    return [name for name, method in METHODS.items() if not method.supplied]


def _fit_options(
    source: Source, method: str, balance: BalanceOptions, arguments: Mapping[str, Any]
) -> FitOptions:
    """The options of `DoseResponse`, each checked alone and then against the others."""
    given = {
        field.name: field.metadata["check"](field.name, arguments[field.name])
        for field in fields(FitOptions)
        if field.metadata and arguments.get(field.name, field.default) is not field.default
    }
    properties, robust = METHODS[method], arguments.get("doubly_robust")
    default = properties.trains or "outcome_model" in given
    robust = default if robust is None else flag("doubly_robust", robust)
    if "outcome_model" in given and not robust:
        raise ValueError("outcome_model has no effect with doubly_robust=False. Remove one of them.")
    if "outcome_model" in given and source.on_dask:
        raise ValueError("outcome_model cannot run on Dask. Leave it out to use the built-in model.")
    if "training" in given and not properties.trains:
        raise ValueError(f'training has no effect under method="{method}". Remove it, or use method="e2b".')
    _refuse_unused(source, balance, given, properties.balances)
    curve = _curve(source.curve(), arguments.get("curve"))
    return FitOptions(method=method, curve=curve, balance=balance, doubly_robust=robust, **given)


def _refuse_unused(source: Source, balance: BalanceOptions, given: Mapping[str, Any], balances: bool) -> None:
    """Refuse options that do nothing without confounders, or under a method that balances no moments."""
    names = [name for name, default in vars(BalanceOptions()).items() if getattr(balance, name) != default]
    names += ["base_weights"] * ("base_weights" in source.arguments)
    if source.is_trial:
        for name in names + [key for key in ("outcome_model", "training") if key in given]:
            raise ValueError(f"{name} has no effect without confounders. Remove it.")
    if names and not balances:
        solvers = ", ".join(name for name in _named_methods() if METHODS[name].balances)
        raise ValueError(f"{names[0]} has no effect under this method. It needs one of {solvers}.")


def _curve(in_formula: CurveOptions | None, given: str | None) -> CurveOptions:
    """The curve, from the formula and the option `curve`, which must not contradict each other."""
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
