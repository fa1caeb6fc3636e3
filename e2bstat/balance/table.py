"""The balance table: the terms that were constrained, and others that show what the constraints missed."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from e2bstat.balance.constraints import Candidates
from e2bstat.balance.moments import moment_functions
from e2bstat.balance.options import BalanceOptions
from e2bstat.balance.solve import Balanced
from e2bstat.inputs.study import Study
from e2bstat.rows.blocks import Array, Block, Rows
from e2bstat.rows.point_mass import find_point_mass

SAMPLE_ROWS = 20_000  # enough to show a point mass, and whether the dose has over two values


@dataclass(frozen=True)
class BalanceTable:
    """Each term's correlation with the dose, or standardised difference, before and after weighting."""

    terms: tuple[str, ...]
    kinds: tuple[str, ...]
    before: Array
    after: Array
    constrained: tuple[bool, ...]

    def frame(self) -> pd.DataFrame:
        """The table as users see it."""
        constrained, kind = np.array(self.constrained, bool), list(self.kinds)
        columns = {"before": self.before, "after": self.after, "constrained": constrained, "kind": kind}
        return pd.DataFrame(columns, pd.Index(self.terms, name="term"))


def tabulate(study: Study, rows: Rows, balanced: Balanced | None) -> BalanceTable:
    """The table for the weights of `rows`, whichever method made them. It always shows second moments."""
    labels, factors = study.labels, study.labels.factors
    options = BalanceOptions() if balanced is None else balanced.options
    doses = rows.sample(SAMPLE_ROWS).counted_doses
    point_mass = None if balanced is None else balanced.point_mass
    point_mass = find_point_mass(doses) if point_mass is None else point_mass
    options = replace(options, moments=max(options.moments, 2), marginal_moments=2)
    functions = moment_functions(study, options, point_mass, factors, limited=False)
    candidates = Candidates(functions, functions.standardise(rows))
    values, names = _associations(rows, candidates), functions.names(labels)

    references = {term.name: (feature,) for feature, term in enumerate(factors, candidates.first_reference)}
    plain = [feature for term in labels.terms for feature in (*references.get(term.name, ()), *term.columns)]
    products = list(range(len(labels.columns), candidates.first_reference))
    # Each section's kind, its dose function, its features and the suffix of their names.
    sections = [("confounder", 0, plain, ""), ("product", 0, products, "")]
    if len(np.unique(doses)) > 2:
        sections.append(("dose squared", -1, plain, f" with {labels.dose}^2"))
    if point_mass is not None:
        sections.append(("spike gap", 1, plain, f" gap at {labels.dose} = {point_mass:g}"))

    imposed = set() if balanced is None else _imposed(balanced)
    entries: dict[str, tuple[str, float, float, bool]] = {}
    for kind, function, features, suffix in sections:
        for j in features:
            if candidates.standard.scale[j] > 0:
                before, after = values[:, function, j]
                entries.setdefault(names[j] + suffix, (kind, before, after, (function, names[j]) in imposed))
    kinds, before, after, constrained = zip(*entries.values(), strict=True) if entries else ((), (), (), ())
    return BalanceTable(tuple(entries), kinds, np.array(before), np.array(after), constrained)


def _associations(rows: Rows, candidates: Candidates) -> Array:
    """(2, K, P): each dose function against each feature, under the sampling weights and the final ones.

    A correlation is the weighted covariance over the standard deviations before weighting, so that weights
    cannot hide imbalance by changing a spread. For a point mass it is the standardised difference in means.
    """

    def sums(block: Block) -> tuple[Array]:
        columns = candidates.marginal_matrix(block)
        doses = np.vstack([np.ones(len(block)), columns[:, candidates.n_features :].T])
        return (np.vstack([doses * block.sample_weights, doses * block.weights]) @ columns,)

    moments, dose = rows.sum(sums)[0].reshape(2, -1, candidates.n_marginal) / len(rows), candidates.n_features
    means = moments[:, 0]
    values = moments[:, 1:, :dose] - means[:, dose:, None] * means[:, None, :dose]
    if candidates.functions.point_mass is not None:
        scale = candidates.standard.scale[dose + 1]
        share = candidates.standard.center[dose + 1] + scale * means[:, dose + 1]
        values[:, 1] *= (scale / np.maximum(share * (1 - share), 1e-300))[:, None]
    return values


def _imposed(balanced: Balanced) -> set[tuple[int, str]]:
    """The dose function and feature name of each constraint that held as requested, directly or implied."""
    problem = balanced.problem
    as_requested = np.argwhere((problem.tolerances < np.inf) & ~problem.relaxed).tolist()
    implied = [term for term in problem.study.labels.factors if term not in problem.functions.factors]
    references = {(row, str(term.reference)) for row in range(len(problem.tolerances)) for term in implied}
    return references | {(row, problem.names[feature]) for row, feature in as_requested}
