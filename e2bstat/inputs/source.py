"""The entry point for data: arrays, a formula with a frame, or R's model frame, read into a `Study`.

The steps are `table` (pick the columns), `model_frame` (evaluate the variables and drop incomplete rows),
`validation` (refuse bad input) and `coding` (build the confounder matrix). `memory` runs them once, and
`dask_source` on each partition.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from e2bstat.inputs import memory, sentences, table
from e2bstat.inputs.checks import one_of
from e2bstat.inputs.cluster_terms import check_cluster_terms
from e2bstat.inputs.columns import read_column
from e2bstat.inputs.containers import column_names, columns_of, copy_vector, is_dask, row_labels
from e2bstat.inputs.formula.curves import CurveOptions, read_curve, read_curve_from_sample
from e2bstat.inputs.formula.terms import Formula, ModelTerms
from e2bstat.inputs.messages import warn_user
from e2bstat.inputs.roles import SECOND_GROUPS, absorbs, role_name, split_roles
from e2bstat.inputs.study import Study
from e2bstat.inputs.survey_columns import Columns, SurveyReader
from e2bstat.rows.dose import Dose


@dataclass(frozen=True)
class Source:
    """The user's data, checked and ready to become a `Study`.

    The roles in `cov_kwds` are known only when fitting, and `.` must leave out their columns. So a formula
    with `.` is evaluated by `study`, and other input from Python when the source is made.
    """

    arguments: Mapping[str, Any]  # copies of those that hold data: "data", "treatment", "by" and so on
    request: Formula | ModelTerms
    missing: str
    on_dask: bool
    check: memory.Check | None = None  # of the number of constraints
    ready: Study | None = None  # the study without the roles in cov_kwds
    dropped: Mapping[str, Any] = field(default_factory=dict)  # fields of `Study`, on the rows that R dropped

    @classmethod
    def from_arrays(
        cls,
        outcome: Any,
        treatment: Any,
        confounders: Any,
        *,
        missing: str = "raise",
        check: memory.Check | None = None,
        **roles: Any,
    ) -> "Source":
        """From an outcome (or None) and a treatment of shape (n,), and confounders of shape (n, p)."""
        given = {"treatment": treatment, "confounders": confounders} | split_roles(roles)
        needs_columns = not absorbs(given) and (outcome is None or confounders is not None)
        if outcome is not None:
            given["outcome"] = outcome
        if any(map(is_dask, given.values())):
            from e2bstat.inputs import dask_source

            _refuse_on_dask(given)
            if confounders is None:
                given["confounders"] = dask_source.no_columns(treatment)
            recipe = table.array_recipe(given, dask_source.confounder_names(given), needs_columns)
            return cls(given, recipe, missing, on_dask=True, check=check)._checked()
        if confounders is None:
            given["confounders"] = np.empty((len(copy_vector("treatment", treatment)), 0))
        arguments = table.snapshot(given)
        table.check_same_names(arguments)
        recipe = table.array_recipe(given, arguments["confounders"].names, needs_columns)
        return cls(arguments, recipe, missing, on_dask=False, check=check)._checked()

    @classmethod
    def from_formula(
        cls,
        formula: str,
        data: Any,
        *,
        has_outcome: bool,
        curves: Collection[str] = ("spline", "polynomial"),
        missing: str = "drop",
        check: memory.Check | None = None,
        **roles: Any,
    ) -> "Source":
        """From `y ~ s(a) | x1 + x2`, or `a ~ x1 + x2` without an outcome. Options may name columns."""
        given = {"data": data} | split_roles(roles)
        on_dask = any(map(is_dask, given.values()))
        if on_dask:
            from e2bstat.inputs import dask_source

            dask_source.check_arguments(given)
        arguments = given | {"data": data.copy()} if on_dask else table.snapshot(given)
        parsed = Formula.parse(
            formula, has_outcome=has_outcome, curves=curves, columns=column_names(arguments["data"])
        )
        if on_dask:
            _refuse_on_dask([*given, *parsed.roles])
        table.check_names(parsed, arguments)
        return cls(arguments, parsed, missing, on_dask, check)._checked()

    @classmethod
    def from_evaluated(
        cls,
        recipe: ModelTerms,
        data: Any,
        missing_counts: Mapping[str, int],
        dropped: int,
        *,
        missing: str,
        check: memory.Check | None = None,
        **roles: Any,
    ) -> "Source":
        """From the variables that R has evaluated, on the rows that it kept."""
        arguments = table.snapshot({"data": data} | split_roles(roles))
        recipe.check()
        in_r = {"missing": missing_counts, "rows_dropped": dropped}
        return cls(arguments, recipe, missing, on_dask=False, check=check, dropped=in_r)

    @property
    def given(self) -> set[str]:
        """The names of the arguments and roles that were given, in the formula or beside it."""
        names = set(map(role_name, [*self.arguments, *self.request.roles]))
        return names | {"missing"} if self.missing == "keep" else names

    def curve(self) -> CurveOptions | None:
        """The curve that the formula asks for, with any knots placed; None for arrays."""
        if not isinstance(self.request, Formula) or (call := self.request.knots_call) is None:
            return self.request.curve
        if self.on_dask:
            return read_curve_from_sample(call, self.request.dose, Dose.of(self.study().rows, "").sample)
        columns = columns_of(self.arguments["data"], list(call.uses))
        return read_curve(call, {name: read_column(name, values) for name, values in columns.items()})

    @property
    def is_trial(self) -> bool:
        """Whether there is nothing to adjust for, as in a randomised trial. `.` is never empty."""
        return not (self._has_dot or {"absorb", "modifier"} & self.given or self._recipe().terms)

    @property
    def has_subgroups(self) -> bool:
        return "by" in self.arguments

    @property
    def by_name(self) -> str:
        """The name of the variable that defines the subgroups."""
        by = self.arguments.get("by")
        name = by if isinstance(by, str) else getattr(by, "name", None)
        return name if isinstance(name, str) else "subgroup"

    def study(self, groups: Any = None, survey: SurveyReader | None = None, **roles: Any) -> Study:
        """The rows to analyse, given the roles in `cov_kwds`: each a column's name, or a value a row."""
        return self._studies(False, survey, groups=groups, **roles)[None]

    def subgroups(self, survey: SurveyReader | None = None, **roles: Any) -> dict[Any, Study]:
        """A study for each value of `by`, with its own factor levels and weights of mean one."""
        return self._studies(True, survey, **roles)

    def subgroups_share_clusters(self, **roles: Any) -> bool:
        """Whether any cluster has rows in two subgroups, which makes their curves dependent."""
        source = self._with_roles(roles)
        if SECOND_GROUPS in source.arguments:  # The joint covariance will show whether they do.
            return True
        return "groups" in source.arguments and memory.clusters_overlap(source._recipe(), source.arguments)

    def _studies(self, split: bool, survey: SurveyReader | None, **roles: Any) -> dict[Any, Study]:
        """The studies by subgroup if `split`, and otherwise the one study under the key None."""
        if survey is not None:
            # A `.` must leave out the columns of the survey's design.
            source = replace(self, request=self._recipe(**survey.names))
            studies = source._studies(split, None, **roles)
            with_design = survey.apply(list(studies.values()), self._survey_columns())
            checked = [self._check_clusters(study, survey.cov_kwds.get("groups")) for study in with_design]
            return dict(zip(studies, checked, strict=True))
        source = self._with_roles(roles)
        if source is self and self.ready is not None and not split:
            return {None: self.ready}
        if self.on_dask:
            from e2bstat.inputs import dask_source

            studies = {None: dask_source.read_study(source._recipe(), source.arguments)}
        else:
            studies = memory.read_studies(source._recipe(), source.arguments, self.check, split)
        studies = {key: self._check_clusters(study, roles.get("groups")) for key, study in studies.items()}
        self._warn_dropped(list(studies.values()))
        return {key: replace(study, **self.dropped) for key, study in studies.items()}

    @property
    def _has_dot(self) -> bool:
        return isinstance(self.request, Formula) and self.request.has_dot

    def _checked(self) -> "Source":
        """This source with its data read once, so that bad input is refused when the model is made."""
        one_of("missing", self.missing, ("raise", "drop", "keep"))
        return self if self._has_dot else replace(self, ready=self.study())

    def _recipe(self, **reserved: str) -> ModelTerms:
        """The expanded terms. `reserved` are further options that name columns, which `.` leaves out."""
        recipe = self.request
        if isinstance(recipe, Formula):
            recipe = table.formula_recipe(recipe, {**self.arguments, **(reserved if recipe.has_dot else {})})
        return replace(recipe, missing=self.missing)

    def _with_roles(self, roles: Mapping[str, Any]) -> "Source":
        """This source with the roles in `cov_kwds` among its arguments."""
        if self.ready is not None and "confounders" in self.arguments and not self.on_dask:
            self.arguments["confounders"].spot_check()
        if not (given := split_roles(roles)):
            return self
        copies = given if self.on_dask else table.snapshot(given, "data" in self.arguments)
        return replace(self, arguments={**self.arguments, **copies})

    def _survey_columns(self) -> Columns:
        if (data := self.arguments.get("data")) is not None:
            return Columns(data, row_labels(data))
        index = table.tabulate(self._recipe(), self.arguments).index
        return Columns(None, range(len(self.arguments["treatment"])) if index is None else index)

    def _check_clusters(self, study: Study, groups: Any) -> Study:
        """Apply `check_cluster_terms` to a clustered formula that has no fixed effects."""
        if groups is None or "data" not in self.arguments or not self.request.outcome or absorbs(self.given):
            return study
        ways = split_roles({"groups": groups})
        named = table.option_columns({"data": self.arguments["data"], **ways})
        names = [name for key, way in ways.items() for name in named.get(key) or [getattr(way, "name", "")]]
        return check_cluster_terms(study, names)

    def _warn_dropped(self, studies: list[Study]) -> None:
        """Warn of incomplete rows, unless the same ones were reported when the model was made."""
        dropped, missing = studies[0].rows_dropped, studies[0].missing
        if dropped > (0 if self.ready is None else self.ready.rows_dropped):
            total = dropped + sum(len(study.rows) for study in studies)
            warn_user(sentences.rows_dropped(dropped, total, missing, self.missing == "keep"))


def _refuse_on_dask(keys: Collection[str]) -> None:
    """Refuse the roles that need all the rows in memory."""
    if "modifier" in keys:
        raise ValueError("A modifier cannot run on Dask. Call compute() on the columns that the model uses.")
    if absorbs(keys):
        raise ValueError(
            "Fixed effects (absorb) cannot run on Dask, since a level's rows may lie in any partition. Call "
            "compute() on the columns that the model uses: a million rows need under 1 GB."
        )
