"""The one door where input is validated."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from e2bstat.core.rows import Block, MemoryRows
from e2bstat.options import CurveOptions
from e2bstat.study import Labels, Study, Term


@dataclass(frozen=True)
class Source:
    """The user's data, ready to become a `Study`."""

    outcome: pd.Series | None
    dose: pd.Series
    confounders: pd.DataFrame
    extras: dict[str, Any]
    data: Any = None
    curve: CurveOptions | None = None

    @classmethod
    def from_arrays(
        cls, outcome: Any, treatment: Any, confounders: Any, *, missing: str = "raise", **extras: Any
    ) -> "Source":
        frame = pd.DataFrame(confounders).rename(columns=lambda c: f"x{c + 1}" if isinstance(c, int) else c)
        response = None if outcome is None else pd.Series(np.asarray(outcome, float), name="outcome")
        return cls(response, pd.Series(np.asarray(treatment, float), name="dose"), frame, extras)

    @classmethod
    def from_formula(
        cls, formula: str, data: Any, *, has_outcome: bool, missing: str = "drop", **extras: Any
    ) -> "Source":
        left, right = (side.strip() for side in formula.split("~"))
        outcome, curve, dose = None, None, left
        if has_outcome:
            outcome = data[left]
            dose, right = (side.strip() for side in right.split("|"))
            call = re.fullmatch(r"(s|poly|piecewise|local)\((\w+)(?:, *(\d))?\)", dose)
            curve = CurveOptions("linear")
            if call:
                kind = {"s": "spline", "poly": "polynomial"}.get(call[1], call[1])
                dose, curve = call[2], CurveOptions(kind, int(call[3] or 2))
        return cls(outcome, data[dose], data[[n.strip() for n in right.split("+")]], extras, data, curve)

    @property
    def has_subgroups(self) -> bool:
        return self.extras.get("by") is not None

    def _values(self, given: Any) -> Any:
        return np.asarray(self.data[given] if isinstance(given, str) else given)

    def study(self, groups: Any = None) -> Study:
        return self._study(slice(None), groups)

    def subgroups(self, groups: Any = None) -> dict[Any, Study]:
        by = self._values(self.extras["by"])
        return {label: self._study(by == label, groups) for label in np.unique(by).tolist()}

    def _study(self, rows: Any, groups: Any) -> Study:
        matrix: list[Any] = []
        names: list[str] = []
        terms = []
        for name, column in self.confounders.items():
            values, start, reference = column.to_numpy()[rows], len(names), None
            if pd.api.types.is_numeric_dtype(column):
                matrix.append(values)
                names.append(name)
            else:
                first, *others = pd.Series(values).value_counts().index
                reference = f"{name}[{first}]"
                matrix += [values == level for level in sorted(others)]
                names += [f"{name}[{level}]" for level in sorted(others)]
            terms.append(Term(name, tuple(range(start, len(names))), reference))
        columns = {}
        if self.outcome is not None:
            columns["outcome"] = self.outcome.to_numpy(float)[rows]
        for name in ("sample_weights", "weights", "base_weights"):
            if self.extras.get(name) is not None:
                values = self._values(self.extras[name]).astype(float)[rows]
                columns[name] = values / values.mean()
        if "base_weights" in columns:
            columns["log_base_weights"] = np.log(columns.pop("base_weights"))
        clusters = None
        if groups is not None:
            columns["groups"], levels = pd.factorize(self._values(groups)[rows], sort=True)
            clusters = len(levels)
        block = Block(self.dose.to_numpy(float)[rows], np.column_stack(matrix).astype(float), columns)
        outcome = None if self.outcome is None else self.outcome.name
        labels = Labels(outcome, self.dose.name, tuple(names), tuple(terms))
        index = None if self.data is None else self.data.index[rows]
        return Study(MemoryRows(block), labels, index, clusters=clusters)
