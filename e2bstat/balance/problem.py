"""From a study and its options to named constraints."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations

import numpy as np

from e2bstat.balance import kernels
from e2bstat.balance.collinearity import Collinearity, find_collinearity
from e2bstat.balance.constraints import Candidates, Constraints, choose_constraints
from e2bstat.balance.dual import solve
from e2bstat.balance.histograms import DoseBins
from e2bstat.balance.levels import GLANCE, Level, all_factors, find_levels
from e2bstat.balance.moments import Columns, MomentFunctions, Standardisation, inner_standardisation
from e2bstat.balance.newton import Solution
from e2bstat.balance.options import BalanceOptions, check_constraints
from e2bstat.balance.step import solve_positive
from e2bstat.balance.subsample import draw_subsample, for_light_passes, subsample_share, thin
from e2bstat.inputs.messages import choices, shown
from e2bstat.inputs.study import Labels, Study, Term
from e2bstat.rows.blocks import Array, Block, MemoryRows, Rows, concatenate

WIDE = 800  # constraints, from which a solve takes seconds
LARGE_MULTIPLIERS = 5.0  # in all: narrowing the doses takes more, so ordinary problems are spared that check


@dataclass(frozen=True)
class Problem:
    study: Study
    options: BalanceOptions
    candidates: Candidates
    factors: tuple[Term, ...]  # those whose reference level is a feature
    gram: Array  # the correlations of the features and the dose functions
    tolerances: Array  # (crossings, P); infinite for a term that is left free
    asked: Array  # the same before any relaxation
    subsample: Block | None

    @cached_property
    def constraints(self) -> Constraints:
        return choose_constraints(self.candidates, self.gram, self.tolerances)

    @cached_property
    def names(self) -> list[str]:
        """Of the features, and then the dose functions."""
        return marginal_names(self.study.labels, self.candidates.functions, self.factors)

    def constraint_names(self) -> list[str]:
        features, doses = self.names[: self.candidates.width], self.names[self.candidates.width :]
        names = self.names + [
            f"{dose}:{name}" for dose in doses[: self.candidates.crossings] for name in features
        ]
        return [names[place] for place in self.constraints.chosen]

    @property
    def wide(self) -> bool:
        """Whether a solve takes seconds, so that few can be tried."""
        return len(self.constraints.slack) > WIDE

    def solve(self) -> Solution:
        """Weights that balance only by keeping rows of nearly one dose do not count as converged."""
        solution = solve(self.study.rows, self.constraints, self.gram, self.subsample)
        if (
            solution.converged
            and np.abs(solution.point.multipliers).sum() > LARGE_MULTIPLIERS
            and self.collinearity is not None
        ):
            return solution._replace(converged=self.collinearity.allows(self.tolerances[0]))
        return solution

    @cached_property
    def collinearity(self) -> Collinearity | None:
        """Set when the constrained features all but give the dose."""
        return find_collinearity(
            self.gram, np.flatnonzero(self.tolerances[0] < np.inf), self.candidates.width
        )

    def implied(self, targets: Array, given: Array) -> Array:
        """(given, targets): which of `given` make up each target that is a linear function of them."""
        if not len(targets) or not len(given):
            return np.zeros((len(given), len(targets)), bool)
        shared = self.gram[np.ix_(given, targets)]
        coefficients = solve_positive(self.gram[np.ix_(given, given)] + 1e-11 * np.eye(len(given)), shared)
        left = self.gram[targets, targets] - (shared * coefficients).sum(axis=0)
        return (np.abs(coefficients) > 1e-3) & (left < 1e-8)

    @property
    def relaxed(self) -> Array:
        return self.tolerances > self.asked

    def is_exact(self, feature: int) -> bool:
        """Whether it must be uncorrelated with the dose, even if it is a reference level with no column."""
        if feature < self.candidates.width:
            return bool(self.tolerances[0, feature] == 0)
        return not self.options.tolerance

    def levels(self) -> tuple[tuple[Term, ...], list[Level]]:
        """All the factors, and the levels of the features that `with_references` would have for them."""
        sample = (
            self.study.rows.sample(GLANCE)
            if self.subsample is None
            else MemoryRows(self.subsample).sample(GLANCE)
        )
        candidates, factors = self.candidates, all_factors(self.study, sample)
        functions = replace(candidates.functions, references=tuple(term.columns for term in factors))
        center, scale = candidates.standard.center, candidates.standard.scale
        means = np.r_[center[: candidates.width], np.full(len(factors) - len(self.factors), 0.5)]
        bins = DoseBins(center[candidates.width], scale[candidates.width], functions.point_mass)
        return factors, find_levels(self.study.rows, functions.features, means, bins, sample)

    def with_references(self, factors: tuple[Term, ...]) -> "Problem":
        """The problem as it was asked, with these factors' reference levels among the features."""
        if factors == self.factors:
            return self
        return set_up(self.study, self.options, self.candidates.functions.point_mass, factors)

    def on(self, rows: Rows) -> "Problem":
        """The same features and tolerances on a sample of the rows, with its own means to keep."""
        study = replace(self.study, rows=rows)
        if len(rows) == len(self.study.rows):
            return replace(self, study=study, subsample=draw_subsample(rows, self.candidates.size))
        functions = self.candidates.functions
        candidates = Candidates(functions, functions.standardise(rows))
        return replace(
            self, study=study, candidates=candidates, gram=_gram(candidates, rows, None), subsample=None
        )


