"""Turn a method of one curve into the method of a family that calls it on every curve."""

import inspect
import re
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import wraps
from typing import Any, Concatenate, Generic, ParamSpec, TypeVar

from e2bstat.results.prediction import SubgroupPrediction
from e2bstat.results.shifts import SubgroupShift
from e2bstat.summaries.subgroups import stacked

Arguments = ParamSpec("Arguments")
Joined = TypeVar("Joined")


@dataclass(frozen=True)
class Join(Generic[Joined]):
    """How the values that the curves return are combined."""

    combine: Callable[[str, dict[Hashable, Any]], Joined]  # from the labels' name and the answers by label
    returns: str  # the docstring's section of that name


BY_LABEL = Join(lambda by, answers: answers, "dict\n    Each curve's own answer, by label.")
TABLE = Join(lambda by, tables: stacked(tables, by), "DataFrame\n    The curves' tables, under their labels.")
PARTS = Join(lambda by, tables: stacked(tables, by).fillna(0.0), TABLE.returns)  # a missing part is zero
PREDICTIONS = Join(SubgroupPrediction, "SubgroupPrediction\n    A `Prediction` for each label.")
SHIFTS = Join(SubgroupShift, "SubgroupShift\n    A `ShiftPrediction` for each label.")


def for_each(
    method: Callable[Concatenate[Any, Arguments], Any], join: Join[Joined]
) -> Callable[Concatenate[Any, Arguments], Joined]:
    """The family's method: it has the signature and help of `method`, but its own Returns and no examples."""

    @wraps(method, updated=())  # or that of an abstract method would be abstract too
    def each_curve(self: Any, /, *arguments: Arguments.args, **options: Arguments.kwargs) -> Joined:
        return join.combine(self.by, self._each(method.__name__, *arguments, **options))

    opening, *sections = re.split(r"\n\n(?=\w+\n-+\n)", inspect.getdoc(method) or "")
    kept = [f"Returns\n-------\n{join.returns}" if text.startswith("Returns") else text for text in sections]
    kept = [text for text in kept if not text.startswith("Examples")]
    each_curve.__doc__ = "\n\n".join([f"For each curve: {opening[:1].lower()}{opening[1:]}", *kept])
    return each_curve
