"""The balance table: the terms that were constrained, and others that show what the constraints missed."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from e2bstat.balance.associations import associations
from e2bstat.balance.constraints import Candidates
from e2bstat.balance.options import BalanceOptions
from e2bstat.balance.problem import marginal_names, moment_functions
from e2bstat.balance.solve import Balanced
from e2bstat.inputs.study import Study
from e2bstat.rows.blocks import Array, Rows
from e2bstat.rows.point_mass import find_point_mass

SAMPLE_ROWS = 20_000  # enough to show a point mass, and whether the dose has over two values


@dataclass(frozen=True)
class BalanceTable:
    terms: tuple[str, ...]
    kinds: tuple[str, ...]
    before: Array
    after: Array
    constrained: tuple[bool, ...]

    def frame(self) -> pd.DataFrame:
        columns = {
            "before": self.before,
            "after": self.after,
            "constrained": np.array(self.constrained, bool),
            "kind": list(self.kinds),
        }
        return pd.DataFrame(columns, pd.Index(self.terms, name="term"))


def tabulate(study: Study, rows: Rows, balanced: Balanced | None) -> BalanceTable:
    """From rows that have "weights", whichever method made them."""
    labels, factors = study.labels, study.labels.factors
    options = BalanceOptions() if balanced is None else balanced.options
    sample = rows.sample(SAMPLE_ROWS)
    doses = sample.dose[sample.sample_weights > 0]
    point_mass = None if balanced is None else balanced.point_mass
    point_mass = find_point_mass(doses) if point_mass is None else point_mass
    shown = replace(options, moments=max(options.moments, 2), marginal_moments=2)
    functions = moment_functions(study, shown, point_mass, factors, limited=False)
    candidates = Candidates(functions, functions.standardise(rows))
    values, names = associations(rows, candidates), marginal_names(labels, functions, factors)

    products = range(len(labels.columns), len(labels.columns) + len(functions.products))
    references = {term.name: (products.stop + index,) for index, term in enumerate(factors)}
    plain = [place for term in labels.terms for place in (*references.get(term.name, ()), *term.columns)]
    sections = [("confounder", 0, plain, ""), ("product", 0, list(products), "")]
    if len(np.unique(doses)) > 2:
        sections.append(("dose squared", -1, plain, f" with {labels.dose}^2"))
    if point_mass is not None:
        sections.append(("spike gap", 1, plain, f" gap at {labels.dose} = {point_mass:g}"))

    held = _held(balanced)
    entries: dict[str, tuple[str, float, float, bool]] = {}
    for kind, function, places, suffix in sections:
        for place in places:
            if candidates.standard.scale[place] > 0:
                before, after = values[:, function, place]
                entries.setdefault(
                    names[place] + suffix, (kind, before, after, (function, names[place]) in held)
                )
    kinds, before, after, constrained = zip(*entries.values(), strict=True) if entries else ((), (), (), ())
    return BalanceTable(tuple(entries), kinds, np.array(before), np.array(after), constrained)


def _held(balanced: Balanced | None) -> set[tuple[int, str]]:
    """The crossings and feature names that the solver held, itself or through others."""
    if balanced is None:
        return set()
    problem = balanced.problem
    held = {
        (int(crossing), problem.names[place])
        for crossing, place in np.argwhere((problem.tolerances < np.inf) & ~problem.relaxed)
    }
    implied = [term for term in problem.study.labels.factors if term not in problem.factors]
    return held | {
        (crossing, str(term.reference))
        for crossing in range(problem.candidates.crossings)
        for term in implied
    }
