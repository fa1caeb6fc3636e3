"""The entry point for data: arrays, a formula with a frame, or R's model frame, read into a `Study`.

The steps are `table` (pick the columns), `model_frame` (evaluate the variables and drop incomplete rows),
`validation` (refuse bad input) and `coding` (build the confounder matrix). `memory` runs them once, and
`dask_source` on each partition.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from e2bstat.inputs import memory, sentences, table
from e2bstat.inputs.checks import one_of
from e2bstat.inputs.cluster_terms import check_cluster_terms
from e2bstat.inputs.columns import read_column
from e2bstat.inputs.containers import column_names, columns_of, copy_vector, is_dask, row_labels
from e2bstat.inputs.formula.curves import CurveOptions, read_curve, read_curve_from_sample
from e2bstat.inputs.formula.terms import ModelTerms, read_formula
from e2bstat.inputs.messages import warn_user
from e2bstat.inputs.roles import absorbs, role_name, split_roles
from e2bstat.inputs.study import Study
from e2bstat.inputs.survey_columns import Columns
from e2bstat.rows.dose import Dose

_BUILT_IN = ("spline", "polynomial")  # the curves that the grammar itself knows


@dataclass(frozen=True)
class Source:
    """A copy of the user's data, with what the model asks of it. `checked` reads it for the first time."""

    arguments: Mapping[str, Any]  # copies of those that hold data: "data", "treatment", "by" and so on
    request: ModelTerms
    on_dask: bool = False
    from_r: Mapping[str, Any] | None = None  # fields of `Study`, on the rows that R has already dropped
    check: memory.Check | None = None  # of the number of constraints
    ready: Study | None = None  # the study without the roles in cov_kwds

    @classmethod
    def from_arrays(cls, outcome: Any, treatment: Any, confounders: Any, **roles: Any) -> "Source":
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
            names = dask_source.confounder_names(given)
            return cls(given, table.array_terms(given, names, needs_columns), on_dask=True)
        if confounders is None:
            given["confounders"] = np.empty((len(copy_vector("treatment", treatment)), 0))
        arguments = table.snapshot(given)
        table.check_same_names(arguments)
        return cls(arguments, table.array_terms(given, arguments["confounders"].names, needs_columns))

    @classmethod
    def from_formula(
        cls, formula: str, data: Any, *, has_outcome: bool, curves: Collection[str] = _BUILT_IN, **roles: Any
    ) -> "Source":
        """From `y ~ s(a) | x1 + x2`, or `a ~ x1 + x2` without an outcome. Options may name columns."""
        given = {"data": data} | split_roles(roles)
        on_dask = any(map(is_dask, given.values()))
        if on_dask:
            from e2bstat.inputs import dask_source

            dask_source.check_arguments(given)
        arguments = given | {"data": data.copy()} if on_dask else table.snapshot(given)
        request = read_formula(formula, has_outcome, curves, column_names(arguments["data"]))
        if on_dask:
            _refuse_on_dask([*given, *request.roles])
        table.check_names(request, arguments)
        return cls(arguments, request, on_dask)

    @classmethod
    def from_evaluated(
        cls, request: ModelTerms, data: Any, missing_counts: Mapping[str, int], dropped: int, **roles: Any
    ) -> "Source":
        """From the variables that R has evaluated, on the rows that it kept."""
        arguments = table.snapshot({"data": data} | split_roles(roles))
        request.check()
        return cls(arguments, request, from_r={"missing": missing_counts, "rows_dropped": dropped})

    def checked(self, missing: str, check: memory.Check | None = None) -> "Source":
        """This source with its data read once, so that bad input is refused when the model is made.

        The read waits for the fit in R, which fits at once, and under `.`, which must leave out the columns
        that `cov_kwds` will name.
        """
        one_of("missing", missing, ("raise", "drop", "keep"))
        source = replace(self, request=replace(self.request, missing=missing), check=check)
        return source if self.from_r or self.request.has_dot else replace(source, ready=source.study())

    @property
    def given(self) -> set[str]:
        """The names of the arguments and roles that were given, in the formula or beside it."""
        names = set(map(role_name, [*self.arguments, *self.request.roles]))
        return names | {"missing"} if self.request.missing == "keep" else names

    def curve(self) -> CurveOptions | None:
        """The curve that the formula asks for, with any knots placed; None for arrays."""
        if (call := self.request.knots_call) is None:
            return self.request.curve
        if self.on_dask:
            return read_curve_from_sample(call, self.request.dose, Dose.of(self.study().rows, "").sample)
        columns = columns_of(self.arguments["data"], list(call.uses))
        return read_curve(call, {name: read_column(name, values) for name, values in columns.items()})

    @property
    def is_trial(self) -> bool:
        """Whether there is nothing to adjust for, as in a randomised trial. `.` is never empty."""
        return not (self.request.has_dot or {"absorb", "modifier"} & self.given or self.expanded().terms)

    @property
    def by_name(self) -> str | None:
        """The name of the variable that defines the subgroups, if there are any."""
        if (by := self.arguments.get("by")) is None:
            return None
        name = by if isinstance(by, str) else getattr(by, "name", None)
        return name if isinstance(name, str) else "subgroup"

    def study(self, groups: Any = None) -> Study:
        """All the rows as one study, whatever its subgroups."""
        return self.studies(split=False, groups=groups)[None]

    def studies(self, *, split: bool = True, **roles: Any) -> dict[Any, Study]:
        """A study for each value of `by`, or else the one study under the key None.

        `roles` are those in `cov_kwds`: each a column's name, or a value a row.
        """
        source, split = self._with_roles(roles), split and "by" in self.arguments
        if source is self and self.ready is not None and not split:
            return {None: self.ready}
        if self.on_dask:
            from e2bstat.inputs import dask_source

            studies = {None: dask_source.read_study(source.expanded(), source.arguments)}
        else:
            studies = memory.read_studies(source.expanded(), source.arguments, self.check, split)
        studies = {key: self.check_clusters(study, roles.get("groups")) for key, study in studies.items()}
        self._warn_dropped(list(studies.values()))
        return {key: replace(study, **(self.from_r or {})) for key, study in studies.items()}

    def expanded(self, **reserved: str) -> ModelTerms:
        """The expanded terms. `reserved` are further options that name columns, which `.` leaves out."""
        arguments = {**self.arguments, **reserved} if self.request.has_dot else self.arguments
        return table.formula_terms(self.request, arguments) if self.request.unexpanded else self.request

    def survey_columns(self) -> Columns:
        """Where the options of a survey's design are looked up."""
        if (data := self.arguments.get("data")) is not None:
            return Columns(data, row_labels(data))
        index = table.tabulate(self.request, self.arguments).index
        return Columns(None, range(len(self.arguments["treatment"])) if index is None else index)

    def check_clusters(self, study: Study, groups: Any) -> Study:
        """Apply `check_cluster_terms` to a clustered formula that has no fixed effects."""
        if groups is None or "data" not in self.arguments or not self.request.outcome or absorbs(self.given):
            return study
        ways = split_roles({"groups": groups})
        named = table.option_columns({"data": self.arguments["data"], **ways})
        names = [name for key, way in ways.items() for name in named.get(key) or [getattr(way, "name", "")]]
        return check_cluster_terms(study, names)

    def _with_roles(self, roles: Mapping[str, Any]) -> "Source":
        """This source with the roles in `cov_kwds` among its arguments."""
        if self.ready is not None and "confounders" in self.arguments and not self.on_dask:
            self.arguments["confounders"].spot_check()
        if not (given := split_roles(roles)):
            return self
        copies = given if self.on_dask else table.snapshot(given, "data" in self.arguments)
        return replace(self, arguments={**self.arguments, **copies})

    def _warn_dropped(self, studies: list[Study]) -> None:
        """Warn of incomplete rows, unless the same ones were reported when the model was made."""
        dropped, missing = studies[0].rows_dropped, studies[0].missing
        if dropped > (0 if self.ready is None else self.ready.rows_dropped):
            total = dropped + sum(len(study.rows) for study in studies)
            warn_user(sentences.rows_dropped(dropped, total, missing, self.request.missing == "keep"))


def _refuse_on_dask(keys: Collection[str]) -> None:
    """Refuse the roles that need all the rows in memory."""
    if "modifier" in keys:
        raise ValueError("A modifier cannot run on Dask. Call compute() on the columns that the model uses.")
    if absorbs(keys):
        raise ValueError(
            "Fixed effects (absorb) cannot run on Dask, since a level's rows may lie in any partition. Call "
            "compute() on the columns that the model uses: a million rows need under 1 GB."
        )
