"""All the rows of a fit: one study, or one for each subgroup."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from e2bstat.inputs.study import Study

Result = TypeVar("Result")


@dataclass(frozen=True)
class Sample:
    studies: Mapping[Any, Study]  # by subgroup
    by: str | None = None  # the variable that makes the subgroups, if there are any
    shared_clusters: bool = False  # whether a default cluster has rows in two of them

    def each(self, function: Callable[[Study], Result]) -> dict[Any, Result]:
        """A refusal names the subgroup that it comes from."""
        found = {}
        for label, study in self.studies.items():
            try:
                found[label] = function(study)
            except ValueError as error:
                if self.by is not None:
                    error.args = (f"Where {self.by} is {label}: {error.args[0]}", *error.args[1:])
                raise
        return found

    def map(self, function: Callable[[Study], Study]) -> "Sample":
        return replace(self, studies=self.each(function))
