"""All the rows of a fit: one study, or one for each subgroup."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from e2bstat.inputs.study import Study

Result = TypeVar("Result")


@dataclass(frozen=True)
class Sample:
    """The studies of one fit. Without subgroups there is one, under the key None."""

    studies: Mapping[Any, Study]  # by subgroup
    by: str | None = None  # the variable that makes the subgroups, if there are any
    shared_clusters: bool = False  # whether two of them may share a cluster, a stratum or a replicate

    def each(self, function: Callable[[Study], Result]) -> dict[Any, Result]:
        """The function's result for each study. An error is prefixed with the subgroup that raised it."""
        results = {}
        for label, study in self.studies.items():
            try:
                results[label] = function(study)
            except ValueError as error:
                if self.by is not None:
                    error.args = (f"Where {self.by} is {label}: {error.args[0]}", *error.args[1:])
                raise
        return results

    def map(self, function: Callable[[Study], Study]) -> "Sample":
        """The sample with the function applied to each study."""
        return replace(self, studies=self.each(function))
