"""The one door where input is validated."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from e2bstat.inputs import memory, sentences, table
from e2bstat.inputs.checks import one_of
from e2bstat.inputs.cluster_terms import check_cluster_terms
from e2bstat.inputs.columns import read_column
from e2bstat.inputs.containers import column_names, columns_of, hold_vector, is_dask
from e2bstat.inputs.formula.curves import CurveOptions, read_curve, read_curve_among
from e2bstat.inputs.formula.terms import Formula, Recipe
from e2bstat.inputs.messages import warn_user
from e2bstat.inputs.roles import SECOND_GROUPS, absorbs, one_column_each, role_name
from e2bstat.inputs.study import Study
from e2bstat.inputs.survey_columns import Columns, SurveyReader
from e2bstat.rows.dose import Dose

_MISSING = ("raise", "drop", "keep")


@dataclass(frozen=True)
class Source:
    """The user's data, checked and ready to become a `Study`.

    The roles in `cov_kwds` are known only when fitting, and `.` must leave out their columns. So a formula
    with `.` is evaluated by `study`, and other input from Python when the source is made.
    """

    pieces: Mapping[str, Any]  # the arguments that were given, by name
    request: Formula | Recipe
    missing: str
    on_dask: bool
    check: memory.Check | None = None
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
        given = {"treatment": treatment, "confounders": confounders} | one_column_each(roles)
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
        if isinstance(name := given.get("modifier"), str):
            given["modifier"] = table.confounder_named(name, confounders)
        if confounders is None:
            given["confounders"] = np.empty((len(hold_vector("treatment", treatment)), 0))
        pieces = table.hold_pieces(given)
        table.check_namesakes(pieces)
        recipe = table.array_recipe(given, pieces["confounders"].names, needs_columns)
        return cls(pieces, recipe, missing, on_dask=False, check=check)._checked()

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
        given = {"data": data} | one_column_each(roles)
        on_dask = any(map(is_dask, given.values()))
        if on_dask:
            from e2bstat.inputs import dask_source

            dask_source.check_pieces(given)
        pieces = given | {"data": data.copy()} if on_dask else table.hold_pieces(given)
        parsed = Formula.parse(
            formula, has_outcome=has_outcome, curves=curves, columns=column_names(pieces["data"])
        )
        if on_dask:
            _refuse_on_dask([*given, *parsed.roles])
        table.check_names(parsed, pieces)
        return cls(pieces, parsed, missing, on_dask, check)._checked()

    @classmethod
    def from_evaluated(
        cls,
        recipe: Recipe,
        data: Any,
        gaps: Mapping[str, int],
        dropped: int,
        *,
        missing: str,
        check: memory.Check | None = None,
        **roles: Any,
    ) -> "Source":
        """From the variables that R has evaluated, on the rows that it kept."""
        pieces = table.hold_pieces({"data": data} | one_column_each(roles))
        recipe.check()
        return cls(pieces, recipe, missing, False, check, dropped={"missing": gaps, "rows_dropped": dropped})

    @property
    def given(self) -> set[str]:
        """The names of the arguments and roles that were given, in the formula or beside it."""
        return set(
            map(role_name, [*self.pieces, *self.request.roles, *["missing"] * (self.missing == "keep")])
        )

    def curve(self) -> CurveOptions | None:
        """The one that the formula asks for, with any knots placed."""
        if not isinstance(self.request, Formula) or (call := self.request.chosen) is None:
            return self.request.curve
        if self.on_dask:
            doses = Dose.of(self.study().rows, "").sample
            return read_curve_among(call, self.request.dose, doses)
        columns = columns_of(self.pieces["data"], list(call.uses))
        return read_curve(call, {name: read_column(name, each) for name, each in columns.items()})

    @property
    def is_trial(self) -> bool:
        """Whether there is nothing to adjust for."""
        if isinstance(self.request, Formula) and self.request.has_dot:  # which must stand for some column
            return False
        return not {"absorb", "modifier"} & self.given and not self._recipe(self.pieces).terms

    @property
    def has_subgroups(self) -> bool:
        return "by" in self.pieces

    @property
    def by_name(self) -> str:
        """What to call the variable that makes the subgroups."""
        by = self.pieces.get("by")
        name = by if isinstance(by, str) else getattr(by, "name", None)
        return name if isinstance(name, str) else "subgroup"

    def study(self, groups: Any = None, survey: SurveyReader | None = None, **roles: Any) -> Study:
        """The complete rows, given the roles in `cov_kwds`: each a column's name, or a value for each row."""
        if survey is not None:
            (study,) = survey.apply([self._reserving(survey).study(**roles)], self._columns())
            return self._with_clusters(study, survey.cov_kwds.get("groups"))
        pieces = self._pieces(groups=groups, **roles)
        if pieces is self.pieces and self.ready is not None:
            return self.ready
        if self.on_dask:
            from e2bstat.inputs import dask_source

            study = dask_source.whole_study(self._recipe(pieces), pieces, self.missing)
        else:
            study = memory.whole_study(self._recipe(pieces), pieces, self.missing, self.check)
        study = self._with_clusters(study, groups)
        self._warn_dropped(study, len(study.rows))
        return replace(study, **self.dropped) if self.dropped else study

    def subgroups(self, survey: SurveyReader | None = None, **roles: Any) -> dict[Any, Study]:
        """A study for each value of `by`, with its own factor levels and weights of mean one."""
        if survey is not None:
            studies = self._reserving(survey).subgroups(**roles)
            placed, groups = (
                survey.apply(list(studies.values()), self._columns()),
                survey.cov_kwds.get("groups"),
            )
            return {
                label: self._with_clusters(each, groups) for label, each in zip(studies, placed, strict=True)
            }
        pieces = self._pieces(**roles)
        studies = memory.subgroup_studies(self._recipe(pieces), pieces, self.missing, self.check)
        studies = {label: self._with_clusters(each, roles.get("groups")) for label, each in studies.items()}
        self._warn_dropped(next(iter(studies.values())), sum(len(study.rows) for study in studies.values()))
        return {label: replace(study, **self.dropped) for label, study in studies.items()}

    def subgroups_share_clusters(self, **roles: Any) -> bool:
        """Whether any cluster has rows in two subgroups, which makes their curves dependent."""
        pieces = self._pieces(**roles)
        if SECOND_GROUPS in pieces:  # their totals will show it
            return True
        return "groups" in pieces and memory.clusters_span_subgroups(self._recipe(pieces), pieces)

    def _reserving(self, survey: SurveyReader) -> "Source":
        """With a `.` that leaves out the survey's columns."""
        if not (isinstance(self.request, Formula) and self.request.has_dot):
            return self
        return replace(self, request=table.formula_recipe(self.request, {**self.pieces, **survey.names}))

    def _columns(self) -> Columns:
        data = self.pieces.get("data")
        if data is not None:
            return Columns(data, data.index if isinstance(data, pd.DataFrame) else range(len(data)))
        index = table.tabulate(self._recipe(self.pieces), self.pieces).index
        return Columns(None, range(len(self.pieces["treatment"])) if index is None else index)

    def _checked(self) -> "Source":
        one_of("missing", self.missing, _MISSING)
        if isinstance(self.request, Formula) and self.request.has_dot:
            return self
        return replace(self, ready=self.study())

    def _recipe(self, pieces: Mapping[str, Any]) -> Recipe:
        request = self.request
        recipe = request if isinstance(request, Recipe) else table.formula_recipe(request, pieces)
        return replace(recipe, keeps_gaps=self.missing == "keep")

    def _pieces(self, **roles: Any) -> Mapping[str, Any]:
        if self.ready is not None and "confounders" in self.pieces and not self.on_dask:
            self.pieces["confounders"].spot_check()
        if not (given := one_column_each(roles)):
            return self.pieces
        return {**self.pieces, **(given if self.on_dask else table.hold_pieces(given, "data" in self.pieces))}

    def _with_clusters(self, study: Study, groups: Any) -> Study:
        if groups is None or "data" not in self.pieces or self.request.outcome is None or absorbs(self.given):
            return study
        ways = one_column_each({"groups": groups})
        named = table.option_columns({"data": self.pieces["data"], **ways})
        names = [name for key, way in ways.items() for name in named.get(key) or [getattr(way, "name", "")]]
        return check_cluster_terms(study, names)

    def _warn_dropped(self, study: Study, kept: int) -> None:
        if study.rows_dropped > (0 if self.ready is None else self.ready.rows_dropped):
            counts = study.rows_dropped, kept + study.rows_dropped
            warn_user(sentences.rows_dropped(*counts, study.missing, self.missing == "keep"))


def _refuse_on_dask(keys: Collection[str]) -> None:
    if "modifier" in keys:
        raise ValueError("A modifier cannot run on Dask. Call compute() on the columns that the model uses.")
    if absorbs(keys):
        raise ValueError(
            "Fixed effects (absorb) cannot run on Dask, since a level's rows may lie in any partition. Call "
            "compute() on the columns that the model uses: a million rows need under 1 GB."
        )