def set_up(
    study: Study, options: BalanceOptions, point_mass: float | None, factors: tuple[Term, ...] | None = None
) -> Problem:
    """Exact balance implies the reference levels', so by default only a tolerance makes them features."""
    if factors is None:
        factors = study.labels.factors if options.tolerance else ()
    functions = moment_functions(study, options, point_mass, factors, limited=True)
    features = len(study.labels.columns) + len(functions.products) + len(factors)
    standard, subsample = _scan(
        for_light_passes(study.rows), functions, subsample_share(study.rows, 2 * features + 1)
    )
    candidates = Candidates(functions, standard)
    if not np.isfinite(standard.scale).all():
        name = marginal_names(study.labels, functions, factors)[np.isfinite(standard.scale).argmin()]
        raise ValueError(f"{name} has values too large to square. Rescale it, or take its logarithm.")
    if standard.scale[features] == 0:
        raise ValueError(
            f"The dose {study.labels.dose} is constant on the rows that have weight. It must vary."
        )
    tolerances = _tolerances(study.labels, candidates, factors, options)
    gram = _gram(candidates, study.rows, subsample)
    return Problem(study, options, candidates, factors, gram, tolerances, tolerances, subsample)


def _scan(rows: Rows, functions: MomentFunctions, share: float) -> tuple[Standardisation, Block | None]:
    """The means and standard deviations, and a subsample, from one pass."""
    if not share:
        return functions.standardise(rows), None
    sums, kept = zip(*rows.map(lambda block: (functions.power_sums(block), thin(block, share))), strict=True)
    return Standardisation.from_sums(sums), concatenate(kept)


def moment_functions(
    study: Study,
    options: BalanceOptions,
    point_mass: float | None,
    factors: tuple[Term, ...],
    *,
    limited: bool,
) -> MomentFunctions:
    """The features and dose functions that the options ask for. If `limited`, too many are refused."""
    count, highest = len(study.labels.columns), max(options.moments, options.marginal_moments)
    if limited:
        check_constraints(study.labels, options)
    references = tuple(term.columns for term in factors)
    if highest == 1 and not options.interactions:
        return MomentFunctions(references=references, point_mass=point_mass)
    inner, binary = inner_standardisation(study.rows)
    continuous = np.flatnonzero(~binary).tolist()
    if limited:
        check_constraints(study.labels, options, len(continuous))
    products: list[Columns] = [(column,) * k for k in range(2, options.moments + 1) for column in continuous]
    if options.interactions:
        exclusive = {pair for term in study.labels.factors for pair in combinations(sorted(term.columns), 2)}
        products += [pair for pair in combinations(range(count), 2) if pair not in exclusive]
    products += [(column,) * k for k in range(options.moments + 1, highest + 1) for column in continuous]
    return MomentFunctions(tuple(products), references, options.marginal_moments, point_mass, inner)


def marginal_names(labels: Labels, functions: MomentFunctions, factors: tuple[Term, ...]) -> list[str]:
    columns = labels.columns
    products = [
        f"{columns[product[0]]}^{len(product)}"
        if is_power(product)
        else ":".join(columns[j] for j in product)
        for product in functions.products
    ]
    point_mass = [] if functions.point_mass is None else [f"[{labels.dose} = {functions.point_mass:g}]"]
    powers = [f"{labels.dose}^{power}" for power in range(2, functions.dose_power + 1)]
    return [
        *columns,
        *products,
        *(str(term.reference) for term in factors),
        labels.dose,
        *point_mass,
        *powers,
    ]


def is_power(product: Columns) -> bool:
    return len(set(product)) == 1


def _tolerances(
    labels: Labels, candidates: Candidates, factors: tuple[Term, ...], options: BalanceOptions
) -> Array:
    count, products = len(labels.columns), candidates.functions.products
    tolerances = np.zeros((candidates.crossings, candidates.width))
    if isinstance(options.tolerance, Mapping):
        names = marginal_names(labels, candidates.functions, factors)[: candidates.width]
        tolerances[:] = _by_name(options.tolerance, labels, names, products, factors)
    else:
        tolerances[:] = options.tolerance or 0.0
    for index, term in enumerate(factors):
        if term not in labels.terms and tolerances[0, term.columns].any():
            tolerances[:, count + len(products) + index] = np.inf  # the user never named this level
    for index, product in enumerate(products):
        if is_power(product) and len(product) > options.moments:
            tolerances[:, count + index] = np.inf
    return tolerances


def _by_name(
    given: Mapping[str, float],
    labels: Labels,
    names: list[str],
    products: tuple[Columns, ...],
    factors: tuple[Term, ...],
) -> list[float]:
    """A feature's own entry; else its term's, or the largest of its factors'; else zero."""
    known = dict.fromkeys([*(term.name for term in labels.terms), *names])
    for name in given:
        if name not in known:
            raise ValueError(f"tolerance names {shown(name)}, which is not a term. {choices(name, known)}")
    of_term = {column: given.get(term.name, 0.0) for term in labels.terms for column in term.columns}
    columns = [given.get(name, of_term.get(column, 0.0)) for column, name in enumerate(labels.columns)]
    inherited = columns + [max(columns[column] for column in product) for product in products]
    for term in factors:
        # The levels' imbalances sum to zero, so a reference level has to absorb what the others are allowed.
        relaxed = any(columns[column] for column in term.columns)
        inherited.append(given.get(term.name, np.inf if relaxed else 0.0))
    own = [given.get(name, default) for name, default in zip(names, inherited, strict=True)]
    for term, tolerance in zip(factors, own[len(own) - len(factors) :], strict=True):
        if 0 < tolerance < np.inf and not any(own[column] for column in term.columns):
            raise ValueError(
                f"tolerance names {term.reference!r}, whose balance follows from the other levels'. "
                f"Name the whole factor, {term.name!r}."
            )
    return own


def _gram(candidates: Candidates, rows: Rows, subsample: Block | None) -> Array:
    """Correlations that show which features are redundant. If none is on a few rows, none is on all."""
    few = max(1024, 30 * candidates.marginals)
    source = rows if subsample is None else MemoryRows(subsample)
    samples = [source.sample(few)] if len(source) > 2 * few else []
    for sample in samples + ([] if subsample is None else [subsample]):
        gram = candidates.gram(MemoryRows(sample))
        if len(sample) == len(rows) or (
            kernels.independent(gram, 1e-6).all() and gram.diagonal().min() > 1e-3
        ):
            return gram
    return candidates.gram(rows)
